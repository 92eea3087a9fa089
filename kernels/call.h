// What an op is given when it runs, on either back end.
#pragma once

#include "graph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "base/clock.h"
#include "base/size.h"
#include "kernels/ops.h"

// A task's graph, with the addresses of its buffers.
typedef struct {
    const WorkerTask *task;
    const ComputeGraph *graph;
    void *const *host_addresses; // each buffer's address in shared memory
    void *const *addresses;      // each buffer's address on the device that computes
} GraphWithBufferAddresses;

// One slice of one node.
typedef struct {
    const GraphWithBufferAddresses *bound;
    const GraphNode *node;
    size_t slice, slices; // the node is cut into `slices` slices, and this call runs number `slice`
    // The iterations that the job's loops have finished so far, all together. On a GPU this is
    // right only for a node that `needs_host`, since other nodes are captured and replayed.
    uint64_t iteration;
} GraphOpInvocation;

// A tensor's address, or NULL if the tensor is absent or its buffer is empty.
static inline void *tensor_address(const Tensor *tensor, void *const *addresses) {
    char *buffer = (char *)addresses[tensor->buffer];
    return buffer ? buffer + tensor->offset : NULL;
}

static inline const void *call_input(const GraphOpInvocation *call, int index) {
    return tensor_address(node_inputs(call->node) + index, call->bound->addresses);
}

static inline void *call_output(const GraphOpInvocation *call, int index) {
    return tensor_address(node_outputs(call->node) + index, call->bound->addresses);
}

// The address of a node's input for host code, on either back end. The input must not be a
// temporary.
static inline const void *call_host_input(const GraphOpInvocation *call, int index) {
    return tensor_address(node_inputs(call->node) + index, call->bound->host_addresses);
}

// How long a slice of unknown cost may run if it starts now.
static inline double call_seconds_allowed(const GraphOpInvocation *call) {
    const WorkerTask *task = call->bound->task;
    return MAX(MIN(task->time_limit, task->deadline - clock_seconds()), 0);
}

#ifdef __cplusplus
}
#endif
