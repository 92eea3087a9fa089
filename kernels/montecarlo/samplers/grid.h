// How VEGAS places a draw. The CPU and the GPU share this text.
//
// Each dimension has bins of equal probability, which crowd where samples matter. The weight is a
// product over the dimensions, and over many of them it can collapse to nearly 0 in nearly every
// sample. So a share of whole samples ignores the grid, and every sample is weighted by the density
// of that mixture. No weight can then pass 1 / share (Hesterberg 1995).
#pragma once

#include "kernels/montecarlo/slice.h"

// Samples go in groups, so that a warp or a batch is all of one kind.
#define VEGAS_GROUP 128

typedef struct __attribute__((aligned(16))) {
    double left, width;
} GridBin;

PORTABLE GridBin *grid_of(const OutputScale *proposal, const SampleRange *slice) {
    return (GridBin *)(proposal + slice->outputs);
}

// One group in each period is plain, so a run's length must be a multiple of it.
PORTABLE uint32_t vegas_period(const SampleRange *slice) {
    return VEGAS_GROUP << slice->plain_shift;
}

PORTABLE double vegas_plain_share(const SampleRange *slice) {
    return slice->plain_shift ? (double)(256U >> slice->plain_shift) / 256 : 0;
}

// The plain group moves on in each period, so that a GPU's warps get the slower kind equally often.
PORTABLE bool ignores_grid(const SampleRange *slice, uint32_t point) {
    uint32_t group = point / VEGAS_GROUP, shift = slice->plain_shift;
    return (((group + (group >> shift)) & ((1U << shift) - 1)) | !shift) == 0;
}

// The bin that a sample on the grid takes for the uniform number u.
PORTABLE int bin_of(double u) {
    return (int)(u * VEGAS_BINS);
}

PORTABLE double place_in_bin(double u, double left, double width, double margin) {
    double x = left + width * (u * VEGAS_BINS - bin_of(u));
    return x < margin ? margin : x > 1 - margin ? 1 - margin : x;
}

// The bin in which a plain sample's number lies.
PORTABLE int bin_holding(const GridBin *bins, double x) {
    int bin = 0;
    UNROLLED
    for (int step = VEGAS_BINS / 2; step; step /= 2)
        bin += bins[bin + step].left <= x ? step : 0;
    return bin;
}

// `stretch` is the product, over the sample's draws, of the bin's width times VEGAS_BINS.
PORTABLE double grid_weight(const SampleRange *slice, double stretch) {
    double plain_share = vegas_plain_share(slice);
    return stretch / (plain_share * stretch + (1 - plain_share));
}
