#pragma once

#include "kernels/filter/pass.h"
#include "kernels/gpu.h"

// Whether there is a tuned kernel for this pass.
bool has_tile_kernel(const Pass &pass);
bool launch_tile_kernel(Launch *launch, const Stencil &stencil, Error *error);
