// Arithmetic on Python's own bools, ints and floats, whether known while compiling or computed.
//
// Python's ints never wrap. Known ones have 128 bits here and computed ones 64, and passing those
// limits is an error.
#include "jobs/compute/python/value.h"

// Adding at most this much in each iteration cannot pass 64 bits within the limit on iterations.
#define MAX_HARMLESS_TERM 0x1p32

static bool is_python_float(PyValue value) {
    return py_dtype_of(value) == DTYPE_FLOAT64;
}

static bool is_bitwise(MathFunction function) {
    return function >= FN_BIT_AND && function <= FN_BIT_XOR;
}

static bool is_division(MathFunction function) {
    return function >= FN_DIVIDE && function <= FN_MODULO;
}

static double real_of(PyValue value) {
    return value.kind == PY_FLOAT ? value.real : (double)value.whole;
}

static PyValue apply_to_known_floats(ArrayIrBuilder *ir, MathFunction function, double a,
                                     double b) {
    if ((is_division(function) && b == 0) || (function == FN_POWER && a == 0 && b < 0))
        ir_refuse(ir, "This divides a Python number by zero. Write np.inf for infinity.");
    double result = function == FN_POWER ? pow(a, b) : function_value(function, a, b, 0);
    if (function == FN_POWER && isfinite(a) && isfinite(b) && !isfinite(result))
        ir_refuse(ir, "%g ** %g is %s.", a, b, isnan(result) ? "complex" : "too large for a float");
    return is_comparison(function) ? py_bool(result != 0) : py_float(result);
}

static PyValue apply_to_known(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b) {
    if (is_comparison(function)) { // Python compares an int with a float without rounding the int
        a = py_whole_float_to_int(a);
        b = py_whole_float_to_int(b);
    }
    bool divides_by_zero = (function == FN_FLOOR_DIVIDE || function == FN_MODULO) && !b.whole;
    if (is_python_float(a) || is_python_float(b) || function == FN_DIVIDE || divides_by_zero ||
        (function == FN_POWER && b.whole < 0))
        return apply_to_known_floats(ir, function, real_of(a), real_of(b));
    Int128 result;
    if (!apply_to_integers(function, a.whole, b.whole, &result))
        ir_refuse(ir, b.whole < 0 && function >= FN_SHIFT_LEFT
                          ? "A shift's count cannot be negative."
                          : "This int needs over 128 bits. Make it a float, as in 2.0 ** n.");
    bool gives_bool =
        is_comparison(function) || (is_bitwise(function) && a.kind == PY_BOOL && b.kind == PY_BOOL);
    return gives_bool ? py_bool(result) : py_int(result);
}

static double magnitude(const ArrayExpr *integers) {
    return fmax(-integers->bounds.low, integers->bounds.high);
}

// Repeats the operation in floating point, where a result past 64 bits shows.
static void check_overflow(ArrayIrBuilder *ir, MathFunction function, ArrayExpr *a, ArrayExpr *b) {
    bool is_sum = function == FN_ADD || function == FN_SUBTRACT,
         is_shift = function == FN_SHIFT_LEFT;
    if (!is_sum && !is_shift && function != FN_MULTIPLY && function != FN_POWER)
        return;
    double most = is_shift
                      ? magnitude(a) * exp2(magnitude(b))
                      : function_value(is_sum ? FN_ADD : function, magnitude(a), magnitude(b), 0);
    if (most < 0x1p63 || (is_sum && fmin(magnitude(a), magnitude(b)) <= MAX_HARMLESS_TERM))
        return;
    ArrayExpr *right = ir_cast(ir, b, DTYPE_FLOAT64);
    right = is_shift ? ir_binary(ir, FN_POWER, ir_real(ir, DTYPE_FLOAT64, 2), right) : right;
    ArrayExpr *rough =
        ir_binary(ir, is_shift ? FN_MULTIPLY : function, ir_cast(ir, a, DTYPE_FLOAT64), right);
    ir_check(ir, ir_with_number(ir, FN_AT_LEAST, ir_unary(ir, FN_ABS, rough), 0x1p63),
             INT_OVERFLOW_MESSAGE);
    ir->risks_overflow = true;
}

static void check_computed_integers(ArrayIrBuilder *ir, MathFunction function, ArrayExpr *a,
                                    ArrayExpr *b) {
    if ((function == FN_POWER || function >= FN_SHIFT_LEFT) && b->bounds.low < 0) {
        ir_check(ir, ir_with_number(ir, FN_LESS, b, 0),
                 "A computed exponent or shift of an int is negative. For a power, make the base a "
                 "float, as in 2.0 ** n.");
        ir->risks_overflow = true;
    }
    check_overflow(ir, function, a, b);
}

