// NumPy's sums, means, spreads, extremes and norms along axes.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"
#include "kernels/scan/node.h"

enum { KEEPS_NAN, SKIPS_NAN }; // the variants of sum and mean

ReductionOperand np_reduction_operand(const PyBuiltinCall *call, const char *array_name) {
    ReductionOperand operand = {py_array_argument(call, array_name), .count = 1};
    operand.axes = py_to_axes(call->ir, py_argument(call, "axis"), operand.array->shape.rank);
    for (int axis = 0; axis < operand.array->shape.rank; axis++)
        operand.count *= operand.axes >> axis & 1 ? operand.array->shape.axes[axis] : 1;
    return operand;
}

ArrayExpr *np_restore_axes(ArrayProgram *ir, ArrayExpr *result, unsigned axes, int leading) {
    for (int axis = 0; axis < MAX_RANK; axis++)
        result = axes >> axis & 1 ? ir_insert_axis(ir, result, leading + axis) : result;
    return result;
}

static PyValue finish(const PyBuiltinCall *call, ArrayExpr *result, unsigned axes) {
    return py_array(
        call->ir,
        np_restore_axes(call->ir, result, py_flag_argument(call, "keepdims", false) ? axes : 0, 0));
}

static Dtype type_of_sum(const PyBuiltinCall *call, Dtype own) {
    Dtype widened = is_float(own) ? own : dtype_kind(own) == 'u' ? DTYPE_UINT64 : DTYPE_INT64;
    return py_to_dtype(call->ir, py_argument(call, "dtype"), widened);
}

static Dtype type_of_mean(const PyBuiltinCall *call, Dtype own) {
    Dtype dtype =
        py_to_dtype(call->ir, py_argument(call, "dtype"), is_float(own) ? own : DTYPE_FLOAT64);
    if (!is_float(dtype))
        ir_refuse(call->ir, "`%s` computes only in a float type. Convert its result with .astype.",
                  call->builtin->name);
    return dtype;
}

// Converts to `dtype`, and then to float32 if that is a 16-bit float, which is too coarse for sums.
static ArrayExpr *to_terms(ArrayProgram *ir, ArrayExpr *array, Dtype dtype) {
    return ir_cast(ir, ir_cast(ir, array, dtype),
                   is_float(dtype) ? promote_types(dtype, DTYPE_FLOAT32) : dtype);
}

static ArrayExpr *without_nan(const PyBuiltinCall *call, ArrayExpr *array) {
    ArrayProgram *ir = call->ir;
    bool skips = call->builtin->variant == SKIPS_NAN && is_float(array->dtype);
    return skips ? ir_where(ir, np_is_nan(ir, array), ir_whole(ir, array->dtype, 0), array) : array;
}

static PyValue accumulate(const PyBuiltinCall *call, ReductionKind reduction) {
    ArrayProgram *ir = call->ir;
    ReductionOperand a = np_reduction_operand(call, "a");
    Dtype dtype = type_of_sum(call, a.array->dtype);
    if (dtype == DTYPE_BOOL)
        reduction = reduction == REDUCE_SUM ? REDUCE_MAX : REDUCE_MIN;
    ArrayExpr *terms = to_terms(ir, without_nan(call, a.array), dtype);
    return finish(call, ir_cast(ir, ir_reduce(ir, reduction, terms, a.axes), dtype), a.axes);
}

static PyValue sum(const PyBuiltinCall *call) {
    return accumulate(call, REDUCE_SUM);
}

static PyValue product(const PyBuiltinCall *call) {
    return accumulate(call, REDUCE_PRODUCT);
}

static ArrayExpr *count_true(ArrayProgram *ir, ArrayExpr *array, unsigned axes) {
    return ir_reduce(ir, REDUCE_SUM, ir_cast(ir, ir_cast(ir, array, DTYPE_BOOL), DTYPE_INT64),
                     axes);
}

static PyValue count_nonzero(const PyBuiltinCall *call) {
    ReductionOperand a = np_reduction_operand(call, "a");
    return finish(call, count_true(call->ir, a.array, a.axes), a.axes);
}

