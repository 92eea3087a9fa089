// The slice of samples that one Monte Carlo task evaluates, and the layout of its results. This
// header is compiled for both CPU and GPU.
//
// A task has three independent parts. A sampler (samplers/) gives each sample its draws (random
// numbers) and an importance weight. The formula computes values from the draws. Reducers
// (reducers/) accumulate statistics of the weighted values.
#pragma once

#include "formula/failure.h"
#include "formula/sides.h"
#include "kernels/montecarlo/results/extremes.h"
#include "kernels/montecarlo/results/moments.h"
#include "kernels/montecarlo/results/records.h"
#include "kernels/montecarlo/results/value_bins.h"

typedef enum { METHOD_PLAIN, METHOD_SOBOL, METHOD_VEGAS, METHOD_RARE, METHOD_AUTO } SamplingMethod;

// What a task returns besides its Moments and SampleGroupMaxima: nothing, a histogram for training
// VEGAS, or a record of each sample.
typedef enum { EXTRA_NOTHING, EXTRA_HISTOGRAM, EXTRA_RECORDS } SamplingExtraOutputKind;

// How many of a sample's draws each method handles. Later draws are ordinary pseudorandom numbers.
#define SOBOL_DIMENSIONS 1024
#define VEGAS_DIMENSIONS 64
#define RARE_DIMENSIONS 1024

#define VEGAS_BINS 128

// The samples that one task evaluates, and how to draw them: `points` points from `first` on, in
// blocks of `block_points`. Each point gives one sample in every replica (an independent Sobol
// scramble; other methods have one replica, unless the program `is_replicated`), and sample numbers
// run across the replicas first. Each trial or training run has its own random `stream`, so it
// shares no random bits with the final run.
typedef struct {
    uint64_t seed, stream, first, points;
    // The number of samples in the run, if its last point is missing from the later replicas; or 0.
    uint64_t sample_limit;
    uint32_t block_points, replicas, outputs, comparisons, binned_values;
    uint32_t near_capacity; // the room for each binned value's list of values near its threshold
    // How many comparisons have their sides in a sample's record; 0 unless the method is `rare`.
    uint32_t sides;
    uint32_t method, extra;
    uint32_t dimensions; // how many of a sample's draws an adaptive sampler steers
    // One in 2^plain_shift VEGAS samples ignores the grid; 0 means that no sample does.
    uint32_t plain_shift;
    // A bit for each sampling method whose kernel should be compiled ahead of time.
    uint32_t later_methods;
    uint32_t has_tolerance; // the run may stop at the end of any round
} MonteCarloSlice;

// The header of a Monte Carlo task's results (its "tally"). Columns of Moments follow it in memory,
// then the SampleGroupMaxima, and then the bins and lists of the binned values. There is a column
// for each output of each replica. With EXTRA_HISTOGRAM there is also one for each VEGAS bin of
// each dimension, whose `spread` is the root of its summed squared importances.
typedef struct {
    // The first failed sample, counted from the slice's start, and its cause; or NO_FAILURE.
    uint64_t failure;
    // The GPU's clock when a sample first checked the kernel's time limit; all ones until then.
    uint64_t started;
} SamplingResultsHeader;

// How an adaptive sampler centres and scales one output. The sampler's `proposal` buffer starts
// with a SamplerOutputNormalization for each output, and its VEGAS grid or its mixture follows.
typedef struct __attribute__((aligned(16))) {
    // The value that is subtracted from the output before importance weighting (see `weigh`).
    double baseline;
    // A factor that makes a formula's outputs comparable. For training an adaptive sampler, a
    // sample's importance is the largest of its scaled outputs.
    double factor;
} SamplerOutputNormalization;

PORTABLE bool is_adaptive(uint32_t method) {
    return method == METHOD_VEGAS || method == METHOD_RARE;
}

// Applies an importance weight to a value's distance from `baseline`. The weights average 1, so any
// baseline leaves the mean unbiased: the weight serves as a control variate (Hesterberg 1995). A
// good baseline keeps the weights' own noise out of the estimate, and gives a constant back
// exactly.
PORTABLE double weigh(double value, double baseline, double weight) {
    return baseline + (value - baseline) * weight;
}

