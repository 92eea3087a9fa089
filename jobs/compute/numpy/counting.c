// np.bincount and np.histogram.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

static void add_count(ArrayIrBuilder *ir, const ArrayExpr *expr, const Tensor *operands,
                      Tensor target) {
    count_add_node(ir->graph, *(const BinStatistic *)expr->attributes, operands[0],
                   expr->operand_count > 1 ? operands[1] : (Tensor){0}, target);
}

ArrayExpr *np_count_bins(ArrayIrBuilder *ir, BinStatistic statistic, ArrayExpr *bins,
                         ArrayExpr *weights, size_t length) {
    static const ArrayOpLoweringCallbacks count_op = {add_count};
    Dtype dtype = weights ? DTYPE_FLOAT64 : DTYPE_INT64;
    Shape shape = {1, {length}};
    if (!count_values(bins))
        return ir_zeros(ir, dtype, shape);
    ArrayExpr *operands[] = {bins, weights};
    int count = weights ? 2 : 1;
    ArrayIrOpCallArguments op = {&count_op, dtype,      shape,           operands,
                                 count,     &statistic, sizeof statistic};
    return ir_op(ir, op);
}

// Counts the items in each bin, or sums the argument `weights`.
static ArrayExpr *count_or_weigh(const PyBuiltinCall *call, ArrayExpr *bins, size_t length) {
    ArrayIrBuilder *ir = call->ir;
    if (!py_has_argument(call, "weights"))
        return np_count_bins(ir, BIN_COUNT, ir_ravel(ir, bins), NULL, length);
    ArrayExpr *weights = py_to_array_of(ir, py_argument(call, "weights"), DTYPE_FLOAT64);
    if (!same_shape(&weights->shape, &bins->shape))
        ir_refuse(ir, "The weights have shape %s, but need the values' shape, %s.",
                  shape_text(&weights->shape).text, shape_text(&bins->shape).text);
    return np_count_bins(ir, BIN_SUM_OF_WEIGHTS, ir_ravel(ir, bins), ir_ravel(ir, weights), length);
}

static PyValue bincount(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *bins = py_array_argument(call, "x");
    if (is_float(bins->dtype) || bins->shape.rank != 1)
        ir_refuse(ir,
                  "np.bincount needs a vector of integers, but is given %s. Use .ravel() and "
                  ".astype(int).",
                  py_describe(ir, py_array(ir, bins)));
    if (!py_has_argument(call, "minlength"))
        ir_refuse(ir, "Every shape must be known before the job runs, so np.bincount needs a "
                      "`minlength` above all the values, such as 256 for uint8.");
    size_t length = py_length_argument(call, "minlength", 0);
    if (!count_values(bins)) // NumPy then gives integers, even with weights
        return py_array(ir, ir_zeros(ir, DTYPE_INT64, (Shape){1, {length}}));
    if (bins->bounds.low < 0 || bins->bounds.high >= (double)length) {
        ArrayExpr *fits =
            ir_with_number(ir, FN_LESS, ir_cast(ir, bins, DTYPE_UINT64), (double)length);
        py_require(
            ir, fits,
            py_format(ir,
                      "A value for np.bincount is negative, or not below its `minlength` of %zu.",
                      length));
    }
    bins = bins->dtype == DTYPE_BOOL ? ir_cast(ir, bins, DTYPE_UINT8) : bins;
    return py_array(ir, count_or_weigh(call, bins, length));
}

