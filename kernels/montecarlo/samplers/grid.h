// How VEGAS maps a uniform draw through its grid. This header is compiled for both CPU and GPU.
//
// Each dimension has bins of equal probability, which are narrow where samples contribute most. The
// importance weight is a product over the dimensions, and with many dimensions it can collapse to
// nearly 0 in nearly every sample. So a share of the samples is "plain" and ignores the grid, and
// every sample is weighted by the density of that defensive mixture. No weight can then exceed 1 /
// share (Hesterberg 1995).
#pragma once

#include "kernels/montecarlo/slice.h"

// Samples use or ignore the VEGAS grid in groups of this size, so that a warp or a CPU batch never
// has both kinds.
#define VEGAS_GROUP 128

// One bin of the VEGAS grid: an interval of a draw's uniform number.
typedef struct __attribute__((aligned(16))) {
    double left, width;
} VegasGridBin;

PORTABLE VegasGridBin *grid_of(const SamplerOutputNormalization *proposal,
                               const MonteCarloSlice *slice) {
    return (VegasGridBin *)(proposal + slice->outputs);
}

// The number of consecutive samples in which exactly one group ignores the VEGAS grid. A run's
// length must be a multiple of this period.
PORTABLE uint32_t vegas_period(const MonteCarloSlice *slice) {
    return VEGAS_GROUP << slice->plain_shift;
}

PORTABLE double vegas_plain_share(const MonteCarloSlice *slice) {
    return slice->plain_shift ? (double)(256U >> slice->plain_shift) / 256 : 0;
}

// Whether a sample is in the one group of its vegas_period that ignores the VEGAS grid. That
// group's place shifts in each period, so that all of a GPU's warps get these slower samples
// equally often.
PORTABLE bool ignores_grid(const MonteCarloSlice *slice, uint32_t point) {
    uint32_t group = point / VEGAS_GROUP, shift = slice->plain_shift;
    return (((group + (group >> shift)) & ((1U << shift) - 1)) | !shift) == 0;
}

// The VEGAS bin that the uniform number u selects, in a sample that uses the grid.
PORTABLE int bin_of(double u) {
    return (int)(u * VEGAS_BINS);
}

PORTABLE double place_in_bin(double u, double left, double width, double margin) {
    double x = left + width * (u * VEGAS_BINS - bin_of(u));
    return x < margin ? margin : x > 1 - margin ? 1 - margin : x;
}

// The VEGAS bin whose interval contains x, by binary search. This serves samples that were not
// drawn through the grid.
PORTABLE int bin_holding(const VegasGridBin *bins, double x) {
    int bin = 0;
    UNROLLED
    for (int step = VEGAS_BINS / 2; step; step /= 2)
        bin += bins[bin + step].left <= x ? step : 0;
    return bin;
}

// A sample's importance weight under VEGAS. `stretch` is the grid's Jacobian: the product, over the
// sample's draws, of the bin's width times VEGAS_BINS.
PORTABLE double grid_weight(const MonteCarloSlice *slice, double jacobian) {
    double plain_share = vegas_plain_share(slice);
    return jacobian / (plain_share * jacobian + (1 - plain_share));
}
