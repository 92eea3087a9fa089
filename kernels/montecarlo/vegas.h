// The VEGAS grid (Lepage, "A new algorithm for adaptive multidimensional integration", 1978): for
// each draw, bins of equal probability that crowd where the samples matter.
#pragma once

#include "kernels/montecarlo/run.h"

size_t grid_bytes(const Slice *slice);
void grid_make_uniform(Bin *grid, const Slice *slice);

// Learns from a finished run's histogram.
void grid_refine(Bin *grid, const Run *run);
