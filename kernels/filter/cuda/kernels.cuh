#pragma once

#include "kernels/filter/pass.h"
#include "kernels/gpu.h"

// Each is in the .cu file of that name, which says what passes it is for.
bool launch_correlation(Launch *launch, const Stencil &stencil, Error *error);
bool launch_squares(Launch *launch, const Stencil &stencil, Error *error);
bool launch_lines(Launch *launch, const Stencil &stencil, Error *error);
