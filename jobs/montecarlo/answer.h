// Builds the JSON answer of a Monte Carlo job. The functions that return JSON return NULL when
// memory is short.
#pragma once

#include "jobs/montecarlo/estimator.h"

// The names of the sampling methods, in a NULL-terminated list.
extern const char *const method_names[];

// Whether workers have returned any Monte Carlo samples to estimate from. Until the final run has
// some, the answer comes from the Sobol trial or a pilot run.
bool has_estimate(const MonteCarloEstimationState *estimator);
json_t *estimator_answer(const MonteCarloEstimationState *estimator);
json_t *history_entry(const MonteCarloEstimationState *estimator);

// How far the job has come towards its sample budget or its tolerance, from 0 to 1.
double estimator_progress(const MonteCarloEstimationState *estimator);
