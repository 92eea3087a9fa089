// NumPy's functions that join arrays, or compare or shift the values along an axis.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

enum { CONCATENATE, STACK, HSTACK, VSTACK }; // the variants of `join`

// The shapes may differ along `free_axis`, which may be NO_AXIS.
static void check_joinable(ArrayIrBuilder *ir, const Shape *first, const Shape *other,
                           int free_axis) {
    Shape needed = *first;
    if (free_axis != NO_AXIS)
        needed.axes[free_axis] = other->axes[free_axis];
    if (!same_shape(other, &needed))
        ir_refuse(ir,
                  "Arrays of shapes %s and %s cannot be joined. Their shapes must be the same%s.",
                  shape_text(first).text, shape_text(other).text,
                  free_axis == NO_AXIS ? "" : ", except along `axis`");
}

static PyValue join(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue given = py_items(ir, call->arguments[0]), axis_given = py_argument(call, "axis");
    int variant = call->builtin->variant, min_rank = variant == VSTACK ? 2 : variant == HSTACK;
    bool stacks = variant == STACK, flattens = axis_given.kind == PY_NONE && !stacks;
    if (!given.count)
        ir_refuse(ir, "`%s` needs at least one array.", call->builtin->name);
    PyValue *arrays = NEW(ir->workspace, PyValue, given.count);
    for (int i = 0; i < given.count; i++) {
        ArrayExpr *array = np_with_leading_axes(ir, py_to_array(ir, given.items[i]), min_rank);
        arrays[i] = py_array(ir, flattens ? ir_ravel(ir, array) : array);
    }
    Dtype dtype = py_dtype_argument(call, np_result_type(ir, arrays, given.count));
    const Shape *first = &arrays[0].array->shape;
    bool has_axis = !flattens && axis_given.kind != PY_UNBOUND;
    PyValue default_axis = py_int(variant == HSTACK && first->rank > 1);
    int axis = py_to_axis(ir, has_axis ? axis_given : default_axis, first->rank + stacks);
    ArrayExpr **parts = NEW(ir->workspace, ArrayExpr *, given.count);
    for (int i = 0; i < given.count; i++) {
        check_joinable(ir, first, &arrays[i].array->shape, stacks ? NO_AXIS : axis);
        ArrayExpr *part = np_cast_same_kind(ir, arrays[i], dtype);
        parts[i] = stacks ? ir_insert_axis(ir, part, axis) : part;
    }
    return py_array(ir, ir_concatenate(ir, parts, given.count, axis));
}

// Joins np.diff's `prepend` and `append` to the array. A number stands for one whole layer.
static ArrayExpr *with_ends(const PyBuiltinCall *call, ArrayExpr *array, int axis) {
    ArrayIrBuilder *ir = call->ir;
    PyValue given[] = {py_argument(call, "prepend"), py_array(ir, array),
                       py_argument(call, "append")};
    Shape layer = array->shape;
    layer.axes[axis] = 1;
    ArrayExpr *parts[LENGTH(given)];
    Dtype dtype = array->dtype;
    int count = 0;
    for (size_t i = 0; i < LENGTH(given); i++) {
        if (given[i].kind == PY_UNBOUND)
            continue;
        ArrayExpr *part = py_to_array(ir, given[i]);
        part = part->shape.rank ? part : ir_broadcast(ir, part, layer);
        check_joinable(ir, &array->shape, &part->shape, axis);
        dtype = promote_types(dtype, part->dtype);
        parts[count++] = part;
    }
    for (int i = 0; i < count; i++)
        parts[i] = ir_cast(ir, parts[i], dtype);
    return ir_concatenate(ir, parts, count, axis);
}

static PyValue diff(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "a");
    size_t order = py_length_argument(call, "n", 1);
    if (!order)
        return py_view(ir, call->arguments[0], array);
    int axis = py_to_axis(ir, py_int(py_integer_argument(call, "axis", -1)), array->shape.rank);
    array = with_ends(call, array, axis);
    MathFunction difference = array->dtype == DTYPE_BOOL ? FN_UNEQUAL : FN_SUBTRACT;
    for (; order && array->shape.axes[axis]; order--) {
        size_t length = array->shape.axes[axis] - 1;
        ArrayExpr *later = ir_slice(ir, array, axis, 1, length, 1);
        array = ir_binary(ir, difference, later, ir_slice(ir, array, axis, 0, length, 1));
    }
    return py_array(ir, array);
}

ArrayExpr *np_take_along_each_axis(ArrayIrBuilder *ir, ArrayExpr *array,
                                   ArrayExpr *const *positions) {
    ArraySelection selection = select_all(array->shape);
    for (int axis = 0; axis < array->shape.rank; axis++)
        selection.shape.axes[axis] =
            positions[axis] ? count_values(positions[axis]) : array->shape.axes[axis];
    for (int axis = 0; axis < array->shape.rank; axis++) {
        if (!positions[axis])
            continue;
        selection.map[axis] = (SourceAxisMapping){NO_AXIS};
        selection.indexes[axis] =
            ir_select(ir, positions[axis], &(ArraySelection){selection.shape, {{axis, 0, 1}}});
    }
    return ir_select(ir, array, &selection);
}

static PyValue roll(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *given = py_array_argument(call, "a"), *positions[MAX_RANK] = {0};
    bool has_axes = py_has_argument(call, "axis");
    ArrayExpr *array = has_axes ? given : ir_ravel(ir, given);
    PyValue axes = py_one_or_more(ir, has_axes ? py_argument(call, "axis") : py_int(0));
    PyValue shifts = py_one_or_more(ir, py_argument(call, "shift"));
    if (axes.count != shifts.count && axes.count != 1 && shifts.count != 1)
        ir_refuse(ir, "np.roll is given %d shifts for %d axes.", shifts.count, axes.count);
    for (int i = 0; i < (axes.count == 1 ? shifts.count : axes.count); i++) {
        int axis = py_to_axis(ir, axes.items[i % axes.count], array->shape.rank);
        size_t length = array->shape.axes[axis];
        ArrayExpr *shift = py_to_array_of(ir, shifts.items[i % shifts.count], DTYPE_INT64);
        shift = ir_with_number(ir, FN_MODULO, ir_broadcast(ir, shift, (Shape){0}), (double)length);
        ArrayExpr *so_far = positions[axis] ? positions[axis] : ir_arange(ir, length);
        ArrayExpr *shifted = ir_binary(ir, FN_SUBTRACT, so_far, shift);
        positions[axis] = ir_with_number(ir, FN_MODULO, shifted, (double)length);
    }
    array = np_take_along_each_axis(ir, array, positions);
    return py_ndarray(ir, ir_reshape(ir, array, given->shape));
}

const PyBuiltinFunctionEntry joining_functions[] = {
    {"concatenate", "arrays axis? -out * dtype?", join, CONCATENATE},
    {"stack", "arrays axis? -out * dtype?", join, STACK},
    {"hstack", "tup * dtype?", join, HSTACK},
    {"vstack", "tup * dtype?", join, VSTACK},
    {"diff", "a n? axis? prepend? append?", diff},
    {"roll", "a shift axis?", roll},
    {0},
};
