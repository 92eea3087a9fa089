// The passes of a sort on a GPU. Each function queues the kernels of one slice of its pass.
#pragma once

#include "kernels/cuda_ops.h"
#include "kernels/sort/pass.h"

bool sort_launch_group_extremes(KernelLaunchContext *launch, const SortPassWithBuffers &sort,
                                Error *error);
bool sort_launch_selection(KernelLaunchContext *launch, const SortPassWithBuffers &sort,
                           Error *error);
bool sort_launch_radix_sort(KernelLaunchContext *launch, const SortPassWithBuffers &sort,
                            Error *error);
