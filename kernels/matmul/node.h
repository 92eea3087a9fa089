// Adds matrix products to a graph, by the shape rules of numpy.matmul.
#pragma once

#include "graph/builder.h"
#include "kernels/matmul/product.h"

// Whether two shapes can be multiplied as matrices, and if not, why.
typedef enum {
    MATMUL_FITS,
    MATMUL_HAS_NO_AXIS,   // an operand is a single number, not a vector or a matrix
    MATMUL_DEPTHS_DIFFER, // the number of columns of `a` differs from the number of rows of `b`
    MATMUL_STACKS_DIFFER, // the operands' axes before the last two do not broadcast
    MATMUL_AXIS_TOO_LONG, // an axis is longer than the int that BLAS takes can hold
} MatmulShapeCompatibility;

// Checks that shapes `a` and `b` can be multiplied, and if so writes the product's shape.
MatmulShapeCompatibility matmul_shape(const Shape *a, const Shape *b, Shape *result);

// The rows of the right operand, which must be as many as the last axis of the left one.
size_t matmul_rows_of_b(const Shape *b);

// Whether BLAS can read the view where it lies: its rows or its columns are contiguous and do not
// overlap, and no stride is negative. That holds for a dense array, its transpose and their blocks.
bool matmul_can_read(const Tensor *operand);

// The tensors and scalars of result = alpha * a @ b + beta * c. All four tensors have the same
// floating-point type.
typedef struct {
    // The two factors. Their shapes must fit, and matmul_can_read must hold for both.
    Tensor a, b;
    Tensor c; // the addend, which is any view that broadcasts to the result; absent if beta is 0
    Tensor result;      // the result tensor must be dense
    double alpha, beta; // alpha and beta must fit float32, unless the type is float64
    MatmulPrecision precision;
} MatmulOperands;

void matmul_add_node(GraphBuilder *builder, const MatmulOperands *matmul);
