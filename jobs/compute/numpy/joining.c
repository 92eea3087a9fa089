// NumPy's functions that join arrays, or shift or extend one along its axes.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

enum { CONCATENATE, STACK }; // the variants of `join`

static PyValue join(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    PyValue given = py_items(ir, call->arguments[0]), axis_given = py_argument(call, "axis");
    bool stacks = call->builtin->variant == STACK, flattens = axis_given.kind == PY_NONE && !stacks;
    if (!given.count)
        ir_refuse(ir, "`%s` needs at least one array.", call->builtin->name);
    PyValue *values = NEW(ir->workspace, PyValue, given.count);
    for (int i = 0; i < given.count; i++)
        values[i] = py_array(ir, py_to_array(ir, given.items[i]));
    Dtype dtype = np_result_type(ir, values, given.count);
    int axis = flattens ? 0
                        : py_to_axis(ir, axis_given.kind == PY_UNBOUND ? py_int(0) : axis_given,
                                     values[0].array->shape.rank + stacks);
    ArrayExpr **parts = NEW(ir->workspace, ArrayExpr *, given.count);
    for (int i = 0; i < given.count; i++) {
        Shape shape = values[i].array->shape, first = values[0].array->shape;
        first.axes[axis] = stacks ? first.axes[axis] : shape.axes[axis];
        if (!flattens && !same_shape(&shape, &first))
            ir_refuse(
                ir, "Arrays of shapes %s and %s cannot be joined. Their shapes must be the same%s.",
                shape_text(&values[0].array->shape).text, shape_text(&shape).text,
                stacks ? "" : ", except along `axis`");
        ArrayExpr *part = ir_cast(ir, values[i].array, dtype);
        parts[i] = flattens ? ir_ravel(ir, part) : stacks ? ir_insert_axis(ir, part, axis) : part;
    }
    return py_array(ir, ir_concatenate(ir, parts, given.count, axis));
}

static PyValue diff(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "a");
    PyValue given = py_argument(call, "n");
    size_t order = py_is_given(given) ? py_to_length(ir, given, "`n`") : 1;
    int axis = py_to_axis(ir, py_int(py_integer_argument(call, "axis", -1)), array->shape.rank);
    if (!order)
        return py_view(ir, call->arguments[0], array);
    for (size_t length = array->shape.axes[axis]; order && length; order--) {
        ArrayExpr *later = ir_slice(ir, array, axis, 1, --length, 1);
        array = ir_binary(ir, array->dtype == DTYPE_BOOL ? FN_UNEQUAL : FN_SUBTRACT, later,
                          ir_slice(ir, array, axis, 0, length, 1));
    }
    return py_array(ir, array);
}

// Reads along each axis at the positions in a vector, or straight through where that is NULL.
static ArrayExpr *take_along_each_axis(ArrayProgram *ir, ArrayExpr *array,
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
    ArrayProgram *ir = call->ir;
    ArrayExpr *given = py_array_argument(call, "a"), *positions[MAX_RANK] = {0};
    bool has_axes = py_is_given(py_argument(call, "axis"));
    ArrayExpr *array = has_axes ? given : ir_ravel(ir, given);
    PyValue axes = py_one_or_more(ir, has_axes ? py_argument(call, "axis") : py_int(0));
    PyValue shifts = py_one_or_more(ir, py_argument(call, "shift"));
    if (axes.count != shifts.count && axes.count != 1 && shifts.count != 1)
        ir_refuse(ir, "np.roll is given %d shifts for %d axes.", shifts.count, axes.count);
    for (int i = 0; i < (axes.count == 1 ? shifts.count : axes.count); i++) {
        int axis = py_to_axis(ir, axes.items[i % axes.count], array->shape.rank);
        size_t length = array->shape.axes[axis];
        ArrayExpr *shift = ir_broadcast(
            ir, py_to_array_of(ir, shifts.items[i % shifts.count], DTYPE_INT64), (Shape){0});
        ArrayExpr *shifted = ir_binary(
            ir, FN_SUBTRACT, positions[axis] ? positions[axis] : ir_arange(ir, length), shift);
        positions[axis] = ir_with_number(ir, FN_MODULO, shifted, (double)length);
    }
    return py_array(ir, ir_reshape(ir, take_along_each_axis(ir, array, positions), given->shape));
}

typedef enum { PAD_CONSTANT, PAD_EDGE, PAD_WRAP, PAD_REFLECT, PAD_SYMMETRIC } NumpyPadMode;

