// Converts Python values to arrays, by NumPy 2's rules for types.
#include "base/size.h"
#include "jobs/compute/python/value.h"

Dtype py_dtype_of(PyValue value) {
    switch (value.kind) {
    case PY_BOOL: return DTYPE_BOOL;
    case PY_INT: return value.whole > INT64_MAX ? DTYPE_UINT64 : DTYPE_INT64;
    case PY_COMPUTED_NUMBER:
    case PY_ARRAY: return value.array->dtype;
    default: return DTYPE_FLOAT64;
    }
}

Dtype float_type_for(Dtype dtype) {
    size_t size = dtype_size(dtype);
    return is_float(dtype) ? dtype
           : size == 1     ? DTYPE_FLOAT16
           : size == 2     ? DTYPE_FLOAT32
                           : DTYPE_FLOAT64;
}

// This relies on the order of Dtype: bool, an unsigned and a signed type of each size, the floats.
Dtype promote_types(Dtype a, Dtype b) {
    Dtype low = MIN(a, b), high = MAX(a, b);
    if (low == high || low == DTYPE_BOOL)
        return high;
    if (high == DTYPE_BFLOAT16)
        return dtype_size(low) == 1 ? high : promote_types(low, DTYPE_FLOAT32);
    if (is_float(high))
        return MAX(float_type_for(low), high);
    bool holds_low =
        dtype_kind(high) == 'i' ? dtype_size(low) < dtype_size(high) : dtype_kind(low) == 'u';
    if (holds_low)
        return high;
    size_t size = dtype_size(high); // the result is signed, and twice as wide
    return size == 8   ? DTYPE_FLOAT64
           : size == 4 ? DTYPE_INT64
           : size == 2 ? DTYPE_INT32
                       : DTYPE_INT16;
}

static ArrayExpr *convert_computed_number(ArrayIrBuilder *ir, ArrayExpr *number, Dtype dtype) {
    ArrayExpr *converted = ir_cast(ir, number, dtype);
    if (is_float(dtype) || dtype == DTYPE_BOOL || dtype == number->dtype)
        return converted;
    ArrayExpr *fits;
    if (is_float(number->dtype))
        fits = ir_binary(ir, FN_EQUAL, ir_cast(ir, converted, DTYPE_FLOAT64),
                         ir_unary(ir, FN_INT, number));
    else if (dtype_holds(dtype, (Int128)number->bounds.low) &&
             dtype_holds(dtype, (Int128)number->bounds.high))
        return converted;
    else if (dtype == DTYPE_UINT64)
        fits = ir_with_number(ir, FN_AT_LEAST, number, 0);
    else
        fits = ir_binary(ir, FN_EQUAL, ir_cast(ir, converted, DTYPE_INT64), number);
    py_require(ir, fits,
               py_format(ir,
                         "A Python number does not fit %s. Convert the array with .astype first.",
                         dtype_names[dtype]));
    return converted;
}

static ElementValue convert_known_number(ArrayIrBuilder *ir, PyValue value, Dtype dtype) {
    bool is_real = value.kind == PY_FLOAT;
    bool fits = is_real ? fabs(value.real) < 0x1p64 && dtype_holds(dtype, (Int128)value.real)
                        : dtype_holds(dtype, value.whole);
    if (!fits && !is_float(dtype) && dtype != DTYPE_BOOL)
        ir_refuse(
            ir, "The number %.17g does not fit %s. Convert the array first, as in x.astype(np.%s).",
            is_real ? value.real : (double)value.whole, dtype_names[dtype],
            is_real || dtype_size(dtype) == 8 ? "float64" : "int64");
    return is_real ? element_from_real(dtype, value.real) : element_from_whole(dtype, value.whole);
}

// The leaves of nested sequences in row-major order, with the shape that they fill.
typedef struct {
    PyValue *leaves;
    size_t count;
    Shape shape;
    bool has_shape;
    bool are_known; // every leaf is a known Python number
    Dtype dtype;    // the type that holds all the leaves so far
} FlattenedSequence;

static void check_not_ragged(ArrayIrBuilder *ir, FlattenedSequence *flat, Shape shape) {
    if (flat->has_shape && !same_shape(&flat->shape, &shape))
        ir_refuse(
            ir,
            "The items of this list differ in shape: they would make arrays of shapes %s and %s.",
            shape_text(&flat->shape).text, shape_text(&shape).text);
    flat->shape = shape;
    flat->has_shape = true;
}

static void flatten(ArrayIrBuilder *ir, FlattenedSequence *flat, PyValue value, Shape shape) {
    charge_work(ir->workspace, 10);
    if (py_is_list_or_tuple(value) || value.kind == PY_RANGE) {
        PyValue items = py_items(ir, value);
        ir_append_axis(ir, &shape, (size_t)items.count);
        for (int i = 0; i < items.count; i++)
            flatten(ir, flat, items.items[i], shape);
        if (!items.count)
            check_not_ragged(ir, flat, shape);
        return;
    }
    if (!py_is_numeric(value))
        ir_refuse(ir, "Expected an array or a number, but this is %s.", py_describe(ir, value));
    for (int axis = 0; value.kind == PY_ARRAY && axis < value.array->shape.rank; axis++)
        ir_append_axis(ir, &shape, value.array->shape.axes[axis]);
    check_not_ragged(ir, flat, shape);
    flat->are_known &= value.kind < PY_COMPUTED_NUMBER;
    flat->dtype = flat->count ? promote_types(flat->dtype, py_dtype_of(value)) : py_dtype_of(value);
    *APPEND(ir->workspace, flat->leaves, flat->count) = value;
}

// `dtype` is DTYPE_COUNT if the leaves are to decide.
static ArrayExpr *array_of_nested(ArrayIrBuilder *ir, PyValue value, Dtype dtype) {
    FlattenedSequence flat = {.are_known = true, .dtype = DTYPE_FLOAT64};
    flatten(ir, &flat, value, (Shape){0});
    dtype = dtype == DTYPE_COUNT ? flat.dtype : dtype;
    if (flat.are_known) {
        ElementValue *values = NEW(ir->workspace, ElementValue, flat.count);
        for (size_t i = 0; i < flat.count; i++)
            values[i] = convert_known_number(ir, flat.leaves[i], dtype);
        return ir_constant(ir, dtype, flat.shape, values);
    }
    ArrayExpr **parts = NEW(ir->workspace, ArrayExpr *, flat.count);
    for (size_t i = 0; i < flat.count; i++)
        parts[i] = ir_ravel(ir, py_to_array_of(ir, flat.leaves[i], dtype));
    return ir_reshape(ir, ir_concatenate(ir, parts, (int)flat.count, 0), flat.shape);
}

ArrayExpr *py_to_array_of(ArrayIrBuilder *ir, PyValue value, Dtype dtype) {
    if (value.kind == PY_ARRAY)
        return ir_cast(ir, value.array, dtype);
    if (value.kind == PY_COMPUTED_NUMBER)
        return convert_computed_number(ir, value.array, dtype);
    if (!py_is_number(value))
        return array_of_nested(ir, value, dtype);
    return ir_constant(ir, dtype, (Shape){0},
                       (ElementValue[]){convert_known_number(ir, value, dtype)});
}

ArrayExpr *py_to_array(ArrayIrBuilder *ir, PyValue value) {
    return py_to_array_of(ir, value, py_is_numeric(value) ? py_dtype_of(value) : DTYPE_COUNT);
}
