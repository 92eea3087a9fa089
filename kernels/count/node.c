#include "kernels/count/node.h"

#include <assert.h>

#include "kernels/count/pass.h"

// How many items and bins a pass handles in a slice.
static const double work_per_slice[BACKEND_COUNT] = {
    [BACKEND_CUDA] = 0x1p28, [BACKEND_CPU] = 0x1p23};

static void add_pass(GraphBuilder *builder, BincountPassAttributes pass, CountPassKind kind,
                     const Tensor inputs[COUNT_INPUTS], Tensor target) {
    pass.kind = kind;
    GraphNodeSpec spec = {OP_ID_count, inputs, &target, COUNT_INPUTS, 1, &pass, sizeof pass};
    double work = (double)pass.bin_count + (kind == COUNT_PASS_ROUND ? 0 : (double)pass.item_count);
    for (ComputeBackend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        spec.cost[backend] = work / work_per_slice[backend];
    builder_add_node(builder, &spec);
}

void count_add_node(GraphBuilder *builder, BinStatistic statistic, Tensor bins, Tensor weights,
                    Tensor target) {
    assert(dtype_kind(bins.dtype) != 'f' && tensor_is_dense(&bins) && tensor_is_dense(&target));
    BincountPassAttributes pass = {.bin_dtype = bins.dtype,
                                   .item_count = shape_count(&bins.shape),
                                   .bin_count = shape_count(&target.shape)};
    if (statistic != BIN_SUM_OF_WEIGHTS) {
        assert(target.dtype == DTYPE_INT64);
        add_pass(builder, pass, statistic == BIN_COUNT ? COUNT_PASS_ITEMS : COUNT_PASS_POSITIONS,
                 (Tensor[COUNT_INPUTS]){bins}, target);
        return;
    }
    assert(target.dtype == DTYPE_FLOAT64 && weights.dtype == DTYPE_FLOAT64);
    assert(tensor_is_dense(&weights) && shape_count(&weights.shape) == pass.item_count);
    // A digit is at most 2^digit_bits, so the sum of every item's digit is below 2^62.
    pass.digit_bits = MIN(__builtin_clzll(pass.item_count | 1) - 2, 52);
    Tensor exponents = builder_add_temporary(builder, DTYPE_INT64, (Shape){1, {pass.bin_count}});
    Tensor digits = builder_add_temporary(builder, DTYPE_INT64, (Shape){2, {pass.bin_count, 2}});
    add_pass(builder, pass, COUNT_PASS_EXPONENTS, (Tensor[COUNT_INPUTS]){bins, weights}, exponents);
    add_pass(builder, pass, COUNT_PASS_DIGITS, (Tensor[COUNT_INPUTS]){bins, weights, exponents},
             digits);
    add_pass(builder, pass, COUNT_PASS_ROUND,
             (Tensor[COUNT_INPUTS]){[COUNT_EXPONENTS] = exponents, [COUNT_DIGITS] = digits},
             target);
}