PORTABLE uint32_t histogram_bins(const MonteCarloSlice *slice) {
    return slice->extra == EXTRA_HISTOGRAM ? slice->dimensions * VEGAS_BINS : 0;
}

PORTABLE uint32_t column_count(const MonteCarloSlice *slice) {
    return slice->replicas * slice->outputs + histogram_bins(slice);
}

// The number of SampleGroupMaxima in a task's results. Each output has one, for the range of its
// values within a block. Then each comparison has two: for its margins, and for its negated
// margins.
PORTABLE uint32_t stripe_maxima_count(const MonteCarloSlice *slice) {
    return slice->outputs + 2 * slice->comparisons;
}

PORTABLE SampleGroupMaxima *totals_maxima(SamplingResultsHeader *tally,
                                          const MonteCarloSlice *slice) {
    return (SampleGroupMaxima *)((Moments *)(tally + 1) + column_count(slice));
}

PORTABLE uint32_t value_bin_count(const MonteCarloSlice *slice) {
    return slice->binned_values * VALUE_BINS;
}

PORTABLE ValueBin *totals_bins(SamplingResultsHeader *tally, const MonteCarloSlice *slice) {
    return (ValueBin *)(totals_maxima(tally, slice) + stripe_maxima_count(slice));
}

// For each binned value, how many samples lay near its threshold. That may exceed `near_capacity`.
PORTABLE uint64_t *totals_near_counts(SamplingResultsHeader *tally, const MonteCarloSlice *slice) {
    return (uint64_t *)(totals_bins(tally, slice) + value_bin_count(slice));
}

// The first `near_capacity` of those samples' values, in no fixed order.
PORTABLE double *totals_near_values(SamplingResultsHeader *tally, const MonteCarloSlice *slice,
                                    uint32_t binned) {
    return (double *)(totals_near_counts(tally, slice) + slice->binned_values) +
           (uint64_t)binned * slice->near_capacity;
}

// The size of the part of a task's results that samples update with atomics, from totals_maxima on.
PORTABLE uint64_t atomic_totals_bytes(const MonteCarloSlice *slice) {
    return stripe_maxima_count(slice) * sizeof(SampleGroupMaxima) +
           value_bin_count(slice) * sizeof(ValueBin) + slice->binned_values * sizeof(uint64_t);
}

PORTABLE uint64_t totals_bytes(const MonteCarloSlice *slice) {
    return sizeof(SamplingResultsHeader) + column_count(slice) * sizeof(Moments) +
           atomic_totals_bytes(slice) +
           (uint64_t)slice->binned_values * slice->near_capacity * sizeof(double);
}

PORTABLE uint64_t record_bytes(const MonteCarloSlice *slice) {
    uint64_t margins = slice->method == METHOD_RARE ? 2 * (uint64_t)slice->comparisons : 0;
    return sizeof(PilotSampleRecord) + (slice->outputs + margins) * sizeof(double) +
           slice->sides * sizeof(ComparisonSideExtremes);
}

PORTABLE ComparisonSideExtremes *record_sides(const PilotSampleRecord *record,
                                              const MonteCarloSlice *slice) {
    return (ComparisonSideExtremes *)(record_numbers(record) + slice->outputs +
                                      2 * (uint64_t)slice->comparisons);
}

PORTABLE uint64_t block_count(const MonteCarloSlice *slice) {
    return (slice->points + slice->block_points - 1) / slice->block_points;
}

// How many of a slice's points one replica has.
PORTABLE uint64_t replica_points(const MonteCarloSlice *slice, uint32_t replica) {
    uint64_t last = (slice->first + slice->points - 1) * slice->replicas + replica;
    return slice->points - (slice->sample_limit && last >= slice->sample_limit);
}

// The stripe (results/extremes.h) of a block of samples. Blocks take the stripes round robin, by
// their place in the run, so the way the run is sliced makes no difference.
PORTABLE uint32_t stripe_of(const MonteCarloSlice *slice, uint64_t block, uint32_t replica) {
    return ((slice->first / slice->block_points + block) * slice->replicas + replica) % STRIPES;
}

PORTABLE uint64_t sample_number(const MonteCarloSlice *slice, uint64_t point, uint32_t replica) {
    return slice->stream << 56 | (point * slice->replicas + replica);
}
