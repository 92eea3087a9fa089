// Trains the VEGAS grid (samplers/grid.h) in iterations, each of which returns a histogram of where
// its samples contributed most. See Lepage, "A new algorithm for adaptive multidimensional
// integration", 1978.
//
// In a training iteration every sample uses the grid, and the variance is never trusted, since a
// grid that has collapsed reports the lowest variance of all. The finished grid is tested by a
// pilot run in which, as in the final run, a share of the samples ignores it.
#pragma once

#include "jobs/montecarlo/budget.h"
#include "jobs/montecarlo/estimate.h"
#include "jobs/montecarlo/learn/findings.h"

enum {
    MIN_FOR_LEARNING = 1 << 13, // a job with a sample budget below this limit trains no VEGAS grid
    MIN_VEGAS_PILOT = 1024,
};

// The regions that a VEGAS grid undersamples, for one output: those where a weighted value would be
// far larger than any in the grid's own pilot run.
typedef struct {
    // What the undersampled regions add to the output's mean offset, and to its standard deviation
    // per sample.
    double mass, deviation;
} VegasUndersampledRegions;

// A job's VEGAS grid, with the state of its training and the results of its test.
typedef struct {
    MonteCarloSlice slice; // the settings that all VEGAS runs share
    // The VEGAS proposal buffer, in shared memory with room for vegas_proposal_bytes.
    SamplerOutputNormalization *proposal;
    PilotRunSampleRecords pilot;
    int iterations, stalls;
    // Each output's standard deviation per sample in the last VEGAS training iteration.
    double deviations[MAX_FORMULA_OUTPUTS];
    bool is_learnt;
    uint64_t last_size; // the number of samples in the last training iteration
    // How many samples the final run will take, judging by the last training iteration.
    double needed;
    bool is_erratic;   // a few samples are likely to dominate the estimate
    bool is_far_ahead; // the grid cuts every output's error to under 1/16 of plain sampling's
    // Each output's statistics in the pilot run that tests the grid.
    PilotRunOutputStatistics summaries[MAX_FORMULA_OUTPUTS];
    VegasUndersampledRegions blind_spots[MAX_FORMULA_OUTPUTS];
} VegasLearner;

size_t vegas_proposal_bytes(const MonteCarloSlice *slice);

// Sets up VEGAS for a job with a budget of `samples`. The grid starts uniform, and stays so if the
// budget is too small for training.
bool vegas_start(VegasLearner *vegas, const FormulaProgram *program, MonteCarloSlice slice,
                 uint64_t samples, SharedMemoryLease *lease, Error *error);

// The samples for the next training iteration, or 0 if training is over. Iterations grow, so that
// the grid gets more precise.
uint64_t vegas_iteration_size(const VegasLearner *vegas, uint64_t samples);

// Refines the grid from a finished training iteration. `spent` counts all of the job's samples so
// far.
void vegas_absorb(VegasLearner *vegas, const SamplingRunProgress *run, const SampleBudget *budget,
                  uint64_t spent);

// The settings for a final run with VEGAS. A grid that has not passed its test is reset to uniform.
MonteCarloSlice vegas_final_settings(VegasLearner *vegas);

// Judges the grid by its finished pilot run, and by what the rare-event search found. If the grid
// does worse than plain sampling, this empties the pilot and returns false.
bool vegas_test(VegasLearner *vegas, const SamplingRunProgress *run,
                const OutputTailStatistics *findings);
