// A Graph is the work of a job as a worker sees it: a table of buffers, and a list of nodes that
// each run one op (kernels/ops.h) on views of those buffers.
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

typedef enum {
    ROLE_HOST_ONLY, // read by an op's host code, and never uploaded
    ROLE_INPUT,     // uploaded before the first slice
    ROLE_OUTPUT,    // downloaded after the last slice
    ROLE_TEMPORARY, // never leaves the device that computes
} BufferRole;

typedef struct {
    BufferRole role;
    size_t size;
    Region region;         // in shared memory; empty for a temporary that only a GPU will hold
    size_t scratch_offset; // of a temporary
} GraphBuffer;

// Whether the buffer is copied to a GPU or from it.
static inline bool is_transferred(const GraphBuffer *buffer) {
    return buffer->role == ROLE_INPUT || buffer->role == ROLE_OUTPUT;
}

// The slices of its graph in which a node runs.
typedef struct {
    size_t first, count;
} SliceRange;

// A node's input tensors follow it in memory, then its output tensors, then its op's attributes.
typedef struct {
    int op; // an OpId
    int index;
    int input_count, output_count;
    size_t bytes; // from this node to the next
    SliceRange slices[BACKEND_COUNT];
} Node;

// The buffers follow it in memory, and then the nodes. The buffer NO_BUFFER is empty.
typedef struct {
    int buffer_count, node_count;
    size_t scratch_bytes;
} Graph;

static inline const GraphBuffer *graph_buffers(const Graph *graph) {
    return (const GraphBuffer *)(graph + 1);
}

static inline const Node *graph_first_node(const Graph *graph) {
    return (const Node *)(graph_buffers(graph) + graph->buffer_count);
}

// NULL after the last node.
static inline const Node *graph_next_node(const Graph *graph, const Node *node) {
    bool is_last = node->index + 1 == graph->node_count;
    return is_last ? NULL : (const Node *)((const char *)node + node->bytes);
}

#define FOR_EACH_NODE(node, graph)                                                                 \
    for (const Node *node = graph_first_node(graph); node; node = graph_next_node(graph, node))

static inline const Tensor *node_inputs(const Node *node) {
    return (const Tensor *)(node + 1);
}

static inline const Tensor *node_outputs(const Node *node) {
    return node_inputs(node) + node->input_count;
}

static inline const void *node_attributes(const Node *node) {
    return node_outputs(node) + node->output_count;
}

#ifdef __cplusplus
}
#endif
