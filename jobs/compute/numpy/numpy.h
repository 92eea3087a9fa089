// NumPy 2 for array formulas: its operators, its indexing, and the tables of its functions.
//
// Each function checks shapes and chooses types as NumPy does, and describes its result in the IR
// (ir/ir.h). What NumPy would raise an exception for is refused while compiling, or, if only the
// data can show it, fails the job. What Kiln cannot do as NumPy does is refused too.
#pragma once

#include "jobs/compute/python/value.h"
#include "kernels/count/node.h"

// Operators and item-by-item functions (operators.c, matmul.c)

// The type in which NumPy combines the values, where Python's numbers adapt to the arrays.
Dtype np_result_type(ArrayIrBuilder *ir, const PyValue *values, int count);

// Applies a function as NumPy's ufunc does. FN_FLOAT stands for the unary +.
PyValue np_unary(ArrayIrBuilder *ir, MathFunction function, PyValue a);
PyValue np_binary_ufunc(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b);
// Applies an operator of arrays, which is nearly always the same as its ufunc.
PyValue np_binary(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b);
PyValue np_where(ArrayIrBuilder *ir, PyValue condition, PyValue a, PyValue b);
PyValue np_matmul(ArrayIrBuilder *ir, PyValue a, PyValue b);

// The array `target` after `target += operand`, or the like with another function.
PyValue np_in_place(ArrayIrBuilder *ir, MathFunction function, PyValue target, PyValue operand);

// Converts an operand to the `dtype=` of a function, which may narrow it but not lower its kind.
ArrayExpr *np_cast_same_kind(ArrayIrBuilder *ir, PyValue value, Dtype dtype);

ArrayExpr *np_is_nan(ArrayIrBuilder *ir, ArrayExpr *array);

// Indexing (indexing.c)

PyValue np_get_item(ArrayIrBuilder *ir, PyValue array, PyValue key);
// The array after `array[key] = value`.
PyValue np_set_item(ArrayIrBuilder *ir, PyValue array, PyValue key, PyValue value);
// The array after `array[key] += operand`, or the like with another function.
PyValue np_update_item(ArrayIrBuilder *ir, MathFunction function, PyValue array, PyValue key,
                       PyValue operand);

// Shared by the functions

// An array and the axes that a function reduces, from the arguments `a` and `axis`.
typedef struct {
    ArrayExpr *array;
    unsigned axes; // a bit for each reduced axis
    size_t count;  // how many values each result is made from
} NumpyReductionArguments;

NumpyReductionArguments np_reduction_operand(const PyBuiltinCall *call, const char *array_name);
// Gives a reduction's result an axis of length 1 for each of `axes`, behind its first `leading`.
ArrayExpr *np_restore_axes(ArrayIrBuilder *ir, ArrayExpr *result, unsigned axes, int leading);
// Gives a reduction's result to the formula, with its axes restored if `keepdims` is true.
PyValue np_reduction_result(const PyBuiltinCall *call, ArrayExpr *result, unsigned axes,
                            int leading);

ArrayExpr *np_median(ArrayIrBuilder *ir, NumpyReductionArguments a);

// Reads along each axis at the positions in a vector, or straight through where that is NULL.
ArrayExpr *np_take_along_each_axis(ArrayIrBuilder *ir, ArrayExpr *array,
                                   ArrayExpr *const *positions);

// Appends axes of length 1 until the array has `rank` axes.
ArrayExpr *np_with_trailing_axes(ArrayIrBuilder *ir, ArrayExpr *array, int rank);

// The same, but the new axes come first.
ArrayExpr *np_with_leading_axes(ArrayIrBuilder *ir, ArrayExpr *array, int rank);

// The greatest finite value of a float type.
double np_max_float(Dtype dtype);
// An attribute of np.finfo(dtype) or np.iinfo(dtype). Refuses the formula if there is none.
PyValue np_type_limit(ArrayIrBuilder *ir, Dtype dtype, StringView name);

// Accepts any `order` of a new array in memory, since no formula can tell them apart.
void np_check_memory_order(const PyBuiltinCall *call);

// Reads the arguments `a` and `axis`. If the axis is None, the array is flattened.
ArrayExpr *np_array_and_axis(const PyBuiltinCall *call, PyValue default_axis, int *axis);

#define SORT_PARAMETERS "a axis? kind? -order * stable?"
PyValue np_sort(const PyBuiltinCall *call);

// The array's .shape.
PyValue np_shape_as_tuple(ArrayIrBuilder *ir, const Shape *shape);

// The array's .T.
ArrayExpr *np_reverse_axes(ArrayIrBuilder *ir, ArrayExpr *array);

// Sorts along the last axis, and gives the values or their positions.
ArrayExpr *np_sort_lines(ArrayIrBuilder *ir, ArrayExpr *array, bool gives_positions);

// The `count` evenly spaced values of np.linspace, in a float type.
ArrayExpr *np_linspace(ArrayIrBuilder *ir, ArrayExpr *start, ArrayExpr *stop, size_t count,
                       bool has_endpoint);

// Runs the count op (kernels/count/node.h) on a vector of bins. `weights` may be NULL.
ArrayExpr *np_count_bins(ArrayIrBuilder *ir, BinStatistic statistic, ArrayExpr *bins,
                         ArrayExpr *weights, size_t length);

// The tables, each in the file of that name
extern const PyBuiltinFunctionEntry counting_functions[], creation_functions[], item_functions[],
    joining_functions[], matmul_functions[], padding_functions[], quantile_functions[],
    reduction_functions[], shape_functions[], sorting_functions[], tiling_functions[],
    type_limits_functions[];
extern const PyBuiltinFunctionEntry linalg_functions[];    // in reduction.c
extern const PyBuiltinFunctionEntry array_methods[];       // in shape.c
extern const PyBuiltinFunctionEntry np_random_functions[]; // in random.c
extern const PyModuleFunctionTables rng_module;
