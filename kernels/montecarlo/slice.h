// One task of a Monte Carlo job, and what comes back. The CPU and the GPU share this text.
#pragma once

#include "formula/failure.h"
#include "kernels/montecarlo/moments.h"

typedef enum { METHOD_PLAIN, METHOD_SOBOL, METHOD_VEGAS, METHOD_AUTO } Method;

#define SOBOL_DIMENSIONS 1024 // later draws take Philox
#define VEGAS_DIMENSIONS 64   // later draws stay uniform
#define VEGAS_BINS 128

// Points `first` to `first + points` of each replica, in blocks. Sample numbers run across the
// replicas first. A trial run has a stream of its own, so it shares no bits with the estimate.
typedef struct {
    uint64_t seed, stream, first, points;
    uint32_t block_points, replicas, outputs;
    uint32_t method;
    uint32_t dimensions;    // of the VEGAS grid
    uint32_t learning;      // 1 if the VEGAS histogram is wanted
    uint32_t later_methods; // a bit for each whose kernel is worth compiling already
} Slice;

// A slice's result: this, then its columns of Moments. They are each replica's outputs, and when
// learning each bin of each dimension, with the root of its summed squared importances as `spread`.
typedef struct {
    uint64_t failure; // its sample counts from the slice's first
    uint64_t started; // on the GPU's clock; all ones until a sample looks at it
} Tally;

// A bin of the VEGAS grid. After the bins stands a factor for each output, which makes the outputs
// comparable: a sample's importance is the largest of their products.
typedef struct __attribute__((aligned(16))) {
    double left, width;
} Bin;

PORTABLE uint32_t columns_of(const Slice *slice) {
    return slice->replicas * slice->outputs + slice->learning * slice->dimensions * VEGAS_BINS;
}

PORTABLE uint64_t blocks_of(const Slice *slice) {
    return (slice->points + slice->block_points - 1) / slice->block_points;
}

PORTABLE uint64_t sample_number(const Slice *slice, uint64_t point, uint32_t replica) {
    return slice->stream << 56 | (point * slice->replicas + replica);
}
