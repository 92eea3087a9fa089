// NumPy's sums, means, spreads, extremes and norms along axes.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"
#include "kernels/scan/node.h"

enum { KEEPS_NAN, SKIPS_NAN }; // the variants of sum and mean

static NumpyReductionArguments along_axes(ArrayIrBuilder *ir, ArrayExpr *array, PyValue axes) {
    NumpyReductionArguments operand = {array, py_to_axes(ir, axes, array->shape.rank), 1};
    for (int axis = 0; axis < array->shape.rank; axis++)
        operand.count *= operand.axes >> axis & 1 ? array->shape.axes[axis] : 1;
    return operand;
}

NumpyReductionArguments np_reduction_operand(const PyBuiltinCall *call, const char *array_name) {
    return along_axes(call->ir, py_array_argument(call, array_name), py_argument(call, "axis"));
}

// The operand of a reduction that NumPy computes with a ufunc, which is strict about `axis`.
static NumpyReductionArguments strict_operand(const PyBuiltinCall *call) {
    PyValue axes = py_argument(call, "axis");
    if (axes.kind == PY_BOOL || (py_is_sequence(axes) && axes.kind != PY_TUPLE))
        ir_refuse(call->ir, "`axis` must be an int, or a tuple such as (0, 1), but is %s.",
                  py_describe(call->ir, axes));
    return np_reduction_operand(call, "a");
}

// The same, but an array with no axes counts as having the axis 0 or -1, as it does for np.sum.
static NumpyReductionArguments lenient_operand(const PyBuiltinCall *call) {
    ArrayExpr *array = py_array_argument(call, "a");
    PyValue axis = py_argument(call, "axis");
    if (!array->shape.rank && axis.kind == PY_INT && (axis.whole == 0 || axis.whole == -1))
        return (NumpyReductionArguments){array, 0, 1};
    return strict_operand(call);
}

ArrayExpr *np_restore_axes(ArrayIrBuilder *ir, ArrayExpr *result, unsigned axes, int leading) {
    for (int axis = 0; axis < MAX_RANK; axis++)
        result = axes >> axis & 1 ? ir_insert_axis(ir, result, leading + axis) : result;
    return result;
}

PyValue np_reduction_result(const PyBuiltinCall *call, ArrayExpr *result, unsigned axes,
                            int leading) {
    if (py_flag_argument(call, "keepdims", false))
        result = np_restore_axes(call->ir, result, axes, leading);
    return py_array(call->ir, result);
}

static PyValue finish(const PyBuiltinCall *call, ArrayExpr *result, unsigned axes) {
    return np_reduction_result(call, result, axes, 0);
}

static Dtype type_of_sum(const PyBuiltinCall *call, Dtype own) {
    Dtype widened = is_float(own) ? own : dtype_kind(own) == 'u' ? DTYPE_UINT64 : DTYPE_INT64;
    return py_dtype_argument(call, widened);
}

static Dtype type_of_mean(const PyBuiltinCall *call, Dtype own) {
    Dtype dtype = py_dtype_argument(call, is_float(own) ? own : DTYPE_FLOAT64);
    if (!is_float(dtype))
        ir_refuse(call->ir, "`%s` computes only in a float type. Convert its result with .astype.",
                  call->builtin->name);
    return dtype;
}

// Converts to `dtype`, and then to float32 if that is a 16-bit float, which is too coarse for sums.
static ArrayExpr *to_terms(ArrayIrBuilder *ir, ArrayExpr *array, Dtype dtype) {
    return ir_cast(ir, ir_cast(ir, array, dtype),
                   is_float(dtype) ? promote_types(dtype, DTYPE_FLOAT32) : dtype);
}

// Which values take part, by the argument `where` and by `skips_nan`; NULL if all do.
static ArrayExpr *included_values(const PyBuiltinCall *call, ArrayExpr *array, bool skips_nan) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *included = NULL;
    if (py_has_argument(call, "where")) {
        included = ir_broadcast(ir, py_array_argument(call, "where"), array->shape);
        if (included->dtype != DTYPE_BOOL)
            ir_refuse(ir, "`where` must hold bools, but holds %s. Compare it, as in w > 0.",
                      dtype_names[included->dtype]);
    }
    if (!skips_nan || !is_float(array->dtype))
        return included;
    ArrayExpr *is_number = ir_binary(ir, FN_EQUAL, array, array);
    return included ? ir_binary(ir, FN_BIT_AND, included, is_number) : is_number;
}

