// Generates the CUDA source of a fused node. Numbers, sizes and strides are the kernel's arguments,
// so the source depends only on the program's operations and types, on the plan's ranks, on which
// strides are 0, 1 or equal to another tensor's, and on the FusedKernelThreadLayout's packs.
//
// The source includes packs.cuh, defines the following, and then includes map.cuh or reduce.cuh:
//
//   Value, Stored      the types of the program's result, and of the target's values
//   Inputs<N>          all that a pack of N positions reads without a computed offset
//   load_inputs        fills in an Inputs<N>
//   evaluate           runs the program on one item of an Inputs<N>, and sets the target's shift
//   to_stored          converts a Value to Stored
//   target_offset      a FusedElementCoordinates's offset in the target
//   combine_values     the reduction's function
#pragma once

#include "kernels/fused/cuda/layout.h"

#define FUSED_KERNEL_NAME "fused"

// Returns the source in memory from malloc, or NULL.
char *fused_cuda_source(const FusedPlanWithTensors *node);
