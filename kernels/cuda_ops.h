// Runs a graph's nodes on a GPU.
#pragma once

#include "kernels/gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

// An op's code for the GPU. Only `launch` is required.
typedef struct {
    // Queues the kernels of one slice of a node on the compute stream.
    bool (*launch)(KernelLaunchContext *launch, Error *error);

    // Runs before the task gets any GPU memory or the compute stream, to compile the kernels that
    // `launch` needs. It may set the KernelLaunchContext's `prepared`, and the TaskReport's
    // `postponed`.
    bool (*prepare)(KernelLaunchContext *launch, Error *error);
    // Frees what `prepare` made, once the GPU is done with the task.
    void (*release)(void *prepared);

    // Bytes of GPU workspace that would make the node faster. The node gets none if the GPU could
    // never hold them.
    size_t (*workspace)(const Gpu *gpu, const GraphNode *node);

    // Whether the GPU may use the op's tiny buffers in place, in the host's memory, which is
    // quicker than copying them.
    bool allows_zero_copy;

    // Whether `launch` must be called every time that the node runs, because it synchronises,
    // copies from pageable memory or reads the call's `iteration`. In a loop, other nodes are
    // captured as a CUDA graph and replayed, so their `launch` must only queue work on the compute
    // stream, with the same arguments each time.
    bool (*needs_host)(const Gpu *gpu, const GraphNode *node);
} GraphOpCudaCallbacks;

#define DECLARE_CUDA_OP(name) extern const GraphOpCudaCallbacks name##_on_cuda;
OPS(DECLARE_CUDA_OP)

// The most workspace that any node asks for. The nodes use it one after the other.
size_t cuda_workspace_bytes(const Gpu *gpu, const ComputeGraph *graph);

// Whether every node's op lets the GPU use tiny buffers in place, in the host's memory.
bool cuda_allows_zero_copy(const ComputeGraph *graph);

// The slice of a graph that one task runs.
typedef struct {
    // The caller sets the launch context's gpu, report, workspace and call.bound.
    KernelLaunchContext launch;
    // What each graph node's `prepare` callback made, or NULL if no op prepared anything.
    void **prepared;
} GpuTaskSlice;

// Prepares each node that has work in the slice. The graph's `addresses` are not needed yet.
bool cuda_slice_prepare(GpuTaskSlice *slice, Error *error);

// Queues the kernels of the slice's nodes. The caller must have the compute stream to itself.
bool cuda_slice_launch(GpuTaskSlice *slice, Error *error);

void cuda_slice_release(GpuTaskSlice *slice);

#ifdef __cplusplus
}
#endif