// The edges of bins of equal width. As in NumPy, a range of no width is widened by 0.5 each way.
static ArrayExpr *even_edges(const PyBuiltinCall *call, ArrayExpr *values) {
    ArrayIrBuilder *ir = call->ir;
    size_t bins = py_length_argument(call, "bins", 10);
    if (!bins)
        ir_refuse(ir, "np.histogram needs at least one bin.");
    PyValue range = py_argument(call, "range");
    range = py_is_given(range) ? py_items(ir, range) : range;
    if (range.count != 2)
        ir_refuse(ir, "np.histogram needs `range`, a pair such as (0, 1) or (x.min(), x.max()).");
    PyValue first = range.items[0], last = range.items[1];
    Dtype dtype = np_result_type(ir, (PyValue[]){py_array(ir, values), first, last}, 3);
    Dtype of_range = np_result_type(ir, (PyValue[]){py_float(0), first, last}, 3);
    ArrayExpr *low = ir_broadcast(ir, py_to_array_of(ir, first, of_range), (Shape){0});
    ArrayExpr *high = ir_broadcast(ir, py_to_array_of(ir, last, of_range), (Shape){0});
    ArrayExpr *width = ir_binary(ir, FN_SUBTRACT, high, low);
    ArrayExpr *is_ordered = ir_with_number(ir, FN_AT_LEAST, width, 0);
    py_require(ir, ir_binary(ir, FN_BIT_AND, is_ordered, ir_unary(ir, FN_IS_FINITE, width)),
               "The `range` of np.histogram must be finite, with its lower end first.");
    ArrayExpr *is_point = ir_cast(ir, ir_with_number(ir, FN_EQUAL, width, 0), of_range);
    ArrayExpr *margin = ir_with_number(ir, FN_MULTIPLY, is_point, 0.5);
    low = ir_binary(ir, FN_SUBTRACT, low, margin);
    high = ir_binary(ir, FN_ADD, high, margin);
    ArrayExpr *edges = np_linspace(ir, low, high, bins + 1, true);
    return ir_cast(ir, edges, is_float(dtype) ? dtype : DTYPE_FLOAT64);
}

// Applies a function to the upper and the lower edge of each bin.
static ArrayExpr *across_bins(ArrayIrBuilder *ir, MathFunction function, ArrayExpr *edges) {
    size_t bins = count_values(edges) - 1;
    ArrayExpr *upper = ir_slice(ir, edges, 0, 1, bins, 1);
    return ir_binary(ir, function, upper, ir_slice(ir, edges, 0, 0, bins, 1));
}

static ArrayExpr *given_edges(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *edges = py_array_argument(call, "bins");
    if (edges->shape.rank != 1 || count_values(edges) < 2 || edges->dtype == DTYPE_BOOL)
        ir_refuse(ir, "`bins` must be a count, or a list of at least two edges, but is %s.",
                  py_describe(ir, py_array(ir, edges)));
    py_require(ir, across_bins(ir, FN_AT_LEAST, edges), "The edges in `bins` must not decrease.");
    return edges;
}

static ArrayExpr *edge_at(ArrayIrBuilder *ir, ArrayExpr *edges, size_t position) {
    return ir_take(ir, edges, 0, ir_whole(ir, DTYPE_INT64, position));
}

// Each value's bin among bins of equal width, or -1 below them. Division finds the bin to within
// rounding, and comparing with the edges then settles it.
static ArrayExpr *find_even_bins(ArrayIrBuilder *ir, ArrayExpr *values, ArrayExpr *edges) {
    size_t bins = count_values(edges) - 1;
    Dtype wide = promote_types(edges->dtype, bins < MIB ? DTYPE_FLOAT32 : DTYPE_FLOAT64);
    ArrayExpr *low = ir_cast(ir, edge_at(ir, edges, 0), wide);
    ArrayExpr *span = ir_binary(ir, FN_SUBTRACT, ir_cast(ir, edge_at(ir, edges, bins), wide), low);
    ArrayExpr *scale = ir_binary(ir, FN_DIVIDE, ir_whole(ir, wide, bins), span);
    ArrayExpr *offset = ir_binary(ir, FN_SUBTRACT, ir_cast(ir, values, wide), low);
    ArrayExpr *place = ir_clamp(ir, ir_binary(ir, FN_MULTIPLY, offset, scale), 0, (double)bins);
    ArrayExpr *bin = ir_clamp(ir, ir_cast(ir, place, DTYPE_INT64), 0, (double)bins - 1);
    ArrayExpr *next = ir_with_number(ir, FN_ADD, bin, 1);
    ArrayExpr *is_below = ir_binary(ir, FN_LESS, values, ir_take(ir, edges, 0, bin));
    ArrayExpr *is_above = ir_binary(ir, FN_AT_LEAST, values, ir_take(ir, edges, 0, next));
    bin = ir_binary(ir, FN_SUBTRACT, bin, ir_cast(ir, is_below, DTYPE_INT64));
    return ir_where(ir, is_above, ir_with_number(ir, FN_MINIMUM, next, (double)bins - 1), bin);
}

