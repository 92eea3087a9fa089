// How VEGAS places a draw. The CPU and the GPU share this text.
//
// Each dimension has bins of equal probability, which crowd where samples matter. The weight is a
// product over the dimensions, and over many of them it can collapse to nearly 0 in nearly every
// sample. So a share of whole samples ignores the grid, and every sample is weighted by the density
// of that mixture. No weight can then pass 1 / share (Hesterberg 1995).
#pragma once

#include "kernels/montecarlo/slice.h"

// A run's length must be a multiple of this, for the plain share to be exact.
#define VEGAS_PERIOD 1024

typedef struct __attribute__((aligned(16))) {
    double left, width;
} Bin;

PORTABLE Bin *grid_of(const OutputScale *proposal, const Slice *slice) {
    return (Bin *)(proposal + slice->outputs);
}

// Samples go in groups of 128, so that a warp or a batch is all of one kind. The pattern shifts in
// each period, so that a GPU's warps get the slower kind equally often.
PORTABLE bool ignores_grid(const Slice *slice, uint32_t point) {
    return (point / 128 + point / VEGAS_PERIOD) % 8 < slice->plain_eighths;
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
PORTABLE int bin_holding(const Bin *bins, double x) {
    int bin = 0;
    UNROLLED
    for (int step = VEGAS_BINS / 2; step; step /= 2)
        bin += bins[bin + step].left <= x ? step : 0;
    return bin;
}

// `stretch` is the product, over the sample's draws, of the bin's width times VEGAS_BINS.
PORTABLE double grid_weight(const Slice *slice, double stretch) {
    double plain_share = slice->plain_eighths / 8.0;
    return stretch / (plain_share * stretch + (1 - plain_share));
}
