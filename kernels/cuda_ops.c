#include "kernels/cuda_ops.h"

#include <stdlib.h>

#define CUDA_OP(name) &name##_on_cuda,

static const GraphOpCudaCallbacks *const ops[] = {OPS(CUDA_OP)};

size_t cuda_workspace_bytes(const Gpu *gpu, const ComputeGraph *graph) {
    size_t most = 0;
    FOR_EACH_NODE (node, graph) {
        size_t bytes = ops[node->op]->workspace ? ops[node->op]->workspace(gpu, node) : 0;
        most = MAX(most, bytes);
    }
    return most;
}

bool cuda_allows_zero_copy(const ComputeGraph *graph) {
    FOR_EACH_NODE (node, graph)
        if (!ops[node->op]->allows_zero_copy)
            return false;
    return true;
}

bool cuda_slice_prepare(GpuTaskSlice *slice, Error *error) {
    KernelLaunchContext *launch = &slice->launch;
    size_t node_count = (size_t)launch->call.bound->graph->node_count;
    for (launch->call.node = NULL; call_next_node(&launch->call, BACKEND_CUDA);) {
        const GraphOpCudaCallbacks *op = ops[launch->call.node->op];
        if (!op->prepare)
            continue;
        if (!slice->prepared && !(slice->prepared = calloc(node_count, sizeof(void *))))
            return fail_no_memory(error);
        launch->prepared = NULL;
        bool is_prepared = op->prepare(launch, error);
        slice->prepared[launch->call.node->index] = launch->prepared;
        if (!is_prepared)
            return false;
    }
    return true;
}

bool cuda_slice_launch(GpuTaskSlice *slice, Error *error) {
    KernelLaunchContext *launch = &slice->launch;
    for (launch->call.node = NULL; call_next_node(&launch->call, BACKEND_CUDA);) {
        launch->prepared = slice->prepared ? slice->prepared[launch->call.node->index] : NULL;
        if (!ops[launch->call.node->op]->launch(launch, error))
            return false;
    }
    return true;
}

void cuda_slice_release(GpuTaskSlice *slice) {
    if (!slice->prepared)
        return;
    FOR_EACH_NODE (node, slice->launch.call.bound->graph)
        if (slice->prepared[node->index])
            ops[node->op]->release(slice->prepared[node->index]);
    free(slice->prepared);
}