static ArrayExpr *sum_over(ArrayProgram *ir, ArrayExpr *terms, unsigned axes, double divisor) {
    return ir_with_number(ir, FN_DIVIDE, ir_reduce(ir, REDUCE_SUM, terms, axes), divisor);
}

static PyValue mean(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    ReductionOperand a = np_reduction_operand(call, "a");
    Dtype dtype = type_of_mean(call, a.array->dtype);
    ArrayExpr *terms = to_terms(ir, without_nan(call, a.array), dtype);
    ArrayExpr *count =
        call->builtin->variant == SKIPS_NAN
            ? ir_cast(ir, count_true(ir, ir_binary(ir, FN_EQUAL, a.array, a.array), a.axes),
                      terms->dtype)
            : ir_whole(ir, terms->dtype, a.count);
    return finish(call,
                  ir_cast(ir,
                          ir_binary(ir, FN_DIVIDE, ir_reduce(ir, REDUCE_SUM, terms, a.axes), count),
                          dtype),
                  a.axes);
}

// The variant is FN_SQRT for the standard deviation, and FN_FLOAT for the variance.
static PyValue spread(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    ReductionOperand a = np_reduction_operand(call, "a");
    Dtype dtype = type_of_mean(call, a.array->dtype);
    ArrayExpr *terms = to_terms(ir, a.array, dtype);
    ArrayExpr *centre =
        np_restore_axes(ir, sum_over(ir, terms, a.axes, (double)a.count), a.axes, 0);
    ArrayExpr *deviations = ir_binary(ir, FN_SUBTRACT, terms, centre);
    double freedom = fmax((double)a.count - py_real_argument(call, "ddof", 0), 0);
    ArrayExpr *variance =
        sum_over(ir, ir_binary(ir, FN_MULTIPLY, deviations, deviations), a.axes, freedom);
    ArrayExpr *result =
        call->builtin->variant == FN_SQRT ? ir_unary(ir, FN_SQRT, variance) : variance;
    return finish(call, ir_cast(ir, result, dtype), a.axes);
}

static ArrayExpr *reduce_nonempty(const PyBuiltinCall *call, ReductionKind reduction,
                                  ReductionOperand a) {
    if (!a.count)
        ir_refuse(call->ir,
                  "`%s` needs at least one value along its axes, but the array has shape %s.",
                  call->builtin->name, shape_text(&a.array->shape).text);
    return ir_reduce(call->ir, reduction, a.array, a.axes);
}

static PyValue extreme(const PyBuiltinCall *call) {
    ReductionKind reduction = (ReductionKind)call->builtin->variant;
    if (reduction >= REDUCE_ARGMIN && py_is_sequence(py_argument(call, "axis")))
        ir_refuse(call->ir, "`%s` takes one axis, or None. Merge the axes with reshape first.",
                  call->builtin->name);
    ReductionOperand a = np_reduction_operand(call, "a");
    return finish(call, reduce_nonempty(call, reduction, a), a.axes);
}

static PyValue any_or_all(const PyBuiltinCall *call) {
    ReductionOperand a = np_reduction_operand(call, "a");
    ArrayExpr *truths = ir_cast(call->ir, a.array, DTYPE_BOOL);
    return finish(call, ir_reduce(call->ir, (ReductionKind)call->builtin->variant, truths, a.axes),
                  a.axes);
}

// The `ord` of a norm along vectors. The Frobenius norm of matrices counts as 2.
static double order_of_norm(const PyBuiltinCall *call, ReductionOperand x) {
    PyValue order = py_argument(call, "ord");
    int axes = __builtin_popcount(x.axes);
    bool is_frobenius = order.kind == PY_STRING && text_is(order.text, "fro") && axes == 2;
    if (is_frobenius ||
        (!py_is_given(order) && (axes <= 2 || !py_is_given(py_argument(call, "axis")))))
        return 2;
    if (axes != 1)
        ir_refuse(call->ir, "Of matrix norms there is only Frobenius's, the default. For the norms "
                            "of vectors, give one `axis`.");
    return py_to_real(call->ir, order, "`ord`");
}

