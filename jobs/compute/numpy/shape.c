// NumPy's functions that give another view of an array, and the methods that only arrays have.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

static PyValue view_of_first(const PyBuiltinCall *call, ArrayExpr *view) {
    return py_view(call->ir, call->arguments[0], view);
}

// A method takes a shape or axes either as one sequence or as separate arguments.
static PyValue sequence_argument(const PyBuiltinCall *call, const char *name) {
    PyValue given = py_argument(call, name);
    if (!call->builtin->variant)
        return given;
    return given.count == 1 ? given.items[0] : given.count ? given : py_none();
}

ArrayExpr *np_with_trailing_axes(ArrayIrBuilder *ir, ArrayExpr *array, int rank) {
    Shape shape = array->shape;
    while (shape.rank < rank)
        ir_append_axis(ir, &shape, 1);
    return ir_reshape(ir, array, shape);
}

ArrayExpr *np_with_leading_axes(ArrayIrBuilder *ir, ArrayExpr *array, int rank) {
    while (array->shape.rank < rank)
        array = ir_insert_axis(ir, array, 0);
    return array;
}

void np_check_memory_order(const PyBuiltinCall *call) {
    py_choice_argument(call, "order", (const char *[]){"C", "F", "A", "K", NULL});
}

// Reshapes in the argument `order`. The orders "A" and "K" would depend on how NumPy lays out
// memory.
static ArrayExpr *reshape_in_order(const PyBuiltinCall *call, ArrayExpr *array, Shape shape) {
    ArrayIrBuilder *ir = call->ir;
    bool is_column_major = py_choice_argument(call, "order", (const char *[]){"C", "F", NULL});
    if (!is_column_major)
        return ir_reshape(ir, array, shape);
    Shape reversed = {0};
    for (int axis = shape.rank - 1; axis >= 0; axis--)
        ir_append_axis(ir, &reversed, shape.axes[axis]);
    return np_reverse_axes(ir, ir_reshape(ir, np_reverse_axes(ir, array), reversed));
}

static PyValue reshape(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "a");
    PyValue lengths = py_one_or_more(ir, sequence_argument(call, "shape"));
    Shape shape = {0};
    int open_axis = NO_AXIS;
    for (int i = 0; i < lengths.count; i++) {
        const char *what = "The length of an axis";
        bool is_open = open_axis == NO_AXIS && py_to_real(ir, lengths.items[i], what) == -1;
        ir_append_axis(ir, &shape, is_open ? 1 : py_to_length(ir, lengths.items[i], what));
        open_axis = is_open ? i : open_axis;
    }
    size_t known = shape_count(&shape), count = count_values(array);
    if (open_axis != NO_AXIS && (!known || count % known))
        ir_refuse(ir,
                  "An array of shape %s has %zu values, which cannot be divided into parts of %zu.",
                  shape_text(&array->shape).text, count, known);
    if (open_axis != NO_AXIS)
        shape.axes[open_axis] = count / known;
    if (shape_count(&shape) != count)
        ir_refuse(ir,
                  "An array of shape %s has %zu values, and so cannot take the shape %s. Write -1 "
                  "for one axis to have it worked out.",
                  shape_text(&array->shape).text, count, shape_text(&shape).text);
    return view_of_first(call, reshape_in_order(call, array, shape));
}

// The variant is true for `flatten`, which copies.
static PyValue ravel(const PyBuiltinCall *call) {
    ArrayExpr *array = py_array_argument(call, "a");
    ArrayExpr *flat = reshape_in_order(call, array, (Shape){1, {count_values(array)}});
    return call->builtin->variant ? py_array(call->ir, flat) : view_of_first(call, flat);
}

ArrayExpr *np_reverse_axes(ArrayIrBuilder *ir, ArrayExpr *array) {
    int order[MAX_RANK] = {0};
    for (int axis = 0; axis < array->shape.rank; axis++)
        order[axis] = array->shape.rank - 1 - axis;
    return ir_permute(ir, array, order);
}

static PyValue transpose(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "a");
    PyValue axes = sequence_argument(call, "axes");
    if (!py_is_given(axes))
        return view_of_first(call, np_reverse_axes(ir, array));
    axes = py_one_or_more(ir, axes);
    if (py_to_axes(ir, axes, array->shape.rank) != all_axes(array->shape.rank))
        ir_refuse(ir, "`transpose` needs each axis of the shape %s once.",
                  shape_text(&array->shape).text);
    int order[MAX_RANK] = {0};
    for (int axis = 0; axis < axes.count; axis++)
        order[axis] = py_to_axis(ir, axes.items[axis], axes.count);
    return view_of_first(call, ir_permute(ir, array, order));
}

// The variant is true for np.swapaxes.
static PyValue move_axis(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "a");
    int from = py_to_axis(ir, call->arguments[1], array->shape.rank);
    int to = py_to_axis(ir, call->arguments[2], array->shape.rank);
    array = ir_move_axis(ir, array, from, to);
    if (call->builtin->variant && to != from) // the axis that was at `to` has been pushed aside
        array = ir_move_axis(ir, array, to < from ? to + 1 : to - 1, from);
    return view_of_first(call, array);
}

