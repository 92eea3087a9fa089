// NumPy's functions that work item by item.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

// An operand of a ufunc, converted to the argument `dtype` if there is one.
static PyValue operand(const PyBuiltinCall *call, int index) {
    PyValue given = call->arguments[index];
    Dtype dtype = py_dtype_argument(call, DTYPE_COUNT);
    return dtype == DTYPE_COUNT ? given
                                : py_array(call->ir, np_cast_same_kind(call->ir, given, dtype));
}

static PyValue finish(const PyBuiltinCall *call, ArrayExpr *result) {
    Dtype dtype = py_dtype_argument(call, result->dtype);
    if (dtype != result->dtype)
        ir_refuse(call->ir, "`%s` cannot compute in %s. Convert its result with .astype.",
                  call->builtin->name, dtype_names[dtype]);
    return py_array(call->ir, result);
}

static PyValue unary(const PyBuiltinCall *call) {
    MathFunction function = (MathFunction)call->builtin->variant;
    return finish(call, np_unary(call->ir, function, operand(call, 0)).array);
}

static PyValue binary(const PyBuiltinCall *call) {
    MathFunction function = (MathFunction)call->builtin->variant;
    PyValue left = operand(call, 0);
    return finish(call, np_binary_ufunc(call->ir, function, left, operand(call, 1)).array);
}

static PyValue logical(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *a = py_to_array_of(ir, call->arguments[0], DTYPE_BOOL);
    return py_array(ir, ir_binary(ir, (MathFunction)call->builtin->variant, a,
                                  py_to_array_of(ir, call->arguments[1], DTYPE_BOOL)));
}

static PyValue square(const PyBuiltinCall *call) {
    ArrayExpr *x = py_to_array(call->ir, operand(call, 0));
    x = x->dtype == DTYPE_BOOL ? ir_cast(call->ir, x, DTYPE_INT8) : x;
    return finish(call, ir_binary(call->ir, FN_MULTIPLY, x, x));
}

static PyValue sign(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *x = py_to_array(ir, operand(call, 0));
    if (x->dtype == DTYPE_BOOL)
        ir_refuse(ir, "A bool array has no sign. Convert it with .astype(int).");
    ArrayExpr *above = ir_cast(ir, ir_with_number(ir, FN_GREATER, x, 0), x->dtype);
    ArrayExpr *below = ir_cast(ir, ir_with_number(ir, FN_LESS, x, 0), x->dtype);
    ArrayExpr *signs = ir_binary(ir, FN_SUBTRACT, above, below);
    return py_array(ir, is_float(x->dtype) ? ir_where(ir, np_is_nan(ir, x), x, signs) : signs);
}

static ArrayExpr *float_operand(const PyBuiltinCall *call) {
    ArrayExpr *x = py_to_array(call->ir, operand(call, 0));
    return ir_cast(call->ir, x, float_type_for(x->dtype));
}

static PyValue round_to_whole(const PyBuiltinCall *call) {
    return finish(call, ir_unary(call->ir, FN_ROUND, float_operand(call)));
}

static PyValue power_of_two(const PyBuiltinCall *call) {
    ArrayExpr *x = float_operand(call);
    return finish(call, ir_binary(call->ir, FN_POWER, ir_whole(call->ir, x->dtype, 2), x));
}

// The variant is true for np.rad2deg.
static PyValue convert_angle(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *x = float_operand(call);
    ArrayExpr *wide = ir_cast(ir, x, promote_types(x->dtype, DTYPE_FLOAT32));
    double factor = call->builtin->variant ? 180 / M_PI : M_PI / 180;
    return finish(call, ir_cast(ir, ir_with_number(ir, FN_MULTIPLY, wide, factor), x->dtype));
}

static PyValue is_nan(const PyBuiltinCall *call) {
    return py_array(call->ir, np_is_nan(call->ir, py_array_argument(call, "x")));
}

// The variant compares the value's magnitude with infinity.
static PyValue compare_with_infinity(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *x = py_array_argument(call, "x");
    x = is_float(x->dtype) ? ir_unary(ir, FN_ABS, x) : ir_zeros(ir, DTYPE_FLOAT32, x->shape);
    return py_array(ir, ir_with_number(ir, (MathFunction)call->builtin->variant, x, INFINITY));
}

// Applies an operator as Python does, so that two Python numbers give a Python number.
static PyValue apply_operator(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b) {
    return (py_is_number(a) && py_is_number(b) ? py_number_binary : np_binary)(ir, function, a, b);
}