// The positions in an axis that its padded form reads.
static ArrayExpr *padded_positions(ArrayProgram *ir, NumpyPadMode mode, size_t length,
                                   size_t before, size_t padded) {
    if (!length)
        ir_refuse(ir, "An empty axis can only be padded with a constant.");
    ArrayExpr *place = ir_with_number(ir, FN_SUBTRACT, ir_arange(ir, padded), (double)before);
    if (mode == PAD_EDGE || length == 1)
        return ir_with_number(ir, FN_MINIMUM, ir_with_number(ir, FN_MAXIMUM, place, 0),
                              (double)length - 1);
    size_t period = mode == PAD_WRAP ? length : mode == PAD_REFLECT ? 2 * length - 2 : 2 * length;
    place = ir_with_number(ir, FN_MODULO, place, (double)period);
    ArrayExpr *mirrored = ir_binary(
        ir, FN_SUBTRACT, ir_whole(ir, DTYPE_INT64, period - (mode == PAD_SYMMETRIC)), place);
    return mode == PAD_WRAP ? place : ir_binary(ir, FN_MINIMUM, place, mirrored);
}

// Broadcasts an argument of np.pad to a pair for each axis, and gives the value for one side.
static ArrayExpr *for_side(ArrayProgram *ir, ArrayExpr *pairs, int rank, int axis, int side) {
    ArraySelection one = {.map = {{NO_AXIS, axis}, {NO_AXIS, side}}};
    return ir_select(ir, ir_broadcast(ir, pairs, (Shape){2, {(size_t)rank, 2}}), &one);
}

// Where two borders meet, the constant of the later axis wins.
static ArrayExpr *pad_with_constants(const PyBuiltinCall *call, ArrayExpr *array,
                                     const ArraySelection *inside, Shape shape) {
    ArrayProgram *ir = call->ir;
    PyValue given = py_argument(call, "constant_values");
    ArrayExpr *constants = py_to_array_of(ir, py_is_given(given) ? given : py_int(0), array->dtype);
    ArrayExpr *padded = ir_update(
        ir,
        ir_broadcast(ir, constants->shape.rank ? ir_whole(ir, array->dtype, 0) : constants, shape),
        inside, array);
    for (int i = 0; constants->shape.rank && i < 2 * shape.rank; i++) {
        int axis = i / 2, side = i % 2;
        size_t before = (size_t)inside->map[axis].start, end = before + array->shape.axes[axis];
        ArraySelection border = select_all(shape);
        border.map[axis].start = side ? (int64_t)end : 0;
        border.shape.axes[axis] = side ? shape.axes[axis] - end : before;
        padded = ir_update(ir, padded, &border, for_side(ir, constants, shape.rank, axis, side));
    }
    return padded;
}

static PyValue pad(const PyBuiltinCall *call) {
    static const char *const modes[] = {"constant", "edge", "wrap", "reflect", "symmetric", NULL};
    ArrayProgram *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "array"),
              *widths = py_array_argument(call, "pad_width");
    NumpyPadMode mode = (NumpyPadMode)py_to_choice(ir, py_argument(call, "mode"), "`mode`", modes);
    if (mode != PAD_CONSTANT && py_is_given(py_argument(call, "constant_values")))
        ir_refuse(ir, "`constant_values` applies only to mode=\"constant\".");
    ArraySelection inside = select_all(array->shape);
    ArrayExpr *positions[MAX_RANK] = {0};
    Shape shape = array->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        size_t sides[2], length = shape.axes[axis];
        for (int side = 0; side < 2; side++)
            sides[side] = py_to_length(
                ir, py_array(ir, for_side(ir, widths, shape.rank, axis, side)), "A pad's width");
        shape.axes[axis] = size_add(length, size_add(sides[0], sides[1]));
        inside.map[axis].start = (int64_t)sides[0];
        if (mode != PAD_CONSTANT && shape.axes[axis] != length)
            positions[axis] = padded_positions(ir, mode, length, sides[0], shape.axes[axis]);
    }
    return py_array(ir, mode == PAD_CONSTANT ? pad_with_constants(call, array, &inside, shape)
                                             : take_along_each_axis(ir, array, positions));
}

const PyBuiltin joining_functions[] = {
    {"concatenate", "arrays axis? -out", join, CONCATENATE},
    {"stack", "arrays axis? -out", join, STACK},
    {"diff", "a n? axis? -prepend -append", diff},
    {"roll", "a shift axis?", roll},
    {"pad", "array pad_width mode? * constant_values?", pad},
    {0},
};
