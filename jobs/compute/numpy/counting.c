// np.bincount and np.histogram.
#include "jobs/compute/numpy/numpy.h"

static void add_count(ArrayProgram *ir, const ArrayExpr *expr, const Tensor *operands,
                      Tensor target) {
    count_add_node(ir->graph, *(const BinStatistic *)expr->attributes, operands[0],
                   expr->operand_count > 1 ? operands[1] : (Tensor){0}, target);
}

ArrayExpr *np_count_bins(ArrayProgram *ir, BinStatistic statistic, ArrayExpr *bins,
                         ArrayExpr *weights, size_t length) {
    static const ArrayOpCallbacks count_op = {add_count};
    Dtype dtype = weights ? DTYPE_FLOAT64 : DTYPE_INT64;
    if (!count_values(bins))
        return ir_zeros(ir, dtype, (Shape){1, {length}});
    return ir_op(ir, (ArrayOpCall){&count_op,
                                   dtype,
                                   {1, {length}},
                                   (ArrayExpr *[]){bins, weights},
                                   weights ? 2 : 1,
                                   &statistic,
                                   sizeof statistic});
}

// Counts the items in each bin, or sums the argument `weights`.
static ArrayExpr *count_or_weigh(const PyBuiltinCall *call, ArrayExpr *bins, size_t length) {
    ArrayProgram *ir = call->ir;
    if (!py_is_given(py_argument(call, "weights")))
        return np_count_bins(ir, BIN_COUNT, ir_ravel(ir, bins), NULL, length);
    ArrayExpr *weights = py_to_array_of(ir, py_argument(call, "weights"), DTYPE_FLOAT64);
    if (!same_shape(&weights->shape, &bins->shape))
        ir_refuse(ir, "The weights have shape %s, but need the values' shape, %s.",
                  shape_text(&weights->shape).text, shape_text(&bins->shape).text);
    return np_count_bins(ir, BIN_SUM_OF_WEIGHTS, ir_ravel(ir, bins), ir_ravel(ir, weights), length);
}

static PyValue bincount(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    ArrayExpr *bins = py_array_argument(call, "x");
    if (is_float(bins->dtype) || bins->shape.rank != 1)
        ir_refuse(ir,
                  "np.bincount needs a vector of integers, but is given %s. Use .ravel() and "
                  ".astype(int).",
                  py_describe(ir, py_array(ir, bins)));
    if (!py_is_given(py_argument(call, "minlength")))
        ir_refuse(ir, "Every shape must be known before the job runs, so np.bincount needs a "
                      "`minlength` above all the values.");
    size_t length = py_to_length(ir, py_argument(call, "minlength"), "`minlength`");
    if (bins->bounds.low < 0 || bins->bounds.high >= (double)length)
        ir_check(
            ir, ir_with_number(ir, FN_AT_LEAST, ir_cast(ir, bins, DTYPE_UINT64), (double)length),
            py_format(ir,
                      "A value for np.bincount is negative, or not below its `minlength` of %zu.",
                      length));
    return py_array(
        ir, count_or_weigh(call, bins->dtype == DTYPE_BOOL ? ir_cast(ir, bins, DTYPE_UINT8) : bins,
                           length));
}

// The edges of a histogram's bins. As in NumPy, a range of no width is widened by 0.5 each way.
static ArrayExpr *edges_of(const PyBuiltinCall *call, PyValue values, size_t bins) {
    ArrayProgram *ir = call->ir;
    PyValue range = py_argument(call, "range");
    range = py_is_given(range) ? py_items(ir, range) : range;
    if (range.count != 2)
        ir_refuse(ir, "np.histogram needs `range`, a pair such as (0, 1) or (x.min(), x.max()).");
    Dtype dtype = np_result_type(ir, (PyValue[]){values, range.items[0], range.items[1]}, 3);
    Dtype of_range =
        np_result_type(ir, (PyValue[]){py_float(0), range.items[0], range.items[1]}, 3);
    ArrayExpr *low = ir_broadcast(ir, py_to_array_of(ir, range.items[0], of_range), (Shape){0});
    ArrayExpr *high = ir_broadcast(ir, py_to_array_of(ir, range.items[1], of_range), (Shape){0});
    ArrayExpr *width = ir_binary(ir, FN_SUBTRACT, high, low);
    ArrayExpr *fits = ir_binary(ir, FN_BIT_AND, ir_with_number(ir, FN_AT_LEAST, width, 0),
                                ir_unary(ir, FN_IS_FINITE, width));
    ir_check(ir, ir_unary(ir, FN_NOT, fits),
             "The `range` of np.histogram must be finite, with its lower end first.");
    ArrayExpr *margin = ir_with_number(
        ir, FN_MULTIPLY, ir_cast(ir, ir_with_number(ir, FN_EQUAL, width, 0), of_range), 0.5);
    ArrayExpr *edges = np_linspace(ir, ir_binary(ir, FN_SUBTRACT, low, margin),
                                   ir_binary(ir, FN_ADD, high, margin), bins + 1, true);
    return ir_cast(ir, edges, is_float(dtype) ? dtype : DTYPE_FLOAT64);
}

