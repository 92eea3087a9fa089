// Estimates the cost of a filter pass, so that it can be cut into slices of a few milliseconds.
#pragma once

#include "kernels/filter/pass.h"

// Returns a filter pass's cost in slices. The estimate is right to within a small factor, for
// unusual shapes too.
double cost_of(const FilterPass *pass, ComputeBackend backend);
