// NumPy's functions that make new arrays.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

enum { FILL_ZEROS, FILL_ONES, FILL_GIVEN }; // the variants of the functions that fill an array

// The variant is true for np.asarray, which gives back an array that needs no converting.
static PyValue array(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue object = call->arguments[0];
    np_check_memory_order(call);
    Dtype dtype = py_dtype_argument(call, DTYPE_COUNT);
    ArrayExpr *made =
        dtype == DTYPE_COUNT ? py_to_array(ir, object) : py_to_array_of(ir, object, dtype);
    bool may_share = call->builtin->variant || py_argument(call, "copy").kind == PY_NONE ||
                     !py_flag_argument(call, "copy", true);
    bool shares = may_share && object.kind == PY_ARRAY && object.identity && object.array == made;
    for (int64_t rank = py_integer_argument(call, "ndmin", 0); made->shape.rank < rank;)
        made = ir_insert_axis(ir, made, 0);
    return shares ? py_view(ir, object, made) : py_ndarray(ir, made);
}

static PyValue filled(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    bool is_given = call->builtin->variant == FILL_GIVEN;
    PyValue fill = is_given ? py_argument(call, "fill_value") : py_float(call->builtin->variant);
    bool has_model = py_argument(call, "a").kind != PY_UNBOUND;
    ArrayExpr *model = py_to_array(ir, has_model ? py_argument(call, "a") : fill);
    np_check_memory_order(call);
    ArrayExpr *value = py_to_array_of(ir, fill, py_dtype_argument(call, model->dtype));
    bool has_shape = !has_model || py_has_argument(call, "shape");
    Shape shape = has_shape ? py_to_shape(ir, py_argument(call, "shape")) : model->shape;
    return py_ndarray(ir, ir_broadcast(ir, value, shape));
}

static size_t count_steps(ArrayIrBuilder *ir, PyValue start, PyValue stop, PyValue step) {
    PyValue distance = py_number_binary(ir, FN_SUBTRACT, stop, start);
    PyValue quotient = py_number_binary(ir, FN_DIVIDE, distance, step);
    double steps = ceil(py_to_real(ir, quotient, "The length of np.arange"));
    if (!isfinite(steps))
        ir_refuse(ir, "The bounds of np.arange must be finite.");
    return (size_t)fmin(fmax(steps, 0), 0x1p63);
}

// As in NumPy, the first two values are converted to the type, and their difference is the step.
static PyValue arange(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue given[] = {call->arguments[0], call->arguments[1], call->arguments[2]};
    bool has_stop = py_is_given(given[1]);
    PyValue bounds[] = {has_stop && py_is_given(given[0]) ? given[0] : py_int(0), given[has_stop],
                        py_is_given(given[2]) ? given[2] : py_int(1)};
    Dtype dtype = DTYPE_INT64;
    for (size_t i = 0; i < LENGTH(bounds); i++) {
        ArrayExpr *bound = ir_broadcast(ir, py_to_array(ir, bounds[i]), (Shape){0});
        dtype = promote_types(dtype, bound->dtype);
        bounds[i] = py_number(ir, bound);
    }
    dtype = py_dtype_argument(call, dtype);
    if (dtype == DTYPE_BOOL)
        ir_refuse(ir, "np.arange cannot count in bool.");
    size_t count = count_steps(ir, bounds[0], bounds[1], bounds[2]);
    Dtype wide = is_float(dtype) ? promote_types(dtype, DTYPE_FLOAT32) : DTYPE_INT64;
    ArrayExpr *first = ir_cast(ir, py_to_array_of(ir, bounds[0], dtype), wide);
    PyValue next = count > 1 ? py_number_binary(ir, FN_ADD, bounds[0], bounds[2]) : bounds[0];
    ArrayExpr *step =
        ir_binary(ir, FN_SUBTRACT, ir_cast(ir, py_to_array_of(ir, next, dtype), wide), first);
    ArrayExpr *values = ir_cast(ir, ir_arange(ir, count), wide);
    if (has_stop || py_is_given(given[2]))
        values = ir_binary(ir, FN_ADD, ir_binary(ir, FN_MULTIPLY, values, step), first);
    return py_array(ir, ir_cast(ir, values, dtype));
}

