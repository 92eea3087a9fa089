// What builder.c shares with control.c. Code outside graph/ does not use it.
#pragma once

#include "graph/builder.h"

// Grows a ByteVector by `bytes` and returns the new part, or NULL if the builder is out of memory.
void *builder_extend(GraphBuilder *builder, ByteVector *vector, size_t bytes);

// Adds a node of any kind to the open loop. Returns the node's attributes, which are valid until
// the next node is added, or NULL if the builder is out of memory. If the spec has a size of
// attributes but no address, the caller fills them in.
void *builder_append_node(GraphBuilder *builder, GraphNodeKind kind, const GraphNodeSpec *spec);

static inline GraphLoop *builder_loop(const GraphBuilder *builder, int number) {
    return (GraphLoop *)builder->loops.data + number - 1;
}
