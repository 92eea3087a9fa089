// Learns the grid of VEGAS (samplers/grid.h) in iterations, each of which brings back a histogram
// of where its samples mattered. Lepage, "A new algorithm for adaptive multidimensional
// integration", 1978.
//
// The iterations have no plain share, and their own variance is never trusted: a grid that has
// collapsed reports the least of all. A pilot with the plain share tests the finished grid.
#pragma once

#include "jobs/montecarlo/budget.h"
#include "jobs/montecarlo/estimate.h"
#include "jobs/montecarlo/learn/findings.h"

enum {
    MIN_FOR_LEARNING = 1 << 13, // samples of a job
    MIN_VEGAS_PILOT = 1024,
};

// The samples of one output whose weighted offsets are far larger than any in the grid's pilot.
typedef struct {
    double mass, deviation; // what they add to the mean offset, and to one sample's deviation
} GridBlindSpots;

typedef struct {
    SampleRange slice;     // what its runs have in common
    OutputScale *proposal; // in shared memory, with room for vegas_proposal_bytes
    PilotRun pilot;
    int iterations, stalls;
    double deviations[MAX_FORMULA_OUTPUTS]; // in the last iteration
    bool is_learnt;
    uint64_t last_size; // of the last iteration
    double needed;      // samples that the estimate will take, by that iteration
    bool is_erratic;    // a few samples are likely to carry the estimate
    bool is_far_ahead;  // of plain sampling, for every output
    PilotSummary summaries[MAX_FORMULA_OUTPUTS]; // of the pilot
    GridBlindSpots blind_spots[MAX_FORMULA_OUTPUTS];
} VegasLearner;

size_t vegas_proposal_bytes(const SampleRange *slice);

// For a job of so many `samples`. The grid starts uniform, and stays so if they are too few.
bool vegas_start(VegasLearner *vegas, const Program *program, SampleRange slice, uint64_t samples,
                 Lease *lease, Error *error);

// Iterations grow, so that the grid gets finer. 0 if no more are wanted.
uint64_t vegas_iteration_size(const VegasLearner *vegas, uint64_t samples);

// Learns from a finished iteration. `spent` counts all of the job's samples so far.
void vegas_absorb(VegasLearner *vegas, const SamplingRun *run, const SampleBudget *budget,
                  uint64_t spent);

// The slice of the estimate. A grid that was not tested is made uniform.
SampleRange vegas_final_slice(VegasLearner *vegas);

// Judges the grid by its finished pilot, beside what the search found. If it does worse than no
// grid, this empties the pilot and returns false.
bool vegas_test(VegasLearner *vegas, const SamplingRun *run, const OutputFindings *findings);
