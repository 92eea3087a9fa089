// Chooses the sampling method that `method=auto` uses for the final run.
//
// Each method is judged on samples that it was not trained on. A method that has missed an
// important region reports too small a variance, so each is also penalized for what the others
// found and it did not. Measured time plays no part: a method's cost is counted from the formula.
#pragma once

#include "jobs/montecarlo/learn/search.h"
#include "jobs/montecarlo/learn/vegas.h"

enum { TRIAL_SAMPLES = 1 << 15 }; // the most samples in the Sobol trial

// What the Sobol trial measured for one output.
typedef struct {
    double plain_deviation; // the samples' standard deviation, as plain sampling would have
    double sobol_deviation; // the Sobol standard error times sqrt(samples)
    double mean, range;
} SobolTrialStatistics;

// The results of the short run of Sobol points with which `auto` starts.
typedef struct {
    double samples;
    SobolTrialStatistics outputs[MAX_FORMULA_OUTPUTS];
} SobolTrialRun;

void trial_absorb(SobolTrialRun *trial, const SamplingRunProgress *run);

// The sampling method that `auto` prefers so far, and whether to search further before using it.
typedef struct {
    SamplingMethod method;
    bool needs_more_search; // even with this method, some output would depend on few samples
} SamplingMethodChoice;

// Whether the rare-event search should fit its mixture to the outputs' large values before any
// VEGAS grid is trained.
bool needs_search_first(const RareEventSearch *search, const SampleBudget *budget);

// Whether Sobol points or the mixture would meet the tolerance so soon that training a VEGAS grid
// would take longer than it could save.
bool tolerance_is_near(const SobolTrialRun *trial, const RareEventSearch *search,
                       const VegasLearner *vegas, SampleBudget budget);

// Chooses the final run's sampling method. An adaptive sampler whose pilot run has no samples is
// never chosen. `budget` is the samples left for that run.
SamplingMethodChoice choose_method(const SobolTrialRun *trial, const RareEventSearch *search,
                                   const VegasLearner *vegas, SampleBudget budget);
