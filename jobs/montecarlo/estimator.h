// The state of a Monte Carlo job in the front, and its estimate so far. stages.h moves the job on.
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
} EstimatorStage;

typedef struct {
    Formula formula;
    SamplingMethod method; // that was asked for
    SampleBudget budget;
    SampleRange slice; // what all its runs have in common

    SobolTrial trial;
    RareEventSearch search;
    VegasLearner vegas;
    bool has_dropped[METHOD_AUTO]; // for a sample that failed, or a grid that failed its test
    uint32_t steering_failure;     // the FAILURE_CAUSE that the answer must warn of, or 0

    EstimatorStage stage;
    SamplingRun run;
    SamplingRun previous; // the last whose estimate can be trusted
    uint64_t runs;        // that have been started
    uint64_t spent;       // samples, in the runs before the present one

    uint64_t first_met; // the samples of the estimate when its error first met the tolerance
    bool met_tolerance;
    json_t *history;
    uint64_t points_in_history;
} Estimator;

// The run that the answer comes from. Before the estimate has begun, that is the trial or a pilot.
const SamplingRun *estimator_best_run(const Estimator *estimator);

// That run's estimate, whose error allows for what the search found and the run may have missed.
Estimate estimator_output(const Estimator *estimator, uint32_t output);

static inline uint64_t estimator_samples(const Estimator *estimator) {
    return estimator->spent + run_samples(&estimator->run);
}