// Reduces with `neutral` in the place of each value that is not included.
static ArrayExpr *reduce_included(ArrayIrBuilder *ir, ReductionKind reduction,
                                  NumpyReductionArguments a, ArrayExpr *included,
                                  ArrayExpr *neutral) {
    ArrayExpr *values = included ? ir_where(ir, included, a.array, neutral) : a.array;
    return ir_reduce(ir, reduction, values, a.axes);
}

static ArrayExpr *sum_included(ArrayIrBuilder *ir, NumpyReductionArguments a, ArrayExpr *included) {
    return reduce_included(ir, REDUCE_SUM, a, included, ir_whole(ir, a.array->dtype, 0));
}

static ArrayExpr *count_true(ArrayIrBuilder *ir, ArrayExpr *array, unsigned axes) {
    ArrayExpr *ones = ir_cast(ir, ir_cast(ir, array, DTYPE_BOOL), DTYPE_INT64);
    return ir_reduce(ir, REDUCE_SUM, ones, axes);
}

// How many values each result is made from, in the operand's type.
static ArrayExpr *count_included(ArrayIrBuilder *ir, NumpyReductionArguments a,
                                 ArrayExpr *included) {
    Dtype dtype = a.array->dtype;
    return included ? ir_cast(ir, count_true(ir, included, a.axes), dtype)
                    : ir_whole(ir, dtype, a.count);
}

// The argument `initial` as a number of the given type, or NULL.
static ArrayExpr *initial_value(const PyBuiltinCall *call, Dtype dtype) {
    if (!py_has_argument(call, "initial"))
        return NULL;
    ArrayExpr *initial = py_to_array_of(call->ir, py_argument(call, "initial"), dtype);
    return ir_broadcast(call->ir, initial, (Shape){0});
}

// `function` is FN_ADD or FN_MULTIPLY.
static PyValue accumulate(const PyBuiltinCall *call, MathFunction function) {
    ArrayIrBuilder *ir = call->ir;
    NumpyReductionArguments a = lenient_operand(call);
    Dtype dtype = type_of_sum(call, a.array->dtype);
    ReductionKind reduction = function == FN_ADD ? REDUCE_SUM : REDUCE_PRODUCT;
    if (dtype == DTYPE_BOOL)
        reduction = function == FN_ADD ? REDUCE_MAX : REDUCE_MIN;
    ArrayExpr *included = included_values(call, a.array, call->builtin->variant == SKIPS_NAN);
    a.array = to_terms(ir, a.array, dtype);
    ArrayExpr *neutral = ir_whole(ir, a.array->dtype, function == FN_MULTIPLY);
    ArrayExpr *total = ir_cast(ir, reduce_included(ir, reduction, a, included, neutral), dtype);
    ArrayExpr *initial = initial_value(call, dtype);
    if (initial)
        total = np_binary(ir, function, py_array(ir, initial), py_array(ir, total)).array;
    return finish(call, total, a.axes);
}

static PyValue sum(const PyBuiltinCall *call) {
    return accumulate(call, FN_ADD);
}

static PyValue product(const PyBuiltinCall *call) {
    return accumulate(call, FN_MULTIPLY);
}

static PyValue count_nonzero(const PyBuiltinCall *call) {
    NumpyReductionArguments a = lenient_operand(call);
    return finish(call, count_true(call->ir, a.array, a.axes), a.axes);
}

