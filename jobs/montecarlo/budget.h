// When a Monte Carlo job is to stop, as its request says.
#pragma once

#include "base/portable.h"

// A request's stopping rule: a limit on the samples, and perhaps a tolerance on the standard error.
typedef struct {
    uint64_t samples; // the most samples that all of the job's runs may take together
    bool has_tolerance;
    double rel_error, abs_error; // the tolerances on the standard error; 0 if not requested
} SampleBudget;

// The largest standard error that meets the request's tolerance, for an output with this mean.
static inline double tolerance_for(const SampleBudget *budget, double mean) {
    return fmax(budget->abs_error, budget->rel_error * fabs(mean));
}