// Each value's bin, or a number outside all bins. Division finds the bin to within rounding, and
// comparing with the edges then settles it. The last bin includes its upper edge.
static ArrayExpr *bins_of(ArrayProgram *ir, ArrayExpr *values, ArrayExpr *edges) {
    double bins = (double)count_values(edges) - 1;
    ArrayExpr *low = ir_take(ir, edges, 0, ir_real(ir, DTYPE_INT64, 0)),
              *high = ir_take(ir, edges, 0, ir_real(ir, DTYPE_INT64, bins));
    Dtype wide = promote_types(edges->dtype, bins < 0x1p20 ? DTYPE_FLOAT32 : DTYPE_FLOAT64);
    ArrayExpr *scale =
        ir_binary(ir, FN_DIVIDE, ir_real(ir, wide, bins),
                  ir_binary(ir, FN_SUBTRACT, ir_cast(ir, high, wide), ir_cast(ir, low, wide)));
    ArrayExpr *place = ir_binary(
        ir, FN_MULTIPLY,
        ir_binary(ir, FN_SUBTRACT, ir_cast(ir, values, wide), ir_cast(ir, low, wide)), scale);
    ArrayExpr *bin = ir_with_number(
        ir, FN_MINIMUM, ir_with_number(ir, FN_MAXIMUM, ir_cast(ir, place, DTYPE_INT64), 0),
        bins - 1);
    ArrayExpr *is_below = ir_binary(ir, FN_LESS, values, ir_take(ir, edges, 0, bin));
    ArrayExpr *is_above = ir_binary(ir, FN_AT_LEAST, values,
                                    ir_take(ir, edges, 0, ir_with_number(ir, FN_ADD, bin, 1)));
    bin = ir_binary(ir, FN_ADD, bin,
                    ir_binary(ir, FN_SUBTRACT, ir_cast(ir, is_above, DTYPE_INT64),
                              ir_cast(ir, is_below, DTYPE_INT64)));
    bin = ir_where(ir, ir_binary(ir, FN_AT_MOST, values, high),
                   ir_with_number(ir, FN_MINIMUM, bin, bins - 1), ir_whole(ir, DTYPE_INT64, -1));
    return bins < INT32_MAX ? ir_cast(ir, bin, DTYPE_INT32) : bin;
}

static PyValue histogram(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    PyValue values = py_array(ir, py_array_argument(call, "a")), given = py_argument(call, "bins");
    size_t bins = py_is_given(given) ? py_to_length(ir, given, "`bins`") : 10;
    if (!bins)
        ir_refuse(ir, "np.histogram needs at least one bin.");
    ArrayExpr *edges = edges_of(call, values, bins);
    PyValue counts = py_array(
        ir,
        count_or_weigh(call, bins_of(ir, ir_cast(ir, values.array, edges->dtype), edges), bins));
    if (py_is_given(py_argument(call, "weights")))
        counts.array = ir_cast(ir, counts.array, py_array_argument(call, "weights")->dtype);
    if (py_flag_argument(call, "density", false)) {
        ArrayExpr *widths = ir_binary(ir, FN_SUBTRACT, ir_slice(ir, edges, 0, 1, bins, 1),
                                      ir_slice(ir, edges, 0, 0, bins, 1));
        ArrayExpr *wide = ir_cast(ir, counts.array, DTYPE_FLOAT64);
        counts.array = ir_binary(ir, FN_DIVIDE,
                                 ir_binary(ir, FN_DIVIDE, wide, ir_cast(ir, widths, DTYPE_FLOAT64)),
                                 ir_reduce(ir, REDUCE_SUM, wide, 1));
    }
    return py_container(ir, PY_TUPLE, (PyValue[]){counts, py_array(ir, edges)}, 2);
}

const PyBuiltin counting_functions[] = {
    {"bincount", "x weights? minlength?", bincount},
    {"histogram", "a bins? range? density? weights?", histogram},
    {0},
};