static PyValue is_close(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue a = call->arguments[0], b = call->arguments[1];
    PyValue rtol = py_has_argument(call, "rtol") ? py_argument(call, "rtol") : py_float(1e-5);
    PyValue atol = py_has_argument(call, "atol") ? py_argument(call, "atol") : py_float(1e-8);
    b = apply_operator(ir, FN_MULTIPLY, b, py_float(1));
    PyValue size = (py_is_number(b) ? py_number_unary : np_unary)(ir, FN_ABS, b);
    PyValue allowed = apply_operator(ir, FN_ADD, atol, apply_operator(ir, FN_MULTIPLY, rtol, size));
    PyValue distance = np_unary(ir, FN_ABS, np_binary(ir, FN_SUBTRACT, a, b));
    PyValue is_near = np_binary(ir, FN_BIT_AND, np_binary(ir, FN_AT_MOST, distance, allowed),
                                np_binary(ir, FN_LESS, size, py_float(INFINITY)));
    PyValue result = np_binary(ir, FN_BIT_OR, is_near, np_binary(ir, FN_EQUAL, a, b));
    if (!py_flag_argument(call, "equal_nan", false))
        return result;
    ArrayExpr *a_is_nan = np_is_nan(ir, py_to_array(ir, a));
    ArrayExpr *are_nan = ir_binary(ir, FN_BIT_AND, a_is_nan, np_is_nan(ir, py_to_array(ir, b)));
    return py_array(ir, ir_binary(ir, FN_BIT_OR, result.array, are_nan));
}

static PyValue are_all_close(const PyBuiltinCall *call) {
    ArrayExpr *each = is_close(call).array;
    return py_number(call->ir, ir_reduce(call->ir, REDUCE_MIN, each, all_axes(each->shape.rank)));
}

static PyValue where(const PyBuiltinCall *call) {
    if (!py_is_given(call->arguments[1]) || !py_is_given(call->arguments[2]))
        ir_refuse(call->ir, "Every shape must be known before the job runs, so np.where needs all "
                            "three arguments: np.where(test, a, b).");
    PyValue chosen = np_where(call->ir, call->arguments[0], call->arguments[1], call->arguments[2]);
    return py_ndarray(call->ir, chosen.array);
}

// NumPy ignores a Python int that lies beyond every value of the array's integer type.
static bool can_clip(PyValue bound, bool is_lower, Dtype dtype) {
    bool is_beyond = bound.kind == PY_INT && dtype != DTYPE_BOOL &&
                     !dtype_holds(dtype, bound.whole) && (bound.whole < 0) == is_lower;
    return py_is_given(bound) && !is_beyond;
}

static PyValue clip_between(const PyBuiltinCall *call, PyValue low, PyValue high) {
    ArrayIrBuilder *ir = call->ir;
    PyValue array = py_array(ir, py_array_argument(call, "a"));
    bool has_low = can_clip(low, true, array.array->dtype);
    bool has_high = can_clip(high, false, array.array->dtype);
    if (!has_low && !has_high)
        return np_unary(ir, FN_FLOAT, array);
    PyValue all[] = {array, has_low ? low : array, has_high ? high : array};
    array.array = ir_cast(ir, array.array, np_result_type(ir, all, LENGTH(all)));
    array = has_low ? np_binary(ir, FN_MAXIMUM, array, low) : array;
    return has_high ? np_binary(ir, FN_MINIMUM, array, high) : array;
}

static PyValue clip_method(const PyBuiltinCall *call) {
    return clip_between(call, py_argument(call, "min"), py_argument(call, "max"));
}

static PyValue clip(const PyBuiltinCall *call) {
    PyValue low = py_argument(call, "a_min"), high = py_argument(call, "a_max");
    if (low.kind == PY_UNBOUND && high.kind == PY_UNBOUND)
        return clip_method(call);
    if (low.kind == PY_UNBOUND || high.kind == PY_UNBOUND || py_has_argument(call, "min") ||
        py_has_argument(call, "max"))
        ir_refuse(
            call->ir,
            "np.clip takes two bounds. Write None for a missing one, as in np.clip(x, 0, None).");
    return clip_between(call, low, high);
}

static PyValue round_to_decimals(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *a = py_array_argument(call, "a");
    int64_t decimals = py_integer_argument(call, "decimals", 0);
    if (a->dtype == DTYPE_BOOL && decimals)
        ir_refuse(ir, "A bool array cannot be rounded to decimals. Convert it with .astype(int).");
    a = a->dtype == DTYPE_BOOL ? ir_cast(ir, a, DTYPE_FLOAT16) : a;
    if (!is_float(a->dtype) && decimals >= 0)
        return py_array(ir, a);
    if (!decimals)
        return py_array(ir, ir_unary(ir, FN_ROUND, a));
    double scale = pow(10, fabs((double)decimals));
    ArrayExpr *reals = is_float(a->dtype) ? a : ir_cast(ir, a, DTYPE_FLOAT64);
    ArrayExpr *scaled = ir_with_number(ir, decimals > 0 ? FN_MULTIPLY : FN_DIVIDE, reals, scale);
    ArrayExpr *rounded = ir_with_number(ir, decimals > 0 ? FN_DIVIDE : FN_MULTIPLY,
                                        ir_unary(ir, FN_ROUND, scaled), scale);
    return py_array(ir, ir_cast(ir, rounded, a->dtype));
}

