// The op behind np.sort, np.argsort, medians and quantiles. It sorts each line along the last axis
// of a tensor, and writes a range of the sorted line's ranks.
//
// - The order is NumPy's: NaN of either sign is last, and -0.0 equals 0.0. Equal values keep the
//   order of their positions, as in a stable sort.
// - A few ranks of a long line cost a selection, not a sort, and give the same result.
#pragma once

#include "graph/builder.h"

// The operands of a sort. Every tensor is dense.
typedef struct {
    Tensor source; // of any type, with at least one axis
    // For floats only: act as if the source were -source. `values` are then negated too, and NaN
    // is still last.
    bool is_negated;
    size_t first, count; // the ranks to write, which must all exist in a line
    // The results, which have the source's shape but for `count` along the last axis: the source's
    // own bits, and their int64 positions in the line. A result that is not wanted has NO_BUFFER.
    Tensor values, indices;
} SortNodeSpec;

void sort_add_node(GraphBuilder *builder, const SortNodeSpec *spec);
