// Matrix products. Floats go to the tuned matmul op, and all else is a fused sum of products.
#include "jobs/compute/numpy/numpy.h"
#include "kernels/matmul/node.h"

static void add_product(ArrayIrBuilder *ir, const ArrayExpr *expr, const Tensor *operands,
                        Tensor target) {
    (void)expr;
    matmul_add_node(
        ir->graph,
        &(MatmulOperands){.a = operands[0], .b = operands[1], .result = target, .alpha = 1});
}

static const ArrayOpLoweringCallbacks product_op = {add_product, matmul_can_read};

static Shape shape_of_product(ArrayIrBuilder *ir, const Shape *a, const Shape *b) {
    static const char *const problems[] = {
        [MATMUL_HAS_NO_AXIS] = "Each needs at least one axis. Write * to scale by a number.",
        [MATMUL_DEPTHS_DIFFER] =
            "The first needs as many columns as the second has rows. Is a .T missing?",
        [MATMUL_STACKS_DIFFER] = "Their axes before the last two must be equal, or 1.",
        [MATMUL_AXIS_TOO_LONG] = "An axis of a product may have at most 2147483647 values."};
    Shape shape = {0};
    MatmulShapeCompatibility fit = matmul_shape(a, b, &shape);
    if (fit != MATMUL_FITS)
        ir_refuse(ir, "Arrays of shapes %s and %s cannot be multiplied as matrices. %s",
                  shape_text(a).text, shape_text(b).text, problems[fit]);
    return shape;
}

// Broadcasts the rows of `a` against the columns of `b`, and sums along the last axis.
static ArrayExpr *sum_of_products(ArrayIrBuilder *ir, ArrayExpr *a, ArrayExpr *b) {
    Dtype dtype = a->dtype, wide = is_float(dtype) ? promote_types(dtype, DTYPE_FLOAT32) : dtype;
    if (b->shape.rank > 1)
        b = ir_move_axis(ir, b, b->shape.rank - 1, b->shape.rank - 2);
    if (a->shape.rank > 1 && b->shape.rank > 1) {
        a = ir_insert_axis(ir, a, a->shape.rank - 1);
        b = ir_insert_axis(ir, b, b->shape.rank - 2);
    }
    bool is_bool = dtype == DTYPE_BOOL;
    ArrayExpr *terms = ir_binary(ir, is_bool ? FN_BIT_AND : FN_MULTIPLY, ir_cast(ir, a, wide),
                                 ir_cast(ir, b, wide));
    unsigned last_axis = 1U << (terms->shape.rank - 1);
    return ir_cast(ir, ir_reduce(ir, is_bool ? REDUCE_MAX : REDUCE_SUM, terms, last_axis), dtype);
}

PyValue np_matmul(ArrayIrBuilder *ir, PyValue a, PyValue b) {
    ArrayExpr *left = py_to_array(ir, a), *right = py_to_array(ir, b);
    Shape shape = shape_of_product(ir, &left->shape, &right->shape);
    Dtype dtype = promote_types(left->dtype, right->dtype);
    ArrayExpr *operands[] = {ir_cast(ir, left, dtype), ir_cast(ir, right, dtype)};
    if (!count_values(left) || !count_values(right))
        return py_array(ir, ir_zeros(ir, dtype, shape));
    return py_array(
        ir, is_float(dtype) && shape.rank
                ? ir_op(ir, (ArrayIrOpCallArguments){&product_op, dtype, shape, operands, 2})
                : sum_of_products(ir, operands[0], operands[1]));
}

static PyValue matmul(const PyBuiltinCall *call) {
    return np_matmul(call->ir, call->arguments[0], call->arguments[1]);
}

static PyValue dot(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue a = py_array(ir, py_array_argument(call, "a"));
    PyValue b = py_array(ir, py_array_argument(call, "b"));
    if (a.array->shape.rank > 1 && b.array->shape.rank > 2)
        ir_refuse(ir,
                  "np.dot of stacks is not supported. Write a @ b, which pairs their matrices.");
    bool have_axes = a.array->shape.rank && b.array->shape.rank;
    return np_binary(ir, have_axes ? FN_MATMUL : FN_MULTIPLY, a, b);
}

static PyValue outer(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *column = ir_insert_axis(ir, ir_ravel(ir, py_array_argument(call, "a")), 1);
    ArrayExpr *row = ir_ravel(ir, py_array_argument(call, "b"));
    return np_binary(ir, FN_MULTIPLY, py_array(ir, column), py_array(ir, row));
}

const PyBuiltinFunctionEntry matmul_functions[] = {
    {"matmul", "x1 x2 -out", matmul},
    {"dot", "a b -out", dot, .is_method = true},
    {"outer", "a b -out", outer},
    {0},
};