static PyValue nan_to_num(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *x = py_array_argument(call, "x"), *result = x;
    if (!py_flag_argument(call, "copy", true))
        ir_refuse(ir, "Leave out copy=False, and assign the result: x = np.nan_to_num(x).");
    if (!is_float(x->dtype))
        return py_array(ir, x);
    double largest = np_max_float(x->dtype);
    const struct {
        const char *name;
        double fallback;
        ArrayExpr *where;
    } cases[] = {{"nan", 0, np_is_nan(ir, x)},
                 {"posinf", largest, ir_with_number(ir, FN_EQUAL, x, INFINITY)},
                 {"neginf", -largest, ir_with_number(ir, FN_EQUAL, x, -INFINITY)}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        PyValue given = py_argument(call, cases[i].name);
        ArrayExpr *value =
            py_to_array_of(ir, py_is_given(given) ? given : py_float(cases[i].fallback), x->dtype);
        result = ir_where(ir, cases[i].where, ir_broadcast(ir, value, x->shape), result);
    }
    return py_array(ir, result);
}

#define UNARY(name, function)                                                                      \
    { name, "x -out * dtype?", unary, FN_##function }
#define BINARY(name, function)                                                                     \
    { name, "x1 x2 -out * dtype?", binary, FN_##function }

// clang-format off
const PyBuiltinFunctionEntry item_functions[] = {
    UNARY("abs", ABS), UNARY("absolute", ABS), UNARY("negative", NEGATE),
    UNARY("sqrt", SQRT), UNARY("cbrt", CBRT), UNARY("exp", EXP), UNARY("expm1", EXPM1),
    UNARY("log", LOG), UNARY("log1p", LOG1P), UNARY("log2", LOG2), UNARY("log10", LOG10),
    UNARY("sin", SIN), UNARY("cos", COS), UNARY("tan", TAN),
    UNARY("arcsin", ASIN), UNARY("arccos", ACOS), UNARY("arctan", ATAN),
    UNARY("sinh", SINH), UNARY("cosh", COSH), UNARY("tanh", TANH),
    UNARY("floor", FLOOR), UNARY("ceil", CEIL), UNARY("trunc", INT), UNARY("logical_not", NOT),
    BINARY("add", ADD), BINARY("subtract", SUBTRACT), BINARY("multiply", MULTIPLY),
    BINARY("divide", DIVIDE), BINARY("mod", MODULO), BINARY("power", POWER),
    BINARY("floor_divide", FLOOR_DIVIDE), BINARY("minimum", MINIMUM), BINARY("maximum", MAXIMUM),
    BINARY("arctan2", ATAN2), BINARY("hypot", HYPOT),
    {"logical_and", "x1 x2 -out", logical, FN_BIT_AND},
    {"logical_or", "x1 x2 -out", logical, FN_BIT_OR},
    {"square", "x -out * dtype?", square},
    {"sign", "x -out * dtype?", sign},
    {"rint", "x -out * dtype?", round_to_whole},
    {"exp2", "x -out * dtype?", power_of_two},
    {"deg2rad", "x -out * dtype?", convert_angle, false},
    {"radians", "x -out * dtype?", convert_angle, false},
    {"rad2deg", "x -out * dtype?", convert_angle, true},
    {"degrees", "x -out * dtype?", convert_angle, true},
    {"isclose", "a b rtol? atol? equal_nan?", is_close},
    {"allclose", "a b rtol? atol? equal_nan?", are_all_close},
    {"isnan", "x -out", is_nan},
    {"isfinite", "x -out", compare_with_infinity, FN_LESS},
    {"isinf", "x -out", compare_with_infinity, FN_EQUAL},
    {"where", "condition x? y?", where},
    {"clip", "a a_min? a_max? -out * min? max?", clip},
    {"clip", "a min? max? -out", clip_method, .is_method = true},
    {"round", "a decimals? -out", round_to_decimals, .is_method = true},
    {"nan_to_num", "x copy? nan? posinf? neginf?", nan_to_num},
    {0},
};
// clang-format on
