// What a pass costs, so that it can be cut into slices of a few milliseconds.
#pragma once

#include "kernels/filter/pass.h"

// In slices. It is right to within a small factor, for odd shapes too.
double cost_of(const FilterPass *pass, Backend backend);
