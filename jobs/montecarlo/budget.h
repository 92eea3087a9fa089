// When a Monte Carlo job is to stop, as its request says.
#pragma once

#include "base/portable.h"

typedef struct {
    uint64_t samples; // the most, in all its runs together
    bool has_tolerance;
    double rel_error, abs_error; // 0 where not given
} SampleBudget;

// The largest standard error that will do for this mean.
static inline double tolerance_for(const SampleBudget *budget, double mean) {
    return fmax(budget->abs_error, budget->rel_error * fabs(mean));
}