static PyValue mean(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    bool skips_nan = call->builtin->variant == SKIPS_NAN;
    bool sums_floats = skips_nan && is_float(py_array_argument(call, "a")->dtype);
    NumpyReductionArguments a = sums_floats ? lenient_operand(call) : strict_operand(call);
    Dtype dtype = type_of_mean(call, a.array->dtype);
    ArrayExpr *included = included_values(call, a.array, skips_nan);
    a.array = to_terms(ir, a.array, dtype);
    ArrayExpr *total = sum_included(ir, a, included);
    ArrayExpr *result = ir_binary(ir, FN_DIVIDE, total, count_included(ir, a, included));
    return finish(call, ir_cast(ir, result, dtype), a.axes);
}

// The variant is FN_SQRT for the standard deviation, and FN_FLOAT for the variance.
static PyValue spread(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    NumpyReductionArguments a = strict_operand(call);
    Dtype dtype = type_of_mean(call, a.array->dtype);
    ArrayExpr *included = included_values(call, a.array, false);
    a.array = to_terms(ir, a.array, dtype);
    ArrayExpr *count = count_included(ir, a, included);
    ArrayExpr *centre = ir_binary(ir, FN_DIVIDE, sum_included(ir, a, included), count);
    ArrayExpr *deviations =
        ir_binary(ir, FN_SUBTRACT, a.array, np_restore_axes(ir, centre, a.axes, 0));
    a.array = ir_binary(ir, FN_MULTIPLY, deviations, deviations);
    double correction = py_real_argument(call, "correction", py_real_argument(call, "ddof", 0));
    ArrayExpr *freedom =
        ir_with_number(ir, FN_MAXIMUM, ir_with_number(ir, FN_SUBTRACT, count, correction), 0);
    ArrayExpr *result = ir_binary(ir, FN_DIVIDE, sum_included(ir, a, included), freedom);
    if (call->builtin->variant == FN_SQRT)
        result = ir_unary(ir, FN_SQRT, result);
    return finish(call, ir_cast(ir, result, dtype), a.axes);
}

static ArrayExpr *reduce_nonempty(const PyBuiltinCall *call, ReductionKind reduction,
                                  NumpyReductionArguments a) {
    if (!a.count)
        ir_refuse(call->ir,
                  "`%s` needs at least one value along its axes, but the array has shape %s.",
                  call->builtin->name, shape_text(&a.array->shape).text);
    return ir_reduce(call->ir, reduction, a.array, a.axes);
}

static PyValue extreme(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ReductionKind reduction = (ReductionKind)call->builtin->variant;
    NumpyReductionArguments a = lenient_operand(call);
    ArrayExpr *included = included_values(call, a.array, false);
    ArrayExpr *initial = initial_value(call, a.array->dtype);
    if (included && !initial)
        ir_refuse(ir, "With `where`, `%s` needs `initial`, such as 0 or np.inf.",
                  call->builtin->name);
    if (!initial)
        return finish(call, reduce_nonempty(call, reduction, a), a.axes);
    ArrayExpr *result = reduce_included(ir, reduction, a, included, initial);
    result = a.count
                 ? ir_binary(ir, reduction == REDUCE_MIN ? FN_MINIMUM : FN_MAXIMUM, initial, result)
                 : ir_broadcast(ir, initial, result->shape);
    return finish(call, result, a.axes);
}

// Where all the values are NaN, so is the result.
static PyValue extreme_of_numbers(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ReductionKind reduction = (ReductionKind)call->builtin->variant;
    NumpyReductionArguments a = lenient_operand(call);
    ArrayExpr *is_number = included_values(call, a.array, true);
    if (!is_number)
        return extreme(call);
    Dtype dtype = a.array->dtype;
    ArrayExpr *neutral = ir_real(ir, dtype, reduction == REDUCE_MIN ? INFINITY : -INFINITY);
    a.array = ir_where(ir, is_number, a.array, neutral);
    ArrayExpr *result = reduce_nonempty(call, reduction, a);
    ArrayExpr *has_number = ir_reduce(ir, REDUCE_MAX, is_number, a.axes);
    return finish(call, ir_where(ir, has_number, result, ir_real(ir, dtype, NAN)), a.axes);
}

