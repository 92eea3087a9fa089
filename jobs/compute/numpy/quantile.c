// NumPy's medians, quantiles and percentiles.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

// Up to so many known quantiles are each selected alone. More share one whole sort.
enum { MAX_SELECTED_QUANTILES = 4 };

// Puts the values of each result into one line along the last axis.
static ArrayExpr *lines_of(ArrayProgram *ir, ReductionOperand a) {
    ArrayExpr *moved = ir_move_axes_last(ir, a.array, a.axes);
    Shape shape = moved->shape;
    shape.rank -= __builtin_popcount(a.axes);
    ir_append_axis(ir, &shape, a.count);
    return ir_reshape(ir, moved, shape);
}

static ArrayExpr *at_rank(ArrayProgram *ir, ArrayExpr *sorted, size_t rank, Dtype dtype) {
    return ir_cast(ir, ir_take(ir, sorted, sorted->shape.rank - 1, ir_whole(ir, DTYPE_INT64, rank)),
                   dtype);
}

// A line that holds a NaN has NaN for every quantile.
static PyValue finish(const PyBuiltinCall *call, ReductionOperand a, ArrayExpr *result,
                      int leading) {
    ArrayProgram *ir = call->ir;
    if (is_float(a.array->dtype))
        result = ir_where(ir, ir_reduce(ir, REDUCE_MAX, np_is_nan(ir, a.array), a.axes),
                          ir_real(ir, result->dtype, NAN), result);
    return py_array(ir, np_restore_axes(ir, result,
                                        py_flag_argument(call, "keepdims", false) ? a.axes : 0,
                                        leading));
}

static PyValue median(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    ReductionOperand a = np_reduction_operand(call, "a");
    Dtype dtype = is_float(a.array->dtype) ? a.array->dtype : DTYPE_FLOAT64,
          wide = promote_types(dtype, DTYPE_FLOAT32);
    ArrayExpr *sorted = np_sort_lines(ir, lines_of(ir, a), false);
    Shape shape = sorted->shape;
    shape.rank--;
    ArrayExpr *middle = a.count ? at_rank(ir, sorted, a.count / 2, wide)
                                : ir_broadcast(ir, ir_real(ir, wide, NAN), shape);
    if (a.count && a.count % 2 == 0)
        middle = ir_with_number(
            ir, FN_MULTIPLY,
            ir_binary(ir, FN_ADD, at_rank(ir, sorted, a.count / 2 - 1, wide), middle), 0.5);
    return finish(call, a, ir_cast(ir, middle, dtype), 0);
}

// Interpolates from the nearer end, as NumPy does, so that the result is monotonic in `share`.
static ArrayExpr *interpolate(ArrayProgram *ir, ArrayExpr *low, ArrayExpr *high, ArrayExpr *share) {
    ArrayExpr *gap = ir_binary(ir, FN_SUBTRACT, high, low);
    ArrayExpr *from_low = ir_binary(ir, FN_ADD, low, ir_binary(ir, FN_MULTIPLY, gap, share));
    ArrayExpr *from_high =
        ir_binary(ir, FN_ADD, high,
                  ir_binary(ir, FN_MULTIPLY, gap, ir_with_number(ir, FN_SUBTRACT, share, 1)));
    return ir_where(ir, ir_with_number(ir, FN_AT_LEAST, share, 0.5), from_high, from_low);
}

// The values at fractional ranks, whose axes come first in the result.
static ArrayExpr *at_fractional_ranks(ArrayProgram *ir, ArrayExpr *lines, ArrayExpr *ranks) {
    int last = lines->shape.rank - 1;
    double highest = (double)lines->shape.axes[last] - 1;
    ArrayExpr *sorted = ir_move_axis(ir, np_sort_lines(ir, lines, false), last, 0);
    ArrayExpr *whole = ir_unary(ir, FN_FLOOR, ranks),
              *share = ir_binary(ir, FN_SUBTRACT, ranks, whole);
    ArrayExpr *ends[2];
    for (int i = 0; i < 2; i++) {
        ArrayExpr *rank = ir_with_number(
            ir, FN_MAXIMUM, ir_cast(ir, ir_with_number(ir, FN_ADD, whole, i), DTYPE_INT64), 0);
        ends[i] = ir_cast(ir, ir_take(ir, sorted, 0, ir_with_number(ir, FN_MINIMUM, rank, highest)),
                          DTYPE_FLOAT64);
    }
    for (int axis = 0; axis < last; axis++)
        share = ir_insert_axis(ir, share, share->shape.rank);
    return interpolate(ir, ends[0], ends[1], share);
}

static ArrayExpr *select_each(ArrayProgram *ir, ArrayExpr *lines, ArrayExpr *ranks) {
    ArrayExpr *results[MAX_SELECTED_QUANTILES];
    int count = (int)count_values(ranks);
    for (int i = 0; i < count; i++) {
        ArrayExpr *rank = ir_take(ir, ranks, 0, ir_whole(ir, DTYPE_INT64, i));
        results[i] = ir_insert_axis(ir, at_fractional_ranks(ir, lines, rank), 0);
    }
    return ir_concatenate(ir, results, count, 0);
}

static void check_shares(const PyBuiltinCall *call, ArrayExpr *shares) {
    ArrayProgram *ir = call->ir;
    const char *message = py_format(ir, "The `q` of `%s` must be from 0 to %d.",
                                    call->builtin->name, call->builtin->variant);
    ArrayExpr *fits = ir_binary(ir, FN_BIT_AND, ir_with_number(ir, FN_AT_LEAST, shares, 0),
                                ir_with_number(ir, FN_AT_MOST, shares, 1));
    ir_check(ir, ir_unary(ir, FN_NOT, fits), message);
}

// The variant is the `q` that stands for the greatest value.
static PyValue quantile(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    ReductionOperand a = np_reduction_operand(call, "a");
    PyValue q = py_argument(call, "q");
    py_to_choice(ir, py_argument(call, "method"), "`method`", (const char *[]){"linear", NULL});
    if (!a.count || a.array->dtype == DTYPE_BOOL)
        ir_refuse(ir, "`%s` needs at least one number, but is given %s.", call->builtin->name,
                  py_describe(ir, py_array(ir, a.array)));
    ArrayExpr *shares =
        ir_with_number(ir, FN_DIVIDE, py_to_array_of(ir, q, DTYPE_FLOAT64), call->builtin->variant);
    check_shares(call, shares);
    ArrayExpr *ranks = ir_with_number(ir, FN_MULTIPLY, shares, (double)a.count - 1),
              *lines = lines_of(ir, a);
    bool are_few = ranks->shape.rank == 1 && isfinite(ranks->fold_cost) &&
                   count_values(ranks) <= MAX_SELECTED_QUANTILES;
    ArrayExpr *result = (are_few ? select_each : at_fractional_ranks)(ir, lines, ranks);
    Dtype dtype = np_result_type(ir, (PyValue[]){py_array(ir, a.array), q}, 2);
    return finish(call, a, ir_cast(ir, result, is_float(dtype) ? dtype : DTYPE_FLOAT64),
                  ranks->shape.rank);
}

const PyBuiltin quantile_functions[] = {
    {"median", "a axis? -out overwrite_input? keepdims?", median},
    {"quantile", "a q axis? -out overwrite_input? method? keepdims?", quantile, 1},
    {"percentile", "a q axis? -out overwrite_input? method? keepdims?", quantile, 100},
    {0},
};
