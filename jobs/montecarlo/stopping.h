// When a job with a tolerance has had enough samples.
#pragma once

#include "jobs/montecarlo/estimator.h"

// To be called at the end of each round of the estimate.
bool meets_tolerance(Estimator *estimator);
