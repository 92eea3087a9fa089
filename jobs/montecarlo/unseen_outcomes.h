// Finds the comparisons that went the same way in every sample of a run, but nearly did not. This
// needs no search, so it serves every sampling method.
#pragma once

#include <limits.h>

#include "jobs/montecarlo/estimator.h"

// The formula's first line after line `after` that has such a comparison, or INT_MAX.
int next_unseen_line(const MonteCarloEstimationState *estimator, int after);
