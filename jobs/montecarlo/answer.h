// A Monte Carlo job's answer. Each function returns NULL when memory is short.
#pragma once

#include "jobs/montecarlo/estimator.h"

extern const char *const method_names[]; // ends in NULL

// Before the end it is the estimate so far, which may be that of a trial.
bool has_estimate(const Estimator *estimator);
json_t *estimator_answer(const Estimator *estimator);
json_t *history_entry(const Estimator *estimator);

// From 0 to 1.
double estimator_progress(const Estimator *estimator);
