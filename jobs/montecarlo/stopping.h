// Decides when a Monte Carlo job with a tolerance has had enough samples.
#pragma once

#include "jobs/montecarlo/estimator.h"

// Whether the job may stop now. Call this at the end of each round of the final run.
bool meets_tolerance(MonteCarloEstimationState *estimator);