// Each value's bin among bins of any widths, or -1 below them, by binary search.
static ArrayExpr *search_bins(ArrayIrBuilder *ir, ArrayExpr *values, ArrayExpr *edges) {
    size_t bins = count_values(edges) - 1;
    ArrayExpr *bin = ir_whole(ir, DTYPE_INT64, -1);
    for (size_t step = floor_power_of_two(bins); step; step /= 2) {
        ArrayExpr *later = ir_with_number(ir, FN_ADD, bin, (double)step);
        later = ir_with_number(ir, FN_MINIMUM, later, (double)bins - 1);
        ArrayExpr *is_reached = ir_binary(ir, FN_AT_LEAST, values, ir_take(ir, edges, 0, later));
        bin = ir_where(ir, is_reached, later, bin);
    }
    return bin;
}

// Each value's bin, or -1 if it is in none. The last bin includes its upper edge.
static ArrayExpr *bins_of(ArrayIrBuilder *ir, ArrayExpr *values, ArrayExpr *edges, bool are_even) {
    size_t bins = count_values(edges) - 1;
    Dtype dtype = are_even ? edges->dtype : promote_types(values->dtype, edges->dtype);
    values = ir_cast(ir, values, dtype);
    edges = ir_cast(ir, edges, dtype);
    ArrayExpr *bin = (are_even ? find_even_bins : search_bins)(ir, values, edges);
    ArrayExpr *is_in_reach = ir_binary(ir, FN_AT_MOST, values, edge_at(ir, edges, bins));
    bin = ir_where(ir, is_in_reach, bin, ir_whole(ir, DTYPE_INT64, -1));
    return bins < INT32_MAX ? ir_cast(ir, bin, DTYPE_INT32) : bin;
}

static ArrayExpr *density_of(ArrayIrBuilder *ir, ArrayExpr *counts, ArrayExpr *edges) {
    ArrayExpr *widths = ir_cast(ir, across_bins(ir, FN_SUBTRACT, edges), DTYPE_FLOAT64);
    ArrayExpr *wide = ir_cast(ir, counts, DTYPE_FLOAT64);
    ArrayExpr *total = ir_reduce(ir, REDUCE_SUM, wide, 1);
    if (is_float(counts->dtype)) // NumPy sums weights in their own type
        total = ir_cast(ir, ir_cast(ir, total, counts->dtype), DTYPE_FLOAT64);
    return ir_binary(ir, FN_DIVIDE, ir_binary(ir, FN_DIVIDE, wide, widths), total);
}

static PyValue histogram(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *values = py_array_argument(call, "a");
    bool are_even = !py_is_sequence(py_argument(call, "bins"));
    ArrayExpr *edges = are_even ? even_edges(call, values) : given_edges(call);
    ArrayExpr *bins = bins_of(ir, values, edges, are_even);
    ArrayExpr *counts = count_or_weigh(call, bins, count_values(edges) - 1);
    if (py_has_argument(call, "weights")) {
        Dtype dtype = py_array_argument(call, "weights")->dtype;
        if (!is_float(dtype)) // sums of integers wrap, unlike floats that are converted
            counts = ir_cast(ir, counts, DTYPE_INT64);
        counts = ir_cast(ir, counts, dtype);
    }
    if (py_flag_argument(call, "density", false))
        counts = density_of(ir, counts, edges);
    PyValue pair[] = {py_array(ir, counts), py_array(ir, edges)};
    if (!are_even) // NumPy gives back the very array of edges
        pair[1] = py_view(ir, py_argument(call, "bins"), edges);
    return py_container(ir, PY_TUPLE, pair, 2);
}

const PyBuiltinFunctionEntry counting_functions[] = {
    {"bincount", "x weights? minlength?", bincount},
    {"histogram", "a bins? range? density? weights?", histogram},
    {0},
};
