// Adds filters to a graph.
#pragma once

#include "graph/builder.h"
#include "kernels/filter/pass.h"

// One sliding window over a stack of images, which may take one node or two.
typedef struct {
    FilterPass pass;
    Tensor source, targets[PASS_TARGETS]; // dense; a target that is not wanted is absent
    bool ends_in_16_bits; // a later filter rounds the result to a 16-bit type, so sums need more
                          // digits
    bool is_cpu_only;     // so the working memory that a GPU needs is left out
} Filter;

// A pass that leaves such images as they are.
FilterPass identity_pass(int64_t images, int64_t height, int64_t width, int channels, Dtype dtype);

// The floating-point type that is wide enough to hold values on their way between these two types.
Dtype float_for(Dtype from, Dtype to);

// Adds a temporary that can hold one target of the pass.
Tensor filter_add_temporary(GraphBuilder *builder, const FilterPass *pass);

// Adds the filter as a single node. The weights, if any, are copied.
void filter_add_node(GraphBuilder *builder, const Filter *filter, const double *weights,
                     size_t count);

// A window's weight at a distance from its centre, before the weights are scaled to sum to 1.
typedef double WeightFunction(int distance, double parameter);

// Adds a filter whose window can be applied down the columns and then along the rows, with nothing
// rounded to an integer in between. `weigh` is NULL for a mean, minimum or maximum. Otherwise it
// gets the vertical or the horizontal one of `parameters`.
bool filter_add_separable(GraphBuilder *builder, Filter filter, WeightFunction *weigh,
                          const double parameters[2], Error *error);
