// np.pad.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

typedef enum {
    PAD_CONSTANT,
    // These modes repeat the array's own values.
    PAD_EDGE,
    PAD_WRAP,
    PAD_REFLECT,
    PAD_SYMMETRIC,
    // These modes compute each border from the values beside it.
    PAD_LINEAR_RAMP,
    PAD_MAXIMUM,
    PAD_MINIMUM,
    PAD_MEAN,
    PAD_MEDIAN,
} NumpyPadMode;

static const char *const mode_names[] = {"constant",  "edge",        "wrap",    "reflect",
                                         "symmetric", "linear_ramp", "maximum", "minimum",
                                         "mean",      "median",      NULL};

enum { BEFORE, AFTER }; // the sides of an axis

// One call of np.pad.
typedef struct {
    const PyBuiltinCall *call;
    ArrayExpr *array;
    NumpyPadMode mode;
    size_t widths[MAX_RANK][2]; // for each axis and side
    Shape padded;
} NumpyPadCall;

// Broadcasts an argument of np.pad to a pair for each axis, and gives the value for one side.
static ArrayExpr *for_side(const NumpyPadCall *padding, ArrayExpr *pairs, int axis, int side) {
    ArrayIrBuilder *ir = padding->call->ir;
    Shape shape = {2, {(size_t)padding->array->shape.rank, 2}};
    ArraySelection one = {.map = {{NO_AXIS, axis}, {NO_AXIS, side}}};
    return ir_select(ir, ir_broadcast(ir, pairs, shape), &one);
}

static size_t length_for_side(const NumpyPadCall *padding, const char *name, int axis, int side) {
    ArrayIrBuilder *ir = padding->call->ir;
    ArrayExpr *length = for_side(padding, py_array_argument(padding->call, name), axis, side);
    return py_to_length(ir, py_array(ir, length), py_format(ir, "`%s`", name));
}

// Where two borders meet, the constant of the later axis wins.
static ArrayExpr *pad_with_constants(const NumpyPadCall *padding) {
    ArrayIrBuilder *ir = padding->call->ir;
    ArrayExpr *array = padding->array, *zero = ir_whole(ir, array->dtype, 0);
    PyValue given = py_argument(padding->call, "constant_values");
    ArrayExpr *constants = py_is_given(given) ? py_to_array_of(ir, given, array->dtype) : zero;
    ArraySelection inside = select_all(array->shape);
    for (int axis = 0; axis < array->shape.rank; axis++)
        inside.map[axis].start = (int64_t)padding->widths[axis][BEFORE];
    ArrayExpr *filled = ir_broadcast(ir, constants->shape.rank ? zero : constants, padding->padded);
    ArrayExpr *padded = ir_update(ir, filled, &inside, array);
    for (int axis = 0; constants->shape.rank && axis < array->shape.rank; axis++) {
        for (int side = BEFORE; side <= AFTER; side++) {
            ArraySelection border = select_all(padding->padded);
            border.shape.axes[axis] = padding->widths[axis][side];
            if (side == AFTER)
                border.map[axis].start = inside.map[axis].start + (int64_t)array->shape.axes[axis];
            padded = ir_update(ir, padded, &border, for_side(padding, constants, axis, side));
        }
    }
    return padded;
}

// The positions in an axis that its padded form reads.
static ArrayExpr *padded_positions(const NumpyPadCall *padding, int axis) {
    ArrayIrBuilder *ir = padding->call->ir;
    NumpyPadMode mode = padding->mode;
    size_t length = padding->array->shape.axes[axis];
    ArrayExpr *place = ir_arange(ir, padding->padded.axes[axis]);
    place = ir_with_number(ir, FN_SUBTRACT, place, (double)padding->widths[axis][BEFORE]);
    if (mode == PAD_EDGE || length == 1)
        return ir_clamp(ir, place, 0, (double)length - 1);
    if (mode == PAD_WRAP)
        return ir_with_number(ir, FN_MODULO, place, (double)length);
    size_t period = mode == PAD_REFLECT ? 2 * length - 2 : 2 * length;
    place = ir_with_number(ir, FN_MODULO, place, (double)period);
    ArrayExpr *mirror = ir_whole(ir, DTYPE_INT64, period - (mode == PAD_SYMMETRIC));
    return ir_binary(ir, FN_MINIMUM, place, ir_binary(ir, FN_SUBTRACT, mirror, place));
}

static ArrayExpr *pad_with_own_values(const NumpyPadCall *padding) {
    ArrayExpr *positions[MAX_RANK] = {0};
    for (int axis = 0; axis < padding->padded.rank; axis++)
        if (padding->padded.axes[axis] != padding->array->shape.axes[axis])
            positions[axis] = padded_positions(padding, axis);
    return np_take_along_each_axis(padding->call->ir, padding->array, positions);
}

// A border that runs evenly from `end_values` to the array's edge.
static ArrayExpr *ramp(const NumpyPadCall *padding, ArrayExpr *array, int axis, int side) {
    ArrayIrBuilder *ir = padding->call->ir;
    PyValue given = py_argument(padding->call, "end_values");
    ArrayExpr *ends = py_to_array_of(ir, py_is_given(given) ? given : py_int(0), DTYPE_FLOAT64);
    size_t width = padding->widths[axis][side], last = array->shape.axes[axis] - 1;
    ArrayExpr *edge = ir_take(ir, array, axis, ir_whole(ir, DTYPE_INT64, side == AFTER ? last : 0));
    edge = ir_cast(ir, edge, DTYPE_FLOAT64);
    ArrayExpr *values = np_linspace(ir, for_side(padding, ends, axis, side), edge, width, false);
    if (side == AFTER)
        values = ir_flip(ir, values, 1);
    if (!is_float(array->dtype) && array->dtype != DTYPE_BOOL)
        values = ir_unary(ir, FN_FLOOR, values);
    return ir_move_axis(ir, values, 0, axis);
}

