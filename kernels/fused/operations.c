#include "kernels/fused/operations.h"

#define ROW(id, cost, expression) [FN_##id] = {0, cost, #expression},

ElementwiseOpSourceAndCost fused_operation(MathFunction function, Dtype operands) {
    static const ElementwiseOpSourceAndCost on_integers[FN_MATMUL] = {INTEGER_FUNCTIONS(ROW)};
    static const ElementwiseOpSourceAndCost on_floats[FN_MATMUL] = {NUMPY_FLOAT_FUNCTIONS(ROW)};
    bool is_float = dtype_kind(operands) == 'f';
    ElementwiseOpSourceAndCost operation = is_float ? on_floats[function] : on_integers[function];
    if (is_float && !operation.expression && function < FN_COUNT)
        operation = (ElementwiseOpSourceAndCost){0, functions[function].cost,
                                                 functions[function].expression};
    operation.arity = function < FN_COUNT     ? functions[function].arity
                      : function == FN_INVERT ? 1
                                              : 2;
    return operation;
}
