// Adds products to a graph, by the shape rules of numpy.matmul.
#pragma once

#include "graph/builder.h"
#include "kernels/matmul/product.h"

typedef enum {
    MATMUL_FITS,
    MATMUL_HAS_NO_AXIS,   // an operand is a single number
    MATMUL_DEPTHS_DIFFER, // the columns of a are not as many as the rows of b
    MATMUL_STACKS_DIFFER, // the axes before the last two do not broadcast
    MATMUL_AXIS_TOO_LONG, // for the int that BLAS takes
} MatmulFit;

// Gives the result's shape, if the operands fit.
MatmulFit matmul_shape(const Shape *a, const Shape *b, Shape *result);

// The rows of the right operand, which must be as many as the last axis of the left one.
size_t matmul_rows_of_b(const Shape *b);

// Whether BLAS can read the view where it lies: its rows or its columns are contiguous and do not
// overlap, and no stride is negative. That holds for a dense array, its transpose and their blocks.
bool matmul_can_read(const Tensor *operand);

// result = alpha * a @ b + beta * c. All four have one floating-point type.
typedef struct {
    Tensor a, b;   // their shapes must fit, and matmul_can_read must hold for both
    Tensor c;      // any view that broadcasts to the result; absent if beta is 0
    Tensor result; // dense
    double alpha, beta;
    MatmulPrecision precision;
} MatmulOperands;

void matmul_add_node(GraphBuilder *builder, const MatmulOperands *matmul);
