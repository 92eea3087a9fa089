// NumPy's medians, quantiles and percentiles.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

// Up to so many known quantiles are each selected alone. More share one whole sort.
enum { MAX_SELECTED_QUANTILES = 4 };

typedef enum {
    QUANTILE_LINEAR,
    QUANTILE_MIDPOINT,
    QUANTILE_LOWER,
    QUANTILE_HIGHER,
    QUANTILE_NEAREST
} QuantileMethod;

// Puts the values of each result into one line along the last axis.
static ArrayExpr *lines_of(ArrayIrBuilder *ir, NumpyReductionArguments a) {
    ArrayExpr *moved = ir_move_axes_last(ir, a.array, a.axes);
    Shape shape = moved->shape;
    shape.rank -= __builtin_popcount(a.axes);
    ir_append_axis(ir, &shape, a.count);
    return ir_reshape(ir, moved, shape);
}

// The values at whole ranks of sorted lines. The axes of `ranks` come first in the result.
static ArrayExpr *at_ranks(ArrayIrBuilder *ir, ArrayExpr *sorted, ArrayExpr *ranks) {
    int last = sorted->shape.rank - 1;
    ranks = ir_clamp(ir, ir_cast(ir, ranks, DTYPE_INT64), 0, (double)sorted->shape.axes[last] - 1);
    return ir_take(ir, ir_move_axis(ir, sorted, last, 0), 0, ranks);
}

// A line that holds a NaN has NaN for every quantile.
static ArrayExpr *with_nan(ArrayIrBuilder *ir, NumpyReductionArguments a, ArrayExpr *result) {
    if (!is_float(a.array->dtype))
        return result;
    ArrayExpr *has_nan = ir_reduce(ir, REDUCE_MAX, np_is_nan(ir, a.array), a.axes);
    return ir_where(ir, has_nan, ir_real(ir, result->dtype, NAN), result);
}

ArrayExpr *np_median(ArrayIrBuilder *ir, NumpyReductionArguments a) {
    Dtype dtype = is_float(a.array->dtype) ? a.array->dtype : DTYPE_FLOAT64;
    Dtype wide = promote_types(dtype, DTYPE_FLOAT32);
    ArrayExpr *sorted = np_sort_lines(ir, lines_of(ir, a), false);
    if (!a.count) {
        Shape shape = sorted->shape;
        shape.rank--;
        return ir_broadcast(ir, ir_real(ir, dtype, NAN), shape);
    }
    ArrayExpr *middle = at_ranks(ir, sorted, ir_whole(ir, DTYPE_INT64, a.count / 2));
    if (a.count % 2 == 0) {
        ArrayExpr *below = at_ranks(ir, sorted, ir_whole(ir, DTYPE_INT64, a.count / 2 - 1));
        ArrayExpr *sum = ir_binary(ir, FN_ADD, ir_cast(ir, below, wide), ir_cast(ir, middle, wide));
        middle = ir_with_number(ir, FN_MULTIPLY, sum, 0.5);
    }
    return with_nan(ir, a, ir_cast(ir, middle, dtype));
}

static PyValue median(const PyBuiltinCall *call) {
    NumpyReductionArguments a = np_reduction_operand(call, "a");
    return np_reduction_result(call, np_median(call->ir, a), a.axes, 0);
}

// Interpolates as NumPy does: from the nearer end, so that the result is monotonic in `share`, and
// with the gap in the type of the ends.
static ArrayExpr *interpolate(ArrayIrBuilder *ir, ArrayExpr *low, ArrayExpr *high, ArrayExpr *share,
                              Dtype dtype) {
    ArrayExpr *gap = ir_cast(ir, ir_binary(ir, FN_SUBTRACT, high, low), dtype);
    ArrayExpr *is_nearer_high = ir_with_number(ir, FN_AT_LEAST, share, 0.5);
    ArrayExpr *end = ir_cast(ir, ir_where(ir, is_nearer_high, high, low), dtype);
    ArrayExpr *from_end =
        ir_where(ir, is_nearer_high, ir_with_number(ir, FN_SUBTRACT, share, 1), share);
    return ir_binary(ir, FN_ADD, end,
                     ir_binary(ir, FN_MULTIPLY, gap, ir_cast(ir, from_end, dtype)));
}

// Sorts the lines and gives the values at `ranks`, whose axes come first in the result. If the
// ranks are floats, the values are interpolated in `dtype`.
static ArrayExpr *sort_and_pick(ArrayIrBuilder *ir, ArrayExpr *lines, ArrayExpr *ranks,
                                Dtype dtype) {
    ArrayExpr *sorted = np_sort_lines(ir, lines, false);
    if (!is_float(ranks->dtype))
        return at_ranks(ir, sorted, ranks);
    ArrayExpr *whole = ir_unary(ir, FN_FLOOR, ranks), *below = ir_cast(ir, whole, DTYPE_INT64);
    ArrayExpr *low = at_ranks(ir, sorted, below);
    ArrayExpr *high = at_ranks(ir, sorted, ir_with_number(ir, FN_ADD, below, 1));
    ArrayExpr *share = ir_binary(ir, FN_SUBTRACT, ranks, whole);
    if (share->shape.rank)
        share = np_with_trailing_axes(ir, share, low->shape.rank);
    return interpolate(ir, low, high, share, dtype);
}

