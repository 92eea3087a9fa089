#pragma once

#include "kernels/gpu.h"
#include "kernels/montecarlo/results/moments.h"

#ifdef __cplusplus
extern "C" {
#endif

// Merges `rows` rows of Moments into one row, `merged`. The rows are overwritten.
bool launch_merge(KernelLaunchContext *launch, Moments *blocks, size_t rows, unsigned columns,
                  Moments *merged, Error *error);

#ifdef __cplusplus
}
#endif
