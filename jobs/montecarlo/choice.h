// Which method `auto` takes for the estimate.
//
// Each method is judged on fresh samples. A method that has missed what matters reports too small a
// variance, so each is also charged with what the others found and it did not. Time plays no part:
// a method's cost is counted from the formula.
#pragma once

#include "jobs/montecarlo/learn/search.h"
#include "jobs/montecarlo/learn/vegas.h"

enum { TRIAL_SAMPLES = 1 << 15 }; // at most

// One output in the trial of Sobol points.
typedef struct {
    double plain_deviation; // the spread among its samples is what plain sampling would have
    double sobol_deviation; // its error, as if from one sample
    double mean, range;
} TrialStatistics;

typedef struct {
    double samples;
    TrialStatistics outputs[MAX_FORMULA_OUTPUTS];
} SobolTrial;

void trial_absorb(SobolTrial *trial, const SamplingRun *run);

typedef struct {
    SamplingMethod method;
    bool needs_more_search; // some output would still rest on few of that method's samples
} MethodChoice;

// Whether the search should follow the outputs' mass before any grid is learnt.
bool needs_search_first(const RareEventSearch *search, const SampleBudget *budget);

// A sampler whose pilot has no samples is left out. The budget is what is left for the estimate.
MethodChoice choose_method(const SobolTrial *trial, const RareEventSearch *search,
                           const VegasLearner *vegas, SampleBudget budget);
