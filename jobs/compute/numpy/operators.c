// NumPy 2's rules for the types of item-by-item operations (NEP 50).
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

// 0 for bool, 1 for integers and 2 for floats.
static int category_of(Dtype dtype) {
    return is_float(dtype) ? 2 : dtype != DTYPE_BOOL;
}

static PyValue as_numeric(ArrayIrBuilder *ir, PyValue value) {
    return py_is_numeric(value) ? value : py_array(ir, py_to_array(ir, value));
}

// The floats are taken first, since two integer types can promote to a type wider than either needs
// beside a float.
Dtype np_result_type(ArrayIrBuilder *ir, const PyValue *values, int count) {
    static const Dtype defaults[] = {DTYPE_BOOL, DTYPE_INT64, DTYPE_FLOAT64};
    Dtype of_arrays = DTYPE_BOOL;
    int of_numbers = 0;
    for (int category = 2; category > 0; category--) {
        for (int i = 0; i < count; i++) {
            Dtype own = py_dtype_of(as_numeric(ir, values[i]));
            if (py_is_number(values[i]))
                of_numbers = MAX(of_numbers, category_of(own));
            else if (category_of(own) == category)
                of_arrays = promote_types(of_arrays, own);
        }
    }
    return of_numbers > category_of(of_arrays) ? defaults[of_numbers] : of_arrays;
}

ArrayExpr *np_is_nan(ArrayIrBuilder *ir, ArrayExpr *array) {
    return is_float(array->dtype) ? ir_binary(ir, FN_UNEQUAL, array, array)
                                  : ir_zeros(ir, DTYPE_BOOL, array->shape);
}

static noreturn void refuse_bit_operator(ArrayIrBuilder *ir, Dtype dtype) {
    ir_refuse(ir,
              "Bit operators take integers and bools, but these operands make %s. Write ** for a "
              "power, and put each comparison beside & or | in brackets, as in (x > 0) & (y < 1).",
              dtype_names[dtype]);
}

PyValue np_unary(ArrayIrBuilder *ir, MathFunction function, PyValue a) {
    ArrayExpr *array = py_to_array(ir, a);
    Dtype dtype = array->dtype;
    bool is_signing = function == FN_NEGATE || function == FN_FLOAT;
    bool keeps_integers = function >= FN_FLOOR && function <= FN_INT;
    if (is_signing && dtype == DTYPE_BOOL)
        ir_refuse(ir,
                  "A bool array takes no + or - before it. Write ~ for `not`, or .astype(int).");
    if (function == FN_INVERT && is_float(dtype))
        refuse_bit_operator(ir, dtype);
    if (function == FN_FLOAT || (keeps_integers && !is_float(dtype)) ||
        (function == FN_ABS && dtype == DTYPE_BOOL))
        return py_array(ir, array);
    if (function == FN_NOT || (function == FN_INVERT && dtype == DTYPE_BOOL))
        return py_array(ir, ir_unary(ir, FN_NOT, ir_cast(ir, array, DTYPE_BOOL)));
    bool takes_integers = is_signing || function == FN_ABS || function == FN_INVERT;
    if (!takes_integers)
        array = ir_cast(ir, array, float_type_for(dtype));
    return py_array(ir, ir_unary(ir, function, array));
}

// No type holds both, so negative values are dealt with apart.
static ArrayExpr *compare_signed_with_uint64(ArrayIrBuilder *ir, MathFunction function,
                                             ArrayExpr *a, ArrayExpr *b) {
    bool is_left_signed = a->dtype != DTYPE_UINT64;
    ArrayExpr *is_negative = ir_with_number(ir, FN_LESS, is_left_signed ? a : b, 0);
    double if_negative = function_value(function, !is_left_signed, is_left_signed, 0);
    return ir_where(
        ir, is_negative, ir_real(ir, DTYPE_BOOL, if_negative),
        ir_binary(ir, function, ir_cast(ir, a, DTYPE_UINT64), ir_cast(ir, b, DTYPE_UINT64)));
}

static bool is_outside(PyValue value, Dtype dtype) {
    return value.kind == PY_INT && !dtype_holds(dtype, value.whole);
}

// Integers are compared by their exact values, even a Python int that the array's type cannot hold.
static ArrayExpr *compare(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b,
                          Dtype dtype) {
    if (is_float(py_dtype_of(a)) || is_float(py_dtype_of(b)))
        return ir_binary(ir, function, py_to_array_of(ir, a, dtype), py_to_array_of(ir, b, dtype));
    bool has_bool = py_dtype_of(a) == DTYPE_BOOL || py_dtype_of(b) == DTYPE_BOOL;
    if (!has_bool && (is_outside(a, dtype) || is_outside(b, dtype))) {
        double left = is_outside(a, dtype) ? (double)a.whole : 0;
        double right = is_outside(b, dtype) ? (double)b.whole : 0;
        ArrayExpr *outcome = ir_real(ir, DTYPE_BOOL, function_value(function, left, right, 0));
        return ir_broadcast(ir, outcome, py_to_array(ir, is_outside(a, dtype) ? b : a)->shape);
    }
    ArrayExpr *left = a.kind == PY_INT ? py_to_array_of(ir, a, dtype) : py_to_array(ir, a);
    ArrayExpr *right = b.kind == PY_INT ? py_to_array_of(ir, b, dtype) : py_to_array(ir, b);
    dtype = promote_types(left->dtype, right->dtype);
    return is_float(dtype)
               ? compare_signed_with_uint64(ir, function, left, right)
               : ir_binary(ir, function, ir_cast(ir, left, dtype), ir_cast(ir, right, dtype));
}

