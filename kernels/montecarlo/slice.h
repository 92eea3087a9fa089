// One task of a Monte Carlo job, and what comes back. The CPU and the GPU share this text.
//
// A task has three parts that vary alone. A sampler (samplers/) gives each sample its draws and a
// weight. The formula turns the draws into values. Reducers (reducers/) sum up the weighted values.
#pragma once

#include "formula/failure.h"
#include "kernels/montecarlo/results/extremes.h"
#include "kernels/montecarlo/results/moments.h"
#include "kernels/montecarlo/results/records.h"

typedef enum { METHOD_PLAIN, METHOD_SOBOL, METHOD_VEGAS, METHOD_RARE, METHOD_AUTO } SamplingMethod;

// What a slice brings back beside the moments and the extremes, which every slice does.
typedef enum { EXTRA_NOTHING, EXTRA_HISTOGRAM, EXTRA_RECORDS } ExtraReducer;

// Draws past these counts are plain.
#define SOBOL_DIMENSIONS 1024
#define VEGAS_DIMENSIONS 64
#define RARE_DIMENSIONS 1024

#define VEGAS_BINS 128

// Points `first` to `first + points` of each replica, in blocks. Sample numbers run across the
// replicas first. A trial run has a stream of its own, so it shares no bits with the estimate.
typedef struct {
    uint64_t seed, stream, first, points;
    uint32_t block_points, replicas, outputs, comparisons;
    uint32_t method, extra;
    uint32_t dimensions;    // the draws that an adaptive sampler steers
    uint32_t plain_shift;   // one in 2^this of VEGAS's samples ignores its grid; 0 for none
    uint32_t later_methods; // a bit for each whose kernel is worth compiling already
} SampleRange;

// A slice's result is this, then its columns of Moments, then its extremes. The columns are each
// replica's outputs, and with EXTRA_HISTOGRAM each bin of each dimension, whose `spread` is the
// root of its summed squared importances.
typedef struct {
    uint64_t failure; // its sample counts from the slice's first
    uint64_t started; // on the GPU's clock; all ones until a sample looks at it
} TaskTotals;

// An adaptive sampler's table, its proposal, starts with one of these for each output. Its grid or
// its mixture follows.
typedef struct __attribute__((aligned(16))) {
    double baseline; // see `weigh`
    double factor;   // makes outputs comparable: a sample's importance is the largest product
} OutputScale;

PORTABLE bool is_adaptive(uint32_t method) {
    return method == METHOD_VEGAS || method == METHOD_RARE;
}

// Only the distance from the baseline is weighted. The weights average 1, so any baseline leaves
// the mean right; this is the weight used as a control variate (Hesterberg 1995). A good baseline
// keeps the weights' own noise out of the estimate, and gives a constant back exactly.
PORTABLE double weigh(double value, double baseline, double weight) {
    return baseline + (value - baseline) * weight;
}

PORTABLE uint32_t histogram_bins(const SampleRange *slice) {
    return slice->extra == EXTRA_HISTOGRAM ? slice->dimensions * VEGAS_BINS : 0;
}

PORTABLE uint32_t columns_of(const SampleRange *slice) {
    return slice->replicas * slice->outputs + histogram_bins(slice);
}

// A set of StripeMaxima for each output's distance from the others in its block. Then two for each
// comparison: its margins, and its margins negated.
PORTABLE uint32_t extremes_of(const SampleRange *slice) {
    return slice->outputs + 2 * slice->comparisons;
}

PORTABLE StripeMaxima *tally_extremes(TaskTotals *tally, const SampleRange *slice) {
    return (StripeMaxima *)((Moments *)(tally + 1) + columns_of(slice));
}

PORTABLE uint64_t tally_bytes(const SampleRange *slice) {
    return sizeof(TaskTotals) + columns_of(slice) * sizeof(Moments) +
           extremes_of(slice) * sizeof(StripeMaxima);
}

PORTABLE uint64_t record_bytes(const SampleRange *slice) {
    uint64_t margins = slice->method == METHOD_RARE ? 2 * (uint64_t)slice->comparisons : 0;
    return sizeof(SampleRecord) + (slice->outputs + margins) * sizeof(double);
}

PORTABLE uint64_t blocks_of(const SampleRange *slice) {
    return (slice->points + slice->block_points - 1) / slice->block_points;
}

// Blocks take the stripes in turn, by their place in the run and not in the slice.
PORTABLE uint32_t stripe_of(const SampleRange *slice, uint64_t block, uint32_t replica) {
    return ((slice->first / slice->block_points + block) * slice->replicas + replica) % STRIPES;
}

PORTABLE uint64_t sample_number(const SampleRange *slice, uint64_t point, uint32_t replica) {
    return slice->stream << 56 | (point * slice->replicas + replica);
}
