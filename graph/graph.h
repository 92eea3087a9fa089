// A ComputeGraph is the work of a job as a worker sees it: a table of buffers, and a list of nodes
// that each run one op (kernels/ops.h) on views of those buffers.
//
// The front builds a graph (builder.h) and writes it into shared memory as one block with no
// pointers in it. These things always hold:
//
// - Nodes run in the order of the list, and none writes to an input buffer. So a graph can be run
//   again from its start.
// - Temporaries lie in one block of scratch memory. Two of them overlap there only if no node
//   needs both (placement.h).
// - The work is cut into slices of some milliseconds, and a task runs one slice. A costly node
//   takes several slices, and cheap neighbours share one.
#pragma once

#include "graph/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "protocol/ipc/message.h"

// How a graph uses a buffer, which decides whether the buffer is copied to or from a GPU.
typedef enum {
    ROLE_HOST_ONLY, // the buffer is read by an op's host code, and is never uploaded
    ROLE_INPUT,     // the buffer is uploaded before the graph's first slice
    ROLE_OUTPUT,    // the buffer is downloaded after the graph's last slice
    ROLE_TEMPORARY, // the buffer never leaves the device that computes
} GraphBufferRole;

// One entry in a graph's table of buffers: a block of memory that tensors are views of.
typedef struct {
    GraphBufferRole role;
    size_t size;
    // The buffer's place in shared memory; empty for a temporary that only a GPU will hold.
    SharedMemoryRegion region;
    size_t scratch_offset; // where a temporary lies in the graph's scratch memory
} GraphBuffer;

// Whether the buffer is copied to a GPU or from it.
static inline bool is_transferred(const GraphBuffer *buffer) {
    return buffer->role == ROLE_INPUT || buffer->role == ROLE_OUTPUT;
}

// The consecutive slices of a graph during which one node runs.
typedef struct {
    size_t first, count;
} GraphNodeSliceRange;

// One operation in a graph. The node's input tensors follow it in memory, then its output tensors,
// and then its op's attributes.
typedef struct {
    int op; // the GraphOpId of the node's operation
    int index;
    int input_count, output_count;
    size_t bytes; // the distance in bytes from this node to the next node
    GraphNodeSliceRange slices[BACKEND_COUNT];
} GraphNode;

// The header of a graph in shared memory. The table of buffers follows it, and then the nodes. The
// buffer at index NO_BUFFER is empty.
typedef struct {
    int buffer_count, node_count;
    size_t scratch_bytes;
} ComputeGraph;

static inline const GraphBuffer *graph_buffers(const ComputeGraph *graph) {
    return (const GraphBuffer *)(graph + 1);
}

static inline const GraphNode *graph_first_node(const ComputeGraph *graph) {
    return (const GraphNode *)(graph_buffers(graph) + graph->buffer_count);
}

// Returns the node after `node`, or NULL after the graph's last node.
static inline const GraphNode *graph_next_node(const ComputeGraph *graph, const GraphNode *node) {
    bool is_last = node->index + 1 == graph->node_count;
    return is_last ? NULL : (const GraphNode *)((const char *)node + node->bytes);
}

#define FOR_EACH_NODE(node, graph)                                                                 \
    for (const GraphNode *node = graph_first_node(graph); node; node = graph_next_node(graph, node))

static inline const Tensor *node_inputs(const GraphNode *node) {
    return (const Tensor *)(node + 1);
}

static inline const Tensor *node_outputs(const GraphNode *node) {
    return node_inputs(node) + node->input_count;
}

static inline const void *node_attributes(const GraphNode *node) {
    return node_outputs(node) + node->output_count;
}

#ifdef __cplusplus
}
#endif
