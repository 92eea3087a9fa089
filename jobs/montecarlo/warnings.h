// The warnings in a Monte Carlo job's answer: each reason that there is to distrust it.
#pragma once

#include "jobs/montecarlo/estimator.h"

// Returns the answer's warnings as a JSON list, or NULL if memory is short.
json_t *estimator_warnings(const MonteCarloEstimationState *estimator);

// What a failed sample did, and what to do about it, as the end of a sentence about that sample.
const char *failure_text(SampleFailureReason reason);
