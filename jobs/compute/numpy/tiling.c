// NumPy's functions that lay an array's values out in a pattern: tile, repeat and diag.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

// Makes an axis `count` times as long, by repeating either each value or the whole axis.
static ArrayExpr *repeat_along(ArrayIrBuilder *ir, ArrayExpr *array, int axis, size_t count,
                               bool repeats_each) {
    if (count == 1)
        return array;
    Shape shape = array->shape;
    shape.axes[axis] = size_multiply(shape.axes[axis], count);
    array = ir_insert_axis(ir, array, axis + repeats_each);
    Shape copies = array->shape;
    copies.axes[axis + repeats_each] = count;
    return ir_reshape(ir, ir_broadcast(ir, array, copies), shape);
}

static PyValue tile(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    Shape counts = py_to_shape(ir, py_argument(call, "reps"));
    ArrayExpr *array = np_with_leading_axes(ir, py_array_argument(call, "A"), counts.rank);
    for (int i = 0; i < counts.rank; i++)
        array = repeat_along(ir, array, array->shape.rank - counts.rank + i, counts.axes[i], false);
    return py_ndarray(ir, array);
}

static PyValue repeat(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    if (py_is_sequence(py_argument(call, "repeats")))
        ir_refuse(ir, "`repeats` must be one number here. To repeat values unevenly, index with "
                      "their positions, as in x[[0, 0, 1]].");
    size_t count = py_to_length(ir, py_argument(call, "repeats"), "`repeats`");
    int axis;
    ArrayExpr *array = np_array_and_axis(call, py_none(), &axis);
    return py_ndarray(ir, repeat_along(ir, array, axis, count, true));
}

// The diagonal that starts `offset` columns to the right of the corner, or else rows below it.
static ArrayExpr *read_diagonal(ArrayIrBuilder *ir, ArrayExpr *matrix, size_t offset,
                                bool is_below) {
    matrix = is_below ? np_reverse_axes(ir, matrix) : matrix;
    size_t rows = matrix->shape.axes[0], columns = matrix->shape.axes[1];
    size_t length = MIN(rows, columns - MIN(offset, columns));
    if (!length)
        return ir_zeros(ir, matrix->dtype, (Shape){1, {0}});
    return ir_slice(ir, ir_ravel(ir, matrix), 0, (int64_t)offset, length, (int64_t)columns + 1);
}

static ArrayExpr *make_diagonal(ArrayIrBuilder *ir, ArrayExpr *vector, size_t offset,
                                bool is_below) {
    ArrayExpr *parts[] = {vector, ir_zeros(ir, vector->dtype, (Shape){1, {offset}})};
    ArrayExpr *of_rows = ir_insert_axis(ir, offset ? ir_concatenate(ir, parts, 2, 0) : vector, 1);
    ArrayExpr *positions = ir_arange(ir, count_values(of_rows));
    ArrayExpr *columns = ir_with_number(ir, FN_ADD, positions, (double)offset);
    ArrayExpr *is_on = ir_binary(ir, FN_EQUAL, ir_insert_axis(ir, columns, 1), positions);
    ArrayExpr *matrix = ir_where(ir, is_on, of_rows, ir_whole(ir, vector->dtype, 0));
    return is_below ? np_reverse_axes(ir, matrix) : matrix;
}

static PyValue diag(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "v");
    int64_t k = py_integer_argument(call, "k", 0);
    size_t offset = k < 0 ? -(size_t)k : (size_t)k;
    if (array->shape.rank == 1)
        return py_array(ir, make_diagonal(ir, array, offset, k < 0));
    if (array->shape.rank != 2)
        ir_refuse(ir, "np.diag needs a vector or a matrix, but is given %s.",
                  py_describe(ir, py_array(ir, array)));
    return py_view(ir, call->arguments[0], read_diagonal(ir, array, offset, k < 0));
}

const PyBuiltinFunctionEntry tiling_functions[] = {
    {"tile", "A reps", tile},
    {"repeat", "a repeats axis?", repeat, .is_method = true},
    {"diag", "v k?", diag},
    {0},
};