// Like sort_and_pick, but each rank has a sort of its own, which narrows to a selection.
static ArrayExpr *select_each(ArrayIrBuilder *ir, ArrayExpr *lines, ArrayExpr *ranks, Dtype dtype) {
    ArrayExpr *results[MAX_SELECTED_QUANTILES] = {0};
    int count = (int)count_values(ranks);
    for (int i = 0; i < count; i++) {
        ArrayExpr *rank = ir_take(ir, ranks, 0, ir_whole(ir, DTYPE_INT64, i));
        results[i] = ir_insert_axis(ir, sort_and_pick(ir, lines, rank, dtype), 0);
    }
    return ir_concatenate(ir, results, count, 0);
}

// The argument `q`, scaled to run from 0 to 1.
static ArrayExpr *shares_of(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue q = py_argument(call, "q");
    int greatest = call->builtin->variant;
    ArrayExpr *shares =
        greatest == 1 ? py_to_array(ir, q) : np_binary(ir, FN_DIVIDE, q, py_int(greatest)).array;
    if (shares->shape.rank > 2)
        ir_refuse(ir, "`q` must be a number or a list, but has shape %s.",
                  shape_text(&shares->shape).text);
    py_require(
        ir, ir_is_within(ir, shares, 0, 1),
        py_format(ir, "The `q` of `%s` must be from 0 to %d.", call->builtin->name, greatest));
    return shares;
}

// The rank of each quantile among `count` sorted values: an integer, or a float to interpolate at.
static ArrayExpr *ranks_of(const PyBuiltinCall *call, size_t count) {
    static const char *const methods[] = {"linear", "midpoint", "lower", "higher", "nearest", NULL};
    static const MathFunction roundings[] = {
        [QUANTILE_LOWER] = FN_FLOOR, [QUANTILE_HIGHER] = FN_CEIL, [QUANTILE_NEAREST] = FN_ROUND};
    ArrayIrBuilder *ir = call->ir;
    QuantileMethod method = (QuantileMethod)py_choice_argument(call, "method", methods);
    ArrayExpr *shares = shares_of(call);
    if (!is_float(shares->dtype))
        shares = ir_cast(ir, shares, method == QUANTILE_LINEAR ? DTYPE_INT64 : DTYPE_FLOAT64);
    ArrayExpr *ranks = ir_with_number(ir, FN_MULTIPLY, shares, (double)count - 1);
    if (method == QUANTILE_LINEAR)
        return ranks;
    if (method != QUANTILE_MIDPOINT)
        return ir_cast(ir, ir_unary(ir, roundings[method], ranks), DTYPE_INT64);
    ArrayExpr *below = ir_unary(ir, FN_FLOOR, ranks), *above = ir_unary(ir, FN_CEIL, ranks);
    return ir_with_number(ir, FN_MULTIPLY, ir_binary(ir, FN_ADD, below, above), 0.5);
}

// The variant is the `q` that stands for the greatest value.
static PyValue quantile(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    NumpyReductionArguments a = np_reduction_operand(call, "a");
    PyValue values = py_array(ir, a.array);
    ArrayExpr *ranks = ranks_of(call, a.count);
    if (!a.count || (a.array->dtype == DTYPE_BOOL && is_float(ranks->dtype)))
        ir_refuse(ir, "`%s` needs at least one number, but is given %s.", call->builtin->name,
                  py_describe(ir, values));
    PyValue share = py_is_number(py_argument(call, "q")) ? py_float(0) : py_array(ir, ranks);
    Dtype dtype = np_result_type(ir, (PyValue[]){values, share}, 2);
    bool are_few = ranks->shape.rank == 1 && isfinite(ranks->fold_cost) &&
                   count_values(ranks) <= MAX_SELECTED_QUANTILES;
    ArrayExpr *result = (are_few ? select_each : sort_and_pick)(ir, lines_of(ir, a), ranks, dtype);
    return np_reduction_result(call, with_nan(ir, a, result), a.axes, ranks->shape.rank);
}

const PyBuiltinFunctionEntry quantile_functions[] = {
    {"median", "a axis? -out overwrite_input? keepdims?", median},
    {"quantile", "a q axis? -out overwrite_input? method? keepdims?", quantile, 1},
    {"percentile", "a q axis? -out overwrite_input? method? keepdims?", quantile, 100},
    {0},
};
