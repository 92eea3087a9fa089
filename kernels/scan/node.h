// The op behind np.cumsum: a prefix sum along one axis.
//
// Integers wrap. Floats are summed in float64, in an order that depends only on the shape and the
// back end, so results repeat bit for bit and a float32 sum does not stall on a long line.
#pragma once

#include "graph/builder.h"

// `source` and `target` are dense, and have the same shape and the same type: int64, uint64,
// float32 or float64. `axis` is not negative.
void scan_add_node(GraphBuilder *builder, Tensor source, int axis, Tensor target);