static bool is_number(const ArrayExpr *array, double number) {
    return array->kind == EXPR_NUMBER &&
           number == (is_float(array->dtype) ? array->number.real : (double)array->number.whole);
}

static ArrayExpr *raise_to_power(ArrayIrBuilder *ir, ArrayExpr *base, ArrayExpr *exponent) {
    if (!is_float(base->dtype) && exponent->bounds.low < 0 && count_values(base))
        py_require(ir, ir_with_number(ir, FN_AT_LEAST, exponent, 0),
                   "An integer cannot be raised to a negative power. Make the base a float.");
    if (is_number(exponent, 2))
        return ir_binary(ir, FN_MULTIPLY, base, base);
    return is_number(exponent, 0.5) ? ir_unary(ir, FN_SQRT, base)
                                    : ir_binary(ir, FN_POWER, base, exponent);
}

// On bools some functions are logical, and the others compute in int8.
static MathFunction function_for_bools(ArrayIrBuilder *ir, MathFunction function, Dtype *dtype) {
    if (function == FN_SUBTRACT)
        ir_refuse(ir,
                  "Bool arrays cannot be subtracted. Write a ^ b, a & ~b, or .astype(int) first.");
    if (function == FN_ADD || function == FN_MAXIMUM)
        return FN_BIT_OR;
    if (function == FN_MULTIPLY || function == FN_MINIMUM)
        return FN_BIT_AND;
    *dtype = function >= FN_BIT_AND && function <= FN_BIT_XOR ? DTYPE_BOOL : DTYPE_INT8;
    return function;
}

// The type of a function that only floats have, such as np.hypot.
static Dtype float_result_type(PyValue a, PyValue b, Dtype common) {
    bool are_arrays = !py_is_number(a) && !py_is_number(b);
    return are_arrays
               ? promote_types(float_type_for(py_dtype_of(a)), float_type_for(py_dtype_of(b)))
               : float_type_for(common);
}

PyValue np_binary_ufunc(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b) {
    if (function == FN_MATMUL)
        return np_matmul(ir, a, b);
    a = as_numeric(ir, a);
    b = as_numeric(ir, b);
    Dtype dtype = np_result_type(ir, (PyValue[]){a, b}, 2);
    if (is_comparison(function))
        return py_array(ir, compare(ir, function, a, b, dtype));
    if (function >= FN_BIT_AND && is_float(dtype))
        refuse_bit_operator(ir, dtype);
    if (function == FN_DIVIDE && !is_float(dtype))
        dtype = DTYPE_FLOAT64;
    if (function == FN_ATAN2 || function == FN_HYPOT)
        dtype = float_result_type(a, b, dtype);
    if (dtype == DTYPE_BOOL)
        function = function_for_bools(ir, function, &dtype);
    ArrayExpr *left = py_to_array_of(ir, a, dtype), *right = py_to_array_of(ir, b, dtype);
    return py_array(ir, function == FN_POWER ? raise_to_power(ir, left, right)
                                             : ir_binary(ir, function, left, right));
}

// NumPy's ** computes a square with np.square, which gives int8 for bools.
PyValue np_binary(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b) {
    bool is_square = function == FN_POWER && b.kind == PY_INT && b.whole == 2;
    if (is_square && a.kind == PY_ARRAY && a.identity && a.array->dtype == DTYPE_BOOL)
        return py_array(ir, ir_cast(ir, a.array, DTYPE_INT8));
    return np_binary_ufunc(ir, function, a, b);
}

// Unlike a ufunc, np.where wraps a Python int that the type cannot hold.
static ArrayExpr *choice_of_where(ArrayIrBuilder *ir, PyValue value, Dtype dtype) {
    return is_float(dtype) ? py_to_array_of(ir, value, dtype)
                           : ir_cast(ir, py_to_array(ir, value), dtype);
}

PyValue np_where(ArrayIrBuilder *ir, PyValue condition, PyValue a, PyValue b) {
    Dtype dtype = np_result_type(ir, (PyValue[]){a, b}, 2);
    ArrayExpr *test = py_to_array_of(ir, condition, DTYPE_BOOL);
    ArrayExpr *if_true = choice_of_where(ir, a, dtype);
    return py_array(ir, ir_where(ir, test, if_true, choice_of_where(ir, b, dtype)));
}

// NumPy's `same_kind` rule: a result may become narrower, but not a lower kind of type.
static bool is_same_kind_cast(Dtype from, Dtype to) {
    static const char kinds[] = "buif";
    return strchr(kinds, dtype_kind(from)) <= strchr(kinds, dtype_kind(to));
}

ArrayExpr *np_cast_same_kind(ArrayIrBuilder *ir, PyValue value, Dtype dtype) {
    value = as_numeric(ir, value);
    Dtype own = py_dtype_of(value);
    if (py_is_number(value) ? category_of(own) > category_of(dtype)
                            : !is_same_kind_cast(own, dtype))
        ir_refuse(ir, "`dtype` cannot convert %s to %s. Convert it with .astype.",
                  py_describe(ir, value), dtype_names[dtype]);
    return py_to_array_of(ir, value, dtype);
}

PyValue np_in_place(ArrayIrBuilder *ir, MathFunction function, PyValue target, PyValue operand) {
    PyValue result = np_binary(ir, function, target, operand);
    if (!is_same_kind_cast(result.array->dtype, target.array->dtype) ||
        !same_shape(&result.array->shape, &target.array->shape))
        ir_refuse(
            ir,
            "The result is %s, which cannot be written into %s. Make a new array, as in x = x + y.",
            py_describe(ir, result), py_describe(ir, target));
    target.array = ir_cast(ir, result.array, target.array->dtype);
    return target;
}
