// Makes the expressions for arrays of given values, for item-by-item work, for reductions and for
// tuned ops.
#include "base/size.h"
#include "jobs/compute/ir/schedule.h"

ArrayExpr *ir_input(ArrayIrBuilder *ir, Tensor tensor) {
    Tensor *input = NEW(ir->workspace, Tensor, 1);
    *input = tensor;
    return ir_add(ir, (ArrayExpr){EXPR_INPUT, tensor.dtype, tensor.shape, .input = input});
}

static ArrayExpr *number_of(ArrayIrBuilder *ir, Dtype dtype, ElementValue value) {
    return ir_add(ir, (ArrayExpr){EXPR_NUMBER, dtype, .number = value});
}

ArrayExpr *ir_constant(ArrayIrBuilder *ir, Dtype dtype, Shape shape, const ElementValue *values) {
    return shape.rank ? ir_add(ir, (ArrayExpr){EXPR_CONSTANT, dtype, shape, .values = values})
                      : number_of(ir, dtype, *values);
}

ArrayExpr *ir_real(ArrayIrBuilder *ir, Dtype dtype, double value) {
    return number_of(ir, dtype, element_from_real(dtype, value));
}

ArrayExpr *ir_whole(ArrayIrBuilder *ir, Dtype dtype, Int128 value) {
    return number_of(ir, dtype, element_from_whole(dtype, value));
}

ArrayExpr *ir_zeros(ArrayIrBuilder *ir, Dtype dtype, Shape shape) {
    return ir_broadcast(ir, ir_whole(ir, dtype, 0), shape);
}

ArrayExpr *ir_arange(ArrayIrBuilder *ir, size_t length) {
    return ir_add(ir, (ArrayExpr){EXPR_ARANGE, DTYPE_INT64, {1, {length}}});
}

ArrayExpr *ir_folded(ArrayIrBuilder *ir, ArrayExpr *expr) {
    ElementValue value;
    return !expr->shape.rank && ir_fold(ir, expr, 0, &value) ? number_of(ir, expr->dtype, value)
                                                             : expr;
}

ArrayExpr *ir_cast(ArrayIrBuilder *ir, ArrayExpr *array, Dtype dtype) {
    if (array->dtype == dtype)
        return array;
    return ir_folded(ir, ir_add(ir, (ArrayExpr){EXPR_CAST, dtype, array->shape, &array, 1}));
}

static ArrayExpr *apply(ArrayIrBuilder *ir, MathFunction function, ArrayExpr **operands,
                        int count) {
    Shape shape = {0};
    for (int i = 0; i < count; i++)
        shape = ir_common_shape(ir, shape, operands[i]->shape);
    for (int i = 0; i < count; i++)
        operands[i] = operands[i]->shape.rank ? ir_broadcast(ir, operands[i], shape) : operands[i];
    bool gives_bool = is_comparison(function) || function == FN_NOT || function == FN_IS_FINITE;
    Dtype dtype = gives_bool ? DTYPE_BOOL : operands[count - 1]->dtype;
    return ir_folded(ir, ir_add(ir, (ArrayExpr){EXPR_APPLY, dtype, shape, operands, count,
                                                .function = function}));
}

ArrayExpr *ir_unary(ArrayIrBuilder *ir, MathFunction function, ArrayExpr *a) {
    return apply(ir, function, &a, 1);
}

ArrayExpr *ir_binary(ArrayIrBuilder *ir, MathFunction function, ArrayExpr *a, ArrayExpr *b) {
    return apply(ir, function, (ArrayExpr *[]){a, b}, 2);
}

ArrayExpr *ir_where(ArrayIrBuilder *ir, ArrayExpr *condition, ArrayExpr *a, ArrayExpr *b) {
    return apply(ir, FN_SELECT, (ArrayExpr *[]){condition, a, b}, 3);
}

ArrayExpr *ir_with_number(ArrayIrBuilder *ir, MathFunction function, ArrayExpr *a, double b) {
    return ir_binary(ir, function, a, ir_real(ir, a->dtype, b));
}

ArrayExpr *ir_clamp(ArrayIrBuilder *ir, ArrayExpr *array, double low, double high) {
    return ir_with_number(ir, FN_MINIMUM, ir_with_number(ir, FN_MAXIMUM, array, low), high);
}

ArrayExpr *ir_is_within(ArrayIrBuilder *ir, ArrayExpr *array, double low, double high) {
    ArrayExpr *reaches_low = ir_with_number(ir, FN_AT_LEAST, array, low);
    return ir_binary(ir, FN_BIT_AND, reaches_low, ir_with_number(ir, FN_AT_MOST, array, high));
}

ArrayExpr *ir_reduce(ArrayIrBuilder *ir, ReductionKind reduction, ArrayExpr *array, unsigned axes) {
    bool gives_position = reduction >= REDUCE_ARGMIN;
    if (!axes)
        return gives_position ? ir_zeros(ir, DTYPE_INT64, array->shape) : array;
    array = ir_move_axes_last(ir, array, axes);
    Dtype dtype = gives_position ? DTYPE_INT64 : array->dtype;
    Shape shape = array->shape;
    shape.rank -= __builtin_popcount(axes);
    if (!count_values(array))
        return ir_broadcast(
            ir, ir_whole(ir, dtype, reduction == REDUCE_PRODUCT || reduction == REDUCE_MIN), shape);
    return ir_folded(
        ir, ir_add(ir, (ArrayExpr){EXPR_REDUCE, dtype, shape, &array, 1, .reduction = reduction}));
}

ArrayExpr *ir_op(ArrayIrBuilder *ir, ArrayIrOpCallArguments call) {
    void *attributes = allocate(ir->workspace, 1, call.attribute_bytes);
    if (call.attribute_bytes)
        memcpy(attributes, call.attributes, call.attribute_bytes);
    return ir_add(ir, (ArrayExpr){EXPR_OP, call.dtype, call.shape, (ArrayExpr **)call.operands,
                                  call.operand_count, .op = call.op, .attributes = attributes});
}
