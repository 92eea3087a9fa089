// Learns the grid of VEGAS (samplers/grid.h) in iterations, each of which brings back a histogram
// of where its samples mattered. Lepage, "A new algorithm for adaptive multidimensional
// integration", 1978.
//
// The iterations have no plain share, and their own variance is never trusted: a grid that has
// collapsed reports the least of all. A pilot with the plain share tests the finished grid.
#pragma once

#include "kernels/montecarlo/budget.h"
#include "kernels/montecarlo/estimate.h"
#include "kernels/montecarlo/learn/pilot.h"

typedef struct {
    Slice slice;           // what its runs have in common
    OutputScale *proposal; // in shared memory, with room for vegas_proposal_bytes
    Pilot pilot;
    int iterations, stalls;
    double deviations[MAX_FORMULA_OUTPUTS]; // in the last iteration
    bool is_learnt;
    bool is_erratic; // the last iteration was
} Vegas;

size_t vegas_proposal_bytes(const Slice *slice);

// Makes the sampler the same as a plain one. `slice` and `proposal` must be set.
void vegas_make_uniform(Vegas *vegas);

// Iterations grow, so that the grid gets finer. 0 if no more are wanted.
uint64_t vegas_iteration_size(const Vegas *vegas, uint64_t samples);

// Learns from a finished iteration. `spent` counts all of the job's samples so far.
void vegas_absorb(Vegas *vegas, const Run *run, const Budget *budget, uint64_t spent);