static void check_divisor(ArrayIrBuilder *ir, PyValue divisor) {
    if (divisor.kind == PY_COMPUTED_NUMBER ? divisor.array->bounds.low > 0 : real_of(divisor) != 0)
        return;
    ir_check(ir, ir_with_number(ir, FN_EQUAL, py_to_array(ir, divisor), 0),
             "A Python number was divided by zero.");
}

// Python raises an exception, or gives a complex number, where C's pow gives infinity or NaN.
static void check_float_power(ArrayIrBuilder *ir, ArrayExpr *base, ArrayExpr *exponent,
                              ArrayExpr *power) {
    ArrayExpr *are_finite = ir_binary(ir, FN_BIT_AND, ir_unary(ir, FN_IS_FINITE, base),
                                      ir_unary(ir, FN_IS_FINITE, exponent));
    ArrayExpr *is_lost = ir_unary(ir, FN_NOT, ir_unary(ir, FN_IS_FINITE, power));
    ir_check(ir, ir_binary(ir, FN_BIT_AND, are_finite, is_lost),
             "A power of Python floats is complex or infinite. np.power gives NaN or infinity.");
}

static PyValue apply_to_computed(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b) {
    bool gives_float = is_python_float(a) || is_python_float(b) || function == FN_DIVIDE ||
                       (function == FN_POWER && py_to_array(ir, b)->bounds.high < 0);
    bool are_bools = py_dtype_of(a) == DTYPE_BOOL && py_dtype_of(b) == DTYPE_BOOL;
    Dtype dtype = gives_float                         ? DTYPE_FLOAT64
                  : are_bools && is_bitwise(function) ? DTYPE_BOOL
                                                      : DTYPE_INT64;
    ArrayExpr *left = py_to_array_of(ir, a, dtype), *right = py_to_array_of(ir, b, dtype);
    if (is_division(function))
        check_divisor(ir, b);
    if (dtype == DTYPE_INT64)
        check_computed_integers(ir, function, left, right);
    ArrayExpr *result = ir_binary(ir, function, left, right);
    if (gives_float && function == FN_POWER)
        check_float_power(ir, left, right, result);
    return py_number(ir, result);
}

PyValue py_number_binary(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b) {
    if (function == FN_MATMUL)
        ir_refuse(ir, "@ multiplies arrays. Write * for numbers.");
    if (function >= FN_BIT_AND && (is_python_float(a) || is_python_float(b)))
        ir_refuse(ir, "Bit operators take no floats. Write ** for a power, and put each comparison "
                      "beside & or | in brackets.");
    bool is_known = a.kind != PY_COMPUTED_NUMBER && b.kind != PY_COMPUTED_NUMBER;
    return (is_known ? apply_to_known : apply_to_computed)(ir, function, a, b);
}

// FN_FLOAT stands for the unary +.
PyValue py_number_unary(ArrayIrBuilder *ir, MathFunction function, PyValue a) {
    if (function == FN_INVERT)
        return py_number_binary(ir, FN_BIT_XOR, a, py_int(-1));
    if (function != FN_ABS)
        return py_number_binary(ir, FN_MULTIPLY, a, py_int(function == FN_NEGATE ? -1 : 1));
    if (a.kind != PY_COMPUTED_NUMBER)
        return a.kind == PY_FLOAT ? py_float(fabs(a.real)) : apply_to_known(ir, FN_ABS, a, a);
    Dtype dtype = is_python_float(a) ? DTYPE_FLOAT64 : DTYPE_INT64;
    return py_number(ir, ir_unary(ir, FN_ABS, ir_cast(ir, a.array, dtype)));
}

PyValue py_truth(ArrayIrBuilder *ir, PyValue value) {
    switch (value.kind) {
    case PY_NONE: return py_bool(false);
    case PY_BOOL:
    case PY_INT:
    case PY_FLOAT: return py_bool(real_of(value) != 0);
    case PY_STRING: return py_bool(value.text.size);
    case PY_TUPLE:
    case PY_LIST:
    case PY_DICT: return py_bool(value.count);
    case PY_RANGE: return py_truth(ir, py_length(ir, value));
    case PY_COMPUTED_NUMBER:
    case PY_ARRAY:
        if (count_values(value.array) != 1)
            ir_refuse(ir,
                      "%s is neither true nor false. Test it with .any() or .all(); or work item "
                      "by item, with np.where(test, a, b) and with & | ~ for and, or, not.",
                      py_describe(ir, value));
        return py_number(ir, ir_cast(ir, ir_reshape(ir, value.array, (Shape){0}), DTYPE_BOOL));
    default: return py_bool(true);
    }
}
