// The matmul op: result = alpha * a @ b + beta * c, for each matrix of a stack. The front and the
// workers cut a product into slices by the same code, from its shape alone.
#pragma once

#include "kernels/call.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    MATMUL_A,
    MATMUL_B,
    MATMUL_C,
    MATMUL_INPUTS
}; // a node's inputs; its one output is the result

typedef enum { PRECISION_FULL, PRECISION_STRICT, PRECISION_TF32 } MatmulPrecision;

// An axis of the stack. Each stride is in values, from one matrix to the next, and 0 broadcasts.
typedef struct {
    size_t length, a, b, result;
} StackAxis;

// A matmul node's attributes, in the terms of row-major BLAS.
typedef struct {
    Dtype dtype;
    MatmulPrecision precision; // strict for all but float32
    bool transpose_a, transpose_b;
    size_t m, n, k;
    size_t a_pitch, b_pitch;   // values from one stored row to the next
    size_t result_count;       // of values
    double alpha, beta;        // beta is 0 without `c`
    int stack_rank;            // 1 or more
    StackAxis stack[MAX_RANK]; // the longest axis stands first
} MatmulProblem;

// One call of BLAS: `count` matrices, or a tile of one.
typedef struct {
    int rows, columns, k, count;
    int a_pitch, b_pitch, result_pitch;
    bool transpose_a, transpose_b;
    StackAxis step;
    double alpha, beta;
    const char *a, *b;
    char *result;
} GemmCall;

// The part of a product that BLAS does not do: each of a range of the result's values is set to
// `c_scale` times its value of c. With `keeps_nan`, a value that was not finite becomes NaN.
typedef struct {
    double c_scale;
    bool keeps_nan;
    size_t first, end;
} ResultFill;

// What a back end provides to run a product.
typedef struct {
    Backend backend;
    bool (*multiply)(void *context, const MatmulProblem *product, GemmCall gemm, Error *error);
    bool (*fill)(void *context, const MatmulProblem *product, ResultFill fill, Error *error);
    void *context;
} MatmulBackend;

// The largest call of BLAS that the product makes, with no addresses.
GemmCall product_largest_gemm(const MatmulProblem *product, Backend backend);

// Moves on to the call's next matrix.
void gemm_advance(GemmCall *gemm, Dtype dtype);

size_t product_slices(const MatmulProblem *product, Backend backend);

// Runs one slice of a matmul node.
bool product_run(const OpCall *call, MatmulBackend runner, Error *error);

#ifdef __cplusplus
}
#endif
