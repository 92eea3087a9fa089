// Adds fused item-by-item work, with or without a reduction, to a graph.
#pragma once

#include "graph/builder.h"
#include "kernels/fused/spec.h"

void fused_add_node(GraphBuilder *builder, const FusedNodeSpec *spec);

// Adds a copy between two views of one shape, which converts the values if their types differ.
void fused_add_copy(GraphBuilder *builder, Tensor source, Tensor target);
