// Makes the arguments of a generated fused kernel, as `FusedKernelDeviceArguments` in packs.cuh
// declares them.
#pragma once

#include "kernels/call.h"
#include "kernels/fused/cuda/layout.h"

// The kernel's one parameter. `words` begins with the addresses of the node's tensors.
typedef struct {
    FusedKernelWorkPartition grid;
    uint64_t words[];
} FusedKernelArguments;

// The blocks of one launch, along x and y.
typedef struct {
    unsigned tiles, parts;
} FusedLaunchSize;

static inline FusedPlanWithTensors fused_operands(const GraphNode *node) {
    return (FusedPlanWithTensors){node_attributes(node), node_inputs(node),
                                  node_outputs(node) + FUSED_TARGET};
}

// Returns all the arguments that are known before a launch, in memory from malloc, or NULL.
FusedKernelArguments *fused_arguments(const FusedPlan *plan, const FusedKernelThreadLayout *layout);

// Sets the arguments that change between launches: the addresses, and the slice's range of blocks.
FusedLaunchSize fused_bind_slice(const GraphOpInvocation *call,
                                 const FusedKernelThreadLayout *layout,
                                 FusedKernelArguments *arguments);