static PyValue peak_to_peak(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    NumpyReductionArguments a = lenient_operand(call);
    PyValue greatest = py_array(ir, reduce_nonempty(call, REDUCE_MAX, a));
    PyValue least = py_array(ir, reduce_nonempty(call, REDUCE_MIN, a));
    return finish(call, np_binary(ir, FN_SUBTRACT, greatest, least).array, a.axes);
}

static PyValue position_of_extreme(const PyBuiltinCall *call) {
    if (py_is_sequence(py_argument(call, "axis")))
        ir_refuse(call->ir, "`%s` takes one axis, or None. Merge the axes with reshape first.",
                  call->builtin->name);
    NumpyReductionArguments a = lenient_operand(call);
    return finish(call, reduce_nonempty(call, (ReductionKind)call->builtin->variant, a), a.axes);
}

static PyValue any_or_all(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ReductionKind reduction = (ReductionKind)call->builtin->variant;
    NumpyReductionArguments a = lenient_operand(call);
    a.array = ir_cast(ir, a.array, DTYPE_BOOL);
    ArrayExpr *included = included_values(call, a.array, false);
    ArrayExpr *neutral = ir_whole(ir, DTYPE_BOOL, reduction == REDUCE_MIN);
    return finish(call, reduce_included(ir, reduction, a, included, neutral), a.axes);
}

// `sizes` holds the magnitudes of the values. The largest of no magnitudes is 0.
static ArrayExpr *vector_norm(const PyBuiltinCall *call, NumpyReductionArguments sizes,
                              double order) {
    ArrayIrBuilder *ir = call->ir;
    if (order == -INFINITY)
        return reduce_nonempty(call, REDUCE_MIN, sizes);
    if (order == INFINITY || order == 1)
        return ir_reduce(ir, order == 1 ? REDUCE_SUM : REDUCE_MAX, sizes.array, sizes.axes);
    if (order == 0)
        return count_true(ir, sizes.array, sizes.axes);
    PyValue powers = np_binary(ir, FN_POWER, py_array(ir, sizes.array), py_float(order));
    PyValue total = py_array(ir, ir_reduce(ir, REDUCE_SUM, powers.array, sizes.axes));
    return np_binary(ir, FN_POWER, total, py_float(1 / order)).array;
}

// The greatest or least sum of magnitudes down a column, for the orders 1 and -1, or along a row.
static ArrayExpr *matrix_norm(const PyBuiltinCall *call, NumpyReductionArguments sizes) {
    ArrayIrBuilder *ir = call->ir;
    PyValue given = py_argument(call, "ord"), axes = py_argument(call, "axis");
    if (given.kind == PY_STRING && text_is(given.text, "fro"))
        return vector_norm(call, sizes, 2);
    double order = given.kind == PY_STRING ? 0 : py_to_real(ir, given, "`ord`");
    if (fabs(order) != 1 && !isinf(order))
        ir_refuse(ir, "The `ord` of a matrix may be \"fro\", 1, -1, np.inf or -np.inf. For the "
                      "norms of its rows or columns, give one `axis`.");
    int pair[] = {0, 1};
    for (int i = 0; py_is_given(axes) && i < 2; i++)
        pair[i] = py_to_axis(ir, py_items(ir, axes).items[i], sizes.array->shape.rank);
    int summed = pair[isinf(order) ? 1 : 0], other = pair[isinf(order) ? 0 : 1];
    ArrayExpr *sums = ir_reduce(ir, REDUCE_SUM, sizes.array, 1U << summed);
    NumpyReductionArguments lines = along_axes(ir, sums, py_int(other - (other > summed)));
    return vector_norm(call, lines, copysign(INFINITY, order));
}

static PyValue norm(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    NumpyReductionArguments x = np_reduction_operand(call, "x");
    Dtype dtype = type_of_mean(call, x.array->dtype);
    x.array = ir_unary(ir, FN_ABS, to_terms(ir, x.array, dtype));
    int axis_count = __builtin_popcount(x.axes);
    bool has_order = py_has_argument(call, "ord");
    if ((has_order || py_has_argument(call, "axis")) && axis_count != 1 && axis_count != 2)
        ir_refuse(ir,
                  "A norm is taken along one axis or two, but the array has shape %s. Give `axis`, "
                  "or use .ravel().",
                  shape_text(&x.array->shape).text);
    ArrayExpr *result = has_order && axis_count == 2
                            ? matrix_norm(call, x)
                            : vector_norm(call, x, py_real_argument(call, "ord", 2));
    return finish(call, ir_cast(ir, result, dtype), x.axes);
}

