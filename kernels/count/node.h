// The op behind np.bincount, np.histogram and assignment through an array of indices. Each item
// names a bin, and the op computes one statistic of each bin's items.
//
// Items are combined only by integer sums and maxima, whose results do not depend on their order.
// So results repeat bit for bit.
#pragma once

#include "graph/builder.h"

// What the count op computes for each bin.
typedef enum {
    BIN_COUNT,          // the number of the bin's items, as int64
    BIN_SUM_OF_WEIGHTS, // the sum of the weights of the bin's items, as float64
    BIN_LAST_POSITION,  // the greatest position of an item of the bin, or -1, as int64
} BinStatistic;

// `bins` is a dense vector of any integer type, and `target` a dense vector with a value for each
// bin. An item whose bin is outside `target` is ignored. `weights` is a dense float64 vector as
// long as `bins` for BIN_SUM_OF_WEIGHTS, and has NO_BUFFER otherwise.
void count_add_node(GraphBuilder *builder, BinStatistic statistic, Tensor bins, Tensor weights,
                    Tensor target);