// The statistic of the `stat_length` values nearest to one side, with an axis of length 1 there.
static ArrayExpr *statistic(const NumpyPadCall *padding, ArrayExpr *array, int axis, int side) {
    ArrayIrBuilder *ir = padding->call->ir;
    size_t length = array->shape.axes[axis], count = length;
    if (py_has_argument(padding->call, "stat_length"))
        count = length_for_side(padding, "stat_length", axis, side);
    count = MIN(count, length);
    if (!count)
        ir_refuse(ir, "`stat_length` must be at least 1.");
    ArrayExpr *near =
        ir_slice(ir, array, axis, side == AFTER ? (int64_t)(length - count) : 0, count, 1);
    ArrayExpr *result;
    if (padding->mode == PAD_MEDIAN) {
        result = np_median(ir, (NumpyReductionArguments){near, 1U << axis, count});
    } else if (padding->mode == PAD_MEAN) {
        result = ir_reduce(ir, REDUCE_SUM, ir_cast(ir, near, DTYPE_FLOAT64), 1U << axis);
        result = ir_with_number(ir, FN_DIVIDE, result, (double)count);
    } else {
        result =
            ir_reduce(ir, padding->mode == PAD_MAXIMUM ? REDUCE_MAX : REDUCE_MIN, near, 1U << axis);
    }
    if (is_float(result->dtype) && !is_float(array->dtype) && array->dtype != DTYPE_BOOL)
        result = ir_unary(ir, FN_ROUND, result);
    return ir_insert_axis(ir, result, axis);
}

// The axes are padded in order, so the corners are computed from the earlier axes' borders.
static ArrayExpr *pad_with_computed_values(const NumpyPadCall *padding) {
    ArrayIrBuilder *ir = padding->call->ir;
    ArrayExpr *array = padding->array;
    for (int axis = 0; axis < array->shape.rank; axis++) {
        ArrayExpr *borders[2];
        for (int side = BEFORE; side <= AFTER; side++) {
            Shape shape = array->shape;
            shape.axes[axis] = padding->widths[axis][side];
            ArrayExpr *values =
                (padding->mode == PAD_LINEAR_RAMP ? ramp : statistic)(padding, array, axis, side);
            borders[side] = ir_broadcast(ir, ir_cast(ir, values, array->dtype), shape);
        }
        array =
            ir_concatenate(ir, (ArrayExpr *[]){borders[BEFORE], array, borders[AFTER]}, 3, axis);
    }
    return array;
}

static void check_options(const PyBuiltinCall *call, NumpyPadMode mode) {
    static const struct {
        const char *name;
        NumpyPadMode first_mode, last_mode;
    } options[] = {{"constant_values", PAD_CONSTANT, PAD_CONSTANT},
                   {"reflect_type", PAD_REFLECT, PAD_SYMMETRIC},
                   {"end_values", PAD_LINEAR_RAMP, PAD_LINEAR_RAMP},
                   {"stat_length", PAD_MAXIMUM, PAD_MEDIAN}};
    for (size_t i = 0; i < LENGTH(options); i++)
        if (py_has_argument(call, options[i].name) &&
            (mode < options[i].first_mode || mode > options[i].last_mode))
            ir_refuse(call->ir, "`%s` does not apply to mode=\"%s\". Write mode=\"%s\".",
                      options[i].name, mode_names[mode], mode_names[options[i].first_mode]);
    py_choice_argument(call, "reflect_type", (const char *[]){"even", NULL});
}

static PyValue pad(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "array");
    NumpyPadMode mode = (NumpyPadMode)py_choice_argument(call, "mode", mode_names);
    check_options(call, mode);
    NumpyPadCall padding = {call, array, mode, .padded = array->shape};
    for (int axis = 0; axis < array->shape.rank; axis++) {
        for (int side = BEFORE; side <= AFTER; side++) {
            size_t width = length_for_side(&padding, "pad_width", axis, side);
            if (width && !array->shape.axes[axis] && mode != PAD_CONSTANT)
                ir_refuse(ir, "An empty axis can only be padded with a constant.");
            padding.widths[axis][side] = width;
            padding.padded.axes[axis] = size_add(padding.padded.axes[axis], width);
        }
    }
    ArrayExpr *zeros =
        ir_zeros(ir, array->dtype, padding.padded); // refuses a shape that is too large
    if (!count_values(zeros))
        return py_ndarray(ir, zeros);
    if (mode == PAD_CONSTANT)
        return py_ndarray(ir, pad_with_constants(&padding));
    return py_ndarray(ir, mode < PAD_LINEAR_RAMP ? pad_with_own_values(&padding)
                                                 : pad_with_computed_values(&padding));
}

const PyBuiltinFunctionEntry padding_functions[] = {
    {"pad", "array pad_width mode? * constant_values? reflect_type? end_values? stat_length?", pad},
    {0},
};