static PyValue flip(const PyBuiltinCall *call) {
    NumpyReductionArguments m = np_reduction_operand(call, "m");
    return view_of_first(call, ir_flip(call->ir, m.array, m.axes));
}

// The variant is the axis.
static PyValue flip_one_axis(const PyBuiltinCall *call) {
    ArrayExpr *m = py_array_argument(call, "m");
    int axis = py_to_axis(call->ir, py_int(call->builtin->variant), m->shape.rank);
    return view_of_first(call, ir_flip(call->ir, m, 1U << axis));
}

static PyValue expand_dims(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "a");
    PyValue axes = py_one_or_more(ir, py_argument(call, "axis"));
    Shape shape = array->shape;
    for (int i = 0; i < axes.count; i++)
        ir_append_axis(ir, &shape, 1);
    return view_of_first(call, np_restore_axes(ir, array, py_to_axes(ir, axes, shape.rank), 0));
}

static PyValue squeeze(const PyBuiltinCall *call) {
    NumpyReductionArguments a = np_reduction_operand(call, "a");
    if (a.count != 1 && py_has_argument(call, "axis"))
        ir_refuse(call->ir, "Only an axis of length 1 can be squeezed out of the shape %s.",
                  shape_text(&a.array->shape).text);
    Shape shape = {0};
    for (int axis = 0; axis < a.array->shape.rank; axis++)
        if (a.array->shape.axes[axis] != 1 || !(a.axes >> axis & 1))
            ir_append_axis(call->ir, &shape, a.array->shape.axes[axis]);
    return view_of_first(call, ir_reshape(call->ir, a.array, shape));
}

// Serves `copy` too, which has no `dtype`.
static PyValue astype(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "a");
    np_check_memory_order(call);
    py_choice_argument(call, "casting", (const char *[]){"unsafe", NULL});
    bool is_none = py_argument(call, "dtype").kind == PY_NONE;
    ArrayExpr *converted =
        ir_cast(ir, array, py_dtype_argument(call, is_none ? DTYPE_FLOAT64 : array->dtype));
    if (converted == array && !py_flag_argument(call, "copy", true))
        return call->arguments[0];
    return (call->arguments[0].identity ? py_ndarray : py_array)(ir, converted);
}

static PyValue item(const PyBuiltinCall *call) {
    if (count_values(call->arguments[0].array) != 1)
        ir_refuse(call->ir, "`item` needs one value, but is given %s.",
                  py_describe(call->ir, call->arguments[0]));
    return py_number(call->ir, ir_reshape(call->ir, call->arguments[0].array, (Shape){0}));
}

static PyValue sort_in_place(const PyBuiltinCall *call) {
    if (py_argument(call, "axis").kind == PY_NONE)
        ir_refuse(call->ir, "The method `sort` needs one axis. Write np.sort(x, axis=None).");
    return view_of_first(call, np_sort(call).array);
}

PyValue np_shape_as_tuple(ArrayIrBuilder *ir, const Shape *shape) {
    PyValue lengths[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        lengths[axis] = py_int(shape->axes[axis]);
    return py_container(ir, PY_TUPLE, lengths, shape->rank);
}

static PyValue shape_of(const PyBuiltinCall *call) {
    return np_shape_as_tuple(call->ir, &py_array_argument(call, "a")->shape);
}

static PyValue rank_of(const PyBuiltinCall *call) {
    return py_int(py_array_argument(call, "a")->shape.rank);
}

static PyValue size_of(const PyBuiltinCall *call) {
    return py_int(np_reduction_operand(call, "a").count);
}

const PyBuiltinFunctionEntry shape_functions[] = {
    {"reshape", "a shape order?", reshape},
    {"ravel", "a order?", ravel, .is_method = true},
    {"transpose", "a axes?", transpose},
    {"moveaxis", "a source destination", move_axis, false},
    {"swapaxes", "a axis1 axis2", move_axis, true, .is_method = true},
    {"flip", "m axis?", flip},
    {"flipud", "m", flip_one_axis, 0},
    {"fliplr", "m", flip_one_axis, 1},
    {"expand_dims", "a axis", expand_dims},
    {"squeeze", "a axis?", squeeze, .is_method = true},
    {"copy", "a order?", astype, .is_method = true},
    {"astype", "a dtype * copy?", astype},
    {"shape", "a", shape_of},
    {"ndim", "a", rank_of},
    {"size", "a axis?", size_of},
    {0},
};

const PyBuiltinFunctionEntry array_methods[] = {
    {"reshape", "a *shape order?", reshape, true},
    {"transpose", "a *axes", transpose, true},
    {"flatten", "a order?", ravel, true},
    {"astype", "a dtype order? casting? * copy?", astype},
    {"item", "a", item},
    {"sort", SORT_PARAMETERS, sort_in_place, .mutates = true},
    {0},
};