static PyValue norm(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    ReductionOperand x = np_reduction_operand(call, "x");
    double order = order_of_norm(call, x);
    Dtype dtype = type_of_mean(call, x.array->dtype);
    PyValue sizes = py_array(ir, x.array = ir_unary(ir, FN_ABS, to_terms(ir, x.array, dtype)));
    ArrayExpr *result;
    if (isinf(order)) {
        result = reduce_nonempty(call, order > 0 ? REDUCE_MAX : REDUCE_MIN, x);
    } else if (order == 0) {
        result = count_true(ir, x.array, x.axes);
    } else {
        ArrayExpr *powers =
            order == 1 ? x.array : np_binary(ir, FN_POWER, sizes, py_float(order)).array;
        result = np_binary(ir, FN_POWER, py_array(ir, ir_reduce(ir, REDUCE_SUM, powers, x.axes)),
                           py_float(1 / order))
                     .array;
    }
    return finish(call, ir_cast(ir, result, dtype), x.axes);
}

ArrayExpr *np_array_and_axis(const PyBuiltinCall *call, PyValue default_axis, int *axis) {
    ArrayExpr *array = py_array_argument(call, "a");
    PyValue given = py_argument(call, "axis");
    given = given.kind == PY_UNBOUND ? default_axis : given;
    *axis = given.kind == PY_NONE ? 0 : py_to_axis(call->ir, given, array->shape.rank);
    return given.kind == PY_NONE ? ir_ravel(call->ir, array) : array;
}

static void add_scan(ArrayProgram *ir, const ArrayExpr *expr, const Tensor *operands,
                     Tensor target) {
    scan_add_node(ir->graph, operands[0], *(const int *)expr->attributes, target);
}

static PyValue cumulative_sum(const PyBuiltinCall *call) {
    static const ArrayOpCallbacks scan_op = {add_scan};
    ArrayProgram *ir = call->ir;
    int axis;
    ArrayExpr *array = np_array_and_axis(call, py_none(), &axis);
    Dtype dtype = type_of_sum(call, array->dtype);
    ArrayExpr *terms = to_terms(ir, array, dtype);
    terms = is_float(dtype) || dtype == DTYPE_UINT64 ? terms : ir_cast(ir, terms, DTYPE_INT64);
    ArrayExpr *sums = ir_op(
        ir, (ArrayOpCall){&scan_op, terms->dtype, terms->shape, &terms, 1, &axis, sizeof axis});
    return py_array(ir, ir_cast(ir, sums, dtype));
}

#define SUMMING "a axis? dtype? -out keepdims?"
#define SPREADING "a axis? dtype? -out ddof? keepdims?"
#define CHOOSING "a axis? -out keepdims?"

const PyBuiltin reduction_functions[] = {
    {"sum", SUMMING, sum, KEEPS_NAN, true},
    {"nansum", SUMMING, sum, SKIPS_NAN},
    {"prod", SUMMING, product, KEEPS_NAN, true},
    {"mean", SUMMING, mean, KEEPS_NAN, true},
    {"nanmean", SUMMING, mean, SKIPS_NAN},
    {"var", SPREADING, spread, FN_FLOAT, true},
    {"std", SPREADING, spread, FN_SQRT, true},
    {"min", CHOOSING, extreme, REDUCE_MIN, true},
    {"max", CHOOSING, extreme, REDUCE_MAX, true},
    {"argmin", CHOOSING, extreme, REDUCE_ARGMIN, true},
    {"argmax", CHOOSING, extreme, REDUCE_ARGMAX, true},
    {"any", CHOOSING, any_or_all, REDUCE_MAX, true},
    {"all", CHOOSING, any_or_all, REDUCE_MIN, true},
    {"count_nonzero", "a axis? * keepdims?", count_nonzero},
    {"cumsum", "a axis? dtype? -out", cumulative_sum, .is_method = true},
    {0},
};

const PyBuiltin linalg_functions[] = {{"norm", "x ord? axis? keepdims?", norm}, {0}};
