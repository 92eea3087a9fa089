// Takes a Monte Carlo job through its runs. Every decision comes at a fixed count of samples, from
// the samples alone, and no sample that a sampler learnt from or was chosen by is in the estimate.
//
//   plain, sobol                                                      ESTIMATE -> DONE
//   rare                  SEARCH... ---------------------------------> ESTIMATE -> DONE
//   vegas                 SEARCH -> GRID... -> GRID_TEST ------------> ESTIMATE -> DONE
//   auto         TRIAL -> SEARCH... -> GRID... -> GRID_TEST -> SEARCH... -> ESTIMATE -> DONE
//
// `auto` skips the grid if the search has found an event, and searches again only if no method has
// done well. Any stage before the estimate is skipped when the samples for it run out.
#pragma once

#include "formula/formula.h"
#include "jobs/montecarlo/choice.h"

enum { REPLICAS = 64 }; // of Sobol points; up to twice as many, to use up the samples

typedef enum {
    STAGE_TRIAL,     // of Sobol points
    STAGE_SEARCH,    // a pilot of `rare`
    STAGE_GRID,      // an iteration of VEGAS
    STAGE_GRID_TEST, // a pilot of VEGAS
    STAGE_ESTIMATE,
    STAGE_DONE,
} Stage;

typedef struct {
    Formula formula;
    Method method; // that was asked for
    Budget budget;
    Slice slice; // what all its runs have in common

    Trial trial;
    Search search;
    Vegas vegas;
    bool has_dropped[METHOD_AUTO]; // for a sample that failed, or a grid that failed its test
    uint32_t steering_failure;     // the FAILURE_CAUSE that the answer must warn of, or 0

    Stage stage;
    Run run;
    Run previous;   // the last whose estimate can be trusted
    uint64_t runs;  // that have been started
    uint64_t spent; // samples, in the runs before the present one

    uint64_t first_met; // the samples of the estimate when its error first met the tolerance
    bool met_tolerance;
    json_t *history;
    uint64_t points_in_history;
} Estimator;

// The fields down to `slice.seed` must be set. The samplers' tables are taken from the lease.
bool estimator_start(Estimator *estimator, Lease *lease, Error *error);
void estimator_release(Estimator *estimator);

// To be called whenever the present run ends a round. It may start the next run.
bool estimator_advance(Estimator *estimator, Error *error);

// Whether the job can go on after this sample of the present run failed, because it was steered.
bool estimator_can_recover(const Estimator *estimator, uint64_t sample);

// Gives up the present run after such a failure, and starts one that steers less. If too few
// samples are left for that, the job ends with an earlier run.
bool estimator_recover(Estimator *estimator, uint64_t sample, uint32_t cause, Error *error);

// The run that the answer comes from. Before the estimate has begun, that is the trial or a pilot.
const Run *estimator_best_run(const Estimator *estimator);

// That run's estimate, whose error allows for what the search found and the run may have missed.
Estimate estimator_output(const Estimator *estimator, uint32_t output);

static inline uint64_t estimator_samples(const Estimator *estimator) {
    return estimator->spent + run_samples(&estimator->run);
}
