// Converts the arguments that must be known while compiling: lengths, axes, types and choices.
#include "base/size.h"
#include "jobs/compute/python/value.h"

static PyValue known_number(ArrayIrBuilder *ir, PyValue value, const char *what) {
    if (!py_is_numeric(value) || (value.kind == PY_ARRAY && value.array->shape.rank))
        ir_refuse(ir, "%s must be a number, but is %s.", what, py_describe(ir, value));
    if (value.kind < PY_COMPUTED_NUMBER)
        return value;
    if (value.array->kind == EXPR_NUMBER)
        return py_number(ir, value.array);
    ir->lacked_known_number = true;
    ir_refuse(ir,
              "%s must follow from the formula's text, its bare numbers and its inputs' shapes, "
              "but here it is computed. Send it as a number, or select with np.where or with an "
              "array of indexes, as in x[start + np.arange(n)].",
              what);
}

int64_t py_to_integer(ArrayIrBuilder *ir, PyValue value, const char *what) {
    PyValue number = known_number(ir, value, what);
    if (number.kind == PY_FLOAT)
        ir_refuse(
            ir, "%s must be an int, but is the float %g. Write // for a whole quotient, or int(x).",
            what, number.real);
    return (int64_t)MAX(MIN(number.whole, INT64_MAX), -INT64_MAX);
}

double py_to_real(ArrayIrBuilder *ir, PyValue value, const char *what) {
    PyValue number = known_number(ir, value, what);
    return number.kind == PY_FLOAT ? number.real : (double)number.whole;
}

bool py_to_flag(ArrayIrBuilder *ir, PyValue value, const char *what) {
    return py_to_real(ir, value, what) != 0;
}

PyValue py_whole_float_to_int(PyValue value) {
    bool is_whole =
        value.kind == PY_FLOAT && value.real == floor(value.real) && fabs(value.real) < 0x1p126;
    return is_whole ? py_int((Int128)value.real) : value;
}

size_t py_to_length(ArrayIrBuilder *ir, PyValue value, const char *what) {
    int64_t length = py_to_integer(ir, py_whole_float_to_int(known_number(ir, value, what)), what);
    if (length < 0)
        ir_refuse(ir, "%s cannot be negative, but is %lld.", what, (long long)length);
    return (size_t)length;
}

Shape py_to_shape(ArrayIrBuilder *ir, PyValue value) {
    PyValue lengths = py_one_or_more(ir, value);
    Shape shape = {0};
    for (int i = 0; i < lengths.count; i++)
        ir_append_axis(ir, &shape, py_to_length(ir, lengths.items[i], "The length of an axis"));
    return shape;
}

int py_to_axis(ArrayIrBuilder *ir, PyValue value, int rank) {
    int64_t axis = py_to_integer(ir, value, "An axis");
    if (axis < -rank || axis >= rank)
        ir_refuse(ir, "There is no axis %lld in an array of %d axes. Axes are counted from 0.",
                  (long long)axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

unsigned py_to_axes(ArrayIrBuilder *ir, PyValue value, int rank) {
    if (!py_is_given(value))
        return all_axes(rank);
    PyValue listed = py_one_or_more(ir, value);
    unsigned axes = 0;
    for (int i = 0; i < listed.count; i++) {
        int axis = py_to_axis(ir, listed.items[i], rank);
        if (axes >> axis & 1)
            ir_refuse(ir, "Axis %d is given twice.", axis);
        axes |= 1U << axis;
    }
    return axes;
}

// Knows NumPy's names such as "float32", its codes such as "f4" and "<f4", and "int" and "float".
static Dtype dtype_from_text(StringView text) {
    if (text_is(text, "int"))
        return DTYPE_INT64;
    if (text_is(text, "float"))
        return DTYPE_FLOAT64;
    for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        char code[] = {'<', dtype_kind(dtype), (char)('0' + dtype_size(dtype)), 0};
        if (text_is(text, dtype_names[dtype]) || text_is(text, code) || text_is(text, code + 1))
            return dtype;
    }
    return DTYPE_COUNT;
}

Dtype py_named_dtype(PyValue value) {
    if (value.kind == PY_BUILTIN && !value.count)
        return dtype_from_text(text_of(value.builtin->name));
    return value.kind == PY_DTYPE    ? value.dtype
           : value.kind == PY_STRING ? dtype_from_text(value.text)
                                     : DTYPE_COUNT;
}

Dtype py_to_dtype(ArrayIrBuilder *ir, PyValue value, Dtype fallback) {
    if (!py_is_given(value))
        return fallback;
    if (py_named_dtype(value) == DTYPE_COUNT)
        ir_refuse(ir,
                  "Expected a type such as np.float32, np.uint8, int or bool, but this is %s.%s",
                  py_describe(ir, value),
                  py_is_number(value) ? " A shape goes in brackets of its own: (2, 3)." : "");
    return py_named_dtype(value);
}

int py_to_choice(ArrayIrBuilder *ir, PyValue value, const char *what, const char *const *choices) {
    if (value.kind == PY_UNBOUND)
        return 0;
    const char *list = "";
    for (int i = 0; choices[i]; i++)
        if (value.kind == PY_STRING && text_is(value.text, choices[i]))
            return i;
    for (int i = 0; choices[i]; i++) {
        const char *separator = choices[i + 1] ? ", " : " or ";
        list = py_format(ir, "%s%s\"%s\"", list, i ? separator : "", choices[i]);
    }
    ir_refuse(ir, "%s must be %s.", what, list);
}

void py_require(ArrayIrBuilder *ir, ArrayExpr *is_valid, const char *message) {
    ArrayExpr *is_invalid = ir_unary(ir, FN_NOT, is_valid);
    ArrayExpr *has_failed = ir_reduce(ir, REDUCE_MAX, is_invalid, all_axes(is_valid->shape.rank));
    if (has_failed->kind == EXPR_NUMBER && has_failed->number.whole)
        ir_refuse(ir, "%s", message);
    ir_check(ir, has_failed, message);
}
