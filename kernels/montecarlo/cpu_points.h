// The random numbers of one batch of samples on the CPU: the same as draws.cuh gives on the GPU.
#pragma once

#include "kernels/montecarlo/cpu_philox.h"
#include "kernels/montecarlo/points.h"

typedef struct {
    Source source; // what the evaluator sees
    const Slice *slice;
    bool single;
    const Bin *grid;
    const SobolDimension *sobol;

    uint32_t first_point; // a multiple of LANES
    Bits scramble_key;
    int64_t group; // of draws that `bits` serves, or -1
    Words bits;
    Batch weight;                      // from the VEGAS grid
    int bins[VEGAS_DIMENSIONS][LANES]; // that each draw fell into, when learning
} Points;

// The fields from `slice` to `sobol` must be set.
void points_start_batch(Points *points, uint64_t first_point, uint32_t replica);