ArrayExpr *np_array_and_axis(const PyBuiltinCall *call, PyValue default_axis, int *axis) {
    ArrayExpr *array = py_array_argument(call, "a");
    PyValue given = py_argument(call, "axis");
    given = given.kind == PY_UNBOUND ? default_axis : given;
    if (given.kind == PY_NONE || !array->shape.rank)
        array = ir_ravel(call->ir, array);
    *axis = given.kind == PY_NONE ? 0 : py_to_axis(call->ir, given, array->shape.rank);
    return array;
}

static void add_scan(ArrayIrBuilder *ir, const ArrayExpr *expr, const Tensor *operands,
                     Tensor target) {
    scan_add_node(ir->graph, operands[0], *(const int *)expr->attributes, target);
}

static PyValue cumulative_sum(const PyBuiltinCall *call) {
    static const ArrayOpLoweringCallbacks scan_op = {add_scan};
    ArrayIrBuilder *ir = call->ir;
    int axis;
    ArrayExpr *array = np_array_and_axis(call, py_none(), &axis);
    Dtype dtype = type_of_sum(call, array->dtype);
    ArrayExpr *terms = to_terms(ir, array, dtype);
    terms = is_float(dtype) || dtype == DTYPE_UINT64 ? terms : ir_cast(ir, terms, DTYPE_INT64);
    ArrayIrOpCallArguments op = {&scan_op, terms->dtype, terms->shape, &terms,
                                 1,        &axis,        sizeof axis};
    return py_array(ir, ir_cast(ir, ir_op(ir, op), dtype));
}

#define SUMMING "a axis? dtype? -out keepdims? initial? where?"
#define AVERAGING "a axis? dtype? -out keepdims? * where?"
#define SPREADING "a axis? dtype? -out ddof? keepdims? * where?"
#define CHOOSING "a axis? -out keepdims? initial? where?"
#define LOCATING "a axis? -out * keepdims?"
#define TESTING "a axis? -out keepdims? * where?"

const PyBuiltinFunctionEntry reduction_functions[] = {
    {"sum", SUMMING, sum, KEEPS_NAN, true},
    {"nansum", SUMMING, sum, SKIPS_NAN},
    {"prod", SUMMING, product, KEEPS_NAN, true},
    {"mean", AVERAGING, mean, KEEPS_NAN, true},
    {"nanmean", AVERAGING, mean, SKIPS_NAN},
    {"var", SPREADING " correction?", spread, FN_FLOAT},
    {"var", SPREADING, spread, FN_FLOAT, true},
    {"std", SPREADING " correction?", spread, FN_SQRT},
    {"std", SPREADING, spread, FN_SQRT, true},
    {"min", CHOOSING, extreme, REDUCE_MIN, true},
    {"max", CHOOSING, extreme, REDUCE_MAX, true},
    {"nanmin", "a axis? -out keepdims?", extreme_of_numbers, REDUCE_MIN},
    {"nanmax", "a axis? -out keepdims?", extreme_of_numbers, REDUCE_MAX},
    {"ptp", "a axis? -out keepdims?", peak_to_peak},
    {"argmin", LOCATING, position_of_extreme, REDUCE_ARGMIN, true},
    {"argmax", LOCATING, position_of_extreme, REDUCE_ARGMAX, true},
    {"any", TESTING, any_or_all, REDUCE_MAX, true},
    {"all", TESTING, any_or_all, REDUCE_MIN, true},
    {"count_nonzero", "a axis? * keepdims?", count_nonzero},
    {"cumsum", "a axis? dtype? -out", cumulative_sum, .is_method = true},
    {0},
};

const PyBuiltinFunctionEntry linalg_functions[] = {{"norm", "x ord? axis? keepdims?", norm}, {0}};
