// When a job with a tolerance has had enough samples.
#pragma once

#include "kernels/montecarlo/estimator.h"

// To be called at the end of each round of the estimate.
bool meets_tolerance(Estimator *estimator);
