#pragma once

#include "kernels/filter/pass.h"
#include "kernels/gpu.h"

// Launchers of the filter kernels. Each launch_NAME is defined in NAME.cu, whose opening comment
// says which passes it runs.
bool launch_correlation(Launch *launch, const Stencil &stencil, Error *error);
bool launch_squares(Launch *launch, const Stencil &stencil, Error *error);
bool launch_lines(Launch *launch, const Stencil &stencil, Error *error);
