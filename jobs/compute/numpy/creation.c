// NumPy's functions that make new arrays.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

enum { FILL_ZEROS, FILL_ONES, FILL_GIVEN }; // the variants of the functions that fill an array

static Dtype dtype_argument(const PyBuiltinCall *call, Dtype fallback) {
    return py_to_dtype(call->ir, py_argument(call, "dtype"), fallback);
}

// The variant is true for np.asarray, which gives back an array that needs no converting.
static PyValue array(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    PyValue object = call->arguments[0];
    bool has_dtype = py_is_given(py_argument(call, "dtype"));
    ArrayExpr *made =
        has_dtype ? py_to_array_of(ir, object, dtype_argument(call, 0)) : py_to_array(ir, object);
    bool may_share = call->builtin->variant || !py_flag_argument(call, "copy", true);
    return may_share && object.kind == PY_ARRAY && object.identity && object.array == made
               ? object
               : py_ndarray(ir, made);
}

static PyValue filled(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    bool is_given = call->builtin->variant == FILL_GIVEN;
    PyValue fill = is_given ? py_argument(call, "fill_value") : py_float(call->builtin->variant);
    bool has_model = py_argument(call, "a").kind != PY_UNBOUND;
    ArrayExpr *model = py_to_array(ir, has_model ? py_argument(call, "a") : fill);
    PyValue shape = py_argument(call, "shape");
    ArrayExpr *value = py_to_array_of(ir, fill, dtype_argument(call, model->dtype));
    return py_ndarray(
        ir, ir_broadcast(ir, value,
                         has_model && !py_is_given(shape) ? model->shape : py_to_shape(ir, shape)));
}

static size_t count_steps(ArrayProgram *ir, PyValue start, PyValue stop, PyValue step) {
    PyValue distance = py_number_binary(ir, FN_SUBTRACT, stop, start);
    double steps = ceil(
        py_to_real(ir, py_number_binary(ir, FN_DIVIDE, distance, step), "The length of np.arange"));
    if (!isfinite(steps))
        ir_refuse(ir, "The bounds of np.arange must be finite.");
    return (size_t)fmin(fmax(steps, 0), 0x1p63);
}

// As in NumPy, the first two values are converted to the type, and their difference is the step.
static PyValue arange(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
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
    if ((dtype = dtype_argument(call, dtype)) == DTYPE_BOOL)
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

ArrayExpr *np_linspace(ArrayProgram *ir, ArrayExpr *start, ArrayExpr *stop, size_t count,
                       bool has_endpoint) {
    ArrayExpr *span = ir_binary(ir, FN_SUBTRACT, stop, start), *positions = ir_arange(ir, count);
    for (int axis = 0; axis < span->shape.rank; axis++)
        positions = ir_insert_axis(ir, positions, 1);
    double steps = (double)count - has_endpoint;
    ArrayExpr *step = ir_with_number(ir, FN_DIVIDE, span, fmax(steps, 1));
    ArrayExpr *values = ir_binary(
        ir, FN_ADD, ir_binary(ir, FN_MULTIPLY, ir_cast(ir, positions, span->dtype), step), start);
    return has_endpoint && count > 1
               ? ir_where(ir, ir_with_number(ir, FN_EQUAL, positions, steps), stop, values)
               : values;
}

static PyValue linspace(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    PyValue ends[] = {call->arguments[0], call->arguments[1], py_float(0)},
            count = py_argument(call, "num");
    Dtype own = np_result_type(ir, ends, LENGTH(ends)), dtype = dtype_argument(call, own);
    ArrayExpr *start = py_to_array_of(ir, ends[0], own), *stop = py_to_array_of(ir, ends[1], own);
    ArrayExpr *values =
        np_linspace(ir, start, stop, py_is_given(count) ? py_to_length(ir, count, "`num`") : 50,
                    py_flag_argument(call, "endpoint", true));
    bool is_integer = !is_float(dtype) && dtype != DTYPE_BOOL;
    return py_array(ir, ir_cast(ir, is_integer ? ir_unary(ir, FN_FLOOR, values) : values, dtype));
}

static PyValue eye(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    PyValue given = py_argument(call, "M");
    size_t rows = py_to_length(ir, py_argument(call, "N"), "`N`"),
           columns = py_is_given(given) ? py_to_length(ir, given, "`M`") : rows;
    ArrayExpr *ones_at =
        ir_with_number(ir, FN_ADD, ir_arange(ir, rows), (double)py_integer_argument(call, "k", 0));
    ArrayExpr *is_one =
        ir_binary(ir, FN_EQUAL, ir_insert_axis(ir, ones_at, 1), ir_arange(ir, columns));
    return py_array(ir, ir_cast(ir, is_one, dtype_argument(call, DTYPE_FLOAT64)));
}

static PyValue meshgrid(const PyBuiltinCall *call) {
    ArrayProgram *ir = call->ir;
    PyValue vectors = call->arguments[0], grids[MAX_RANK];
    bool swaps = !py_to_choice(ir, py_argument(call, "indexing"), "`indexing`",
                               (const char *[]){"xy", "ij", NULL}) &&
                 vectors.count > 1;
    ArrayExpr *flat[MAX_RANK];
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

const PyBuiltin creation_functions[] = {
    {"array", "object dtype? * copy?", array, false},
    {"asarray", "a dtype?", array, true},
    {"zeros", "shape dtype?", filled, FILL_ZEROS},
    {"empty", "shape dtype?", filled, FILL_ZEROS},
    {"ones", "shape dtype?", filled, FILL_ONES},
    {"full", "shape fill_value dtype?", filled, FILL_GIVEN},
    {"zeros_like", "a dtype? * shape?", filled, FILL_ZEROS},
    {"empty_like", "a dtype? * shape?", filled, FILL_ZEROS},
    {"ones_like", "a dtype? * shape?", filled, FILL_ONES},
    {"full_like", "a fill_value dtype? * shape?", filled, FILL_GIVEN},
    {"arange", "start? stop? step? dtype?", arange},
    {"linspace", "start stop num? endpoint? -retstep dtype?", linspace},
    {"eye", "N M? k? dtype?", eye},
    {"meshgrid", "*xi indexing?", meshgrid},
    {0},
};