ArrayExpr *np_linspace(ArrayIrBuilder *ir, ArrayExpr *start, ArrayExpr *stop, size_t count,
                       bool has_endpoint) {
    ArrayExpr *span = ir_binary(ir, FN_SUBTRACT, stop, start);
    ArrayExpr *positions = np_with_trailing_axes(ir, ir_arange(ir, count), 1 + span->shape.rank);
    double steps = (double)count - has_endpoint;
    ArrayExpr *step = ir_with_number(ir, FN_DIVIDE, span, fmax(steps, 1));
    ArrayExpr *offsets = ir_binary(ir, FN_MULTIPLY, ir_cast(ir, positions, span->dtype), step);
    ArrayExpr *values = ir_binary(ir, FN_ADD, offsets, start);
    if (!has_endpoint || count < 2)
        return values;
    return ir_where(ir, ir_with_number(ir, FN_EQUAL, positions, steps), stop, values);
}

static PyValue linspace(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue ends[] = {call->arguments[0], call->arguments[1], py_float(0)};
    Dtype own = np_result_type(ir, ends, LENGTH(ends)), dtype = py_dtype_argument(call, own);
    ArrayExpr *start = py_to_array_of(ir, ends[0], own), *stop = py_to_array_of(ir, ends[1], own);
    size_t count = py_length_argument(call, "num", 50);
    bool has_endpoint = py_flag_argument(call, "endpoint", true);
    ArrayExpr *values = np_linspace(ir, start, stop, count, has_endpoint);
    if (!is_float(dtype) && dtype != DTYPE_BOOL)
        values = ir_unary(ir, FN_FLOOR, values);
    int axis = py_to_axis(ir, py_int(py_integer_argument(call, "axis", 0)), values->shape.rank);
    PyValue result = py_array(ir, ir_move_axis(ir, ir_cast(ir, values, dtype), 0, axis));
    if (!py_flag_argument(call, "retstep", false))
        return result;
    double steps = (double)count - has_endpoint;
    ArrayExpr *step = ir_with_number(ir, FN_DIVIDE, ir_binary(ir, FN_SUBTRACT, stop, start), steps);
    PyValue pair[] = {result, steps > 0 ? py_array(ir, step) : py_float(NAN)};
    return py_container(ir, PY_TUPLE, pair, 2);
}

static PyValue eye(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    size_t rows = py_to_length(ir, py_argument(call, "N"), "`N`");
    size_t columns = py_length_argument(call, "M", rows);
    ArrayExpr *ones_at =
        ir_with_number(ir, FN_ADD, ir_arange(ir, rows), (double)py_integer_argument(call, "k", 0));
    ArrayExpr *is_one =
        ir_binary(ir, FN_EQUAL, ir_insert_axis(ir, ones_at, 1), ir_arange(ir, columns));
    return py_array(ir, ir_cast(ir, is_one, py_dtype_argument(call, DTYPE_FLOAT64)));
}

static PyValue meshgrid(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue vectors = call->arguments[0], grids[MAX_RANK];
    bool is_matrix_order = py_choice_argument(call, "indexing", (const char *[]){"xy", "ij", NULL});
    bool swaps = !is_matrix_order && vectors.count > 1;
    ArrayExpr *flat[MAX_RANK] = {0};
    Shape shape = {0};
    for (int axis = 0; axis < vectors.count; axis++) {
        ArrayExpr *vector =
            ir_ravel(ir, py_to_array(ir, vectors.items[swaps && axis < 2 ? 1 - axis : axis]));
        flat[ir_append_axis(ir, &shape, count_values(vector))] = vector;
    }
    for (int axis = 0; axis < vectors.count; axis++)
        grids[swaps && axis < 2 ? 1 - axis : axis] =
            py_array(ir, ir_select(ir, flat[axis], &(ArraySelection){shape, {{axis, 0, 1}}}));
    return py_container(ir, PY_TUPLE, grids, vectors.count);
}

const PyBuiltinFunctionEntry creation_functions[] = {
    {"array", "object dtype? * copy? order? ndmin?", array, false},
    {"asarray", "a dtype? order?", array, true},
    {"zeros", "shape dtype? order?", filled, FILL_ZEROS},
    {"empty", "shape dtype? order?", filled, FILL_ZEROS},
    {"ones", "shape dtype? order?", filled, FILL_ONES},
    {"full", "shape fill_value dtype? order?", filled, FILL_GIVEN},
    {"zeros_like", "a dtype? order? * shape?", filled, FILL_ZEROS},
    {"empty_like", "a dtype? order? * shape?", filled, FILL_ZEROS},
    {"ones_like", "a dtype? order? * shape?", filled, FILL_ONES},
    {"full_like", "a fill_value dtype? order? * shape?", filled, FILL_GIVEN},
    {"arange", "start? stop? step? dtype?", arange},
    {"linspace", "start stop num? endpoint? retstep? dtype? axis?", linspace},
    {"eye", "N M? k? dtype?", eye},
    {"meshgrid", "*xi indexing?", meshgrid},
    {0},
};
