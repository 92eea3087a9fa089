// A product as its tasks describe it: result = alpha * op(a) @ op(b) + beta * c, all row-major,
// for each matrix of a stack. It is the task's `plan`, and a, b and c are its inputs.
#pragma once

#include "base/portable.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "kernels/work.h"
#include "protocol/arrays/array.h"

typedef enum { PRECISION_FULL, PRECISION_STRICT, PRECISION_TF32 } Precision;

// An axis of the stack, with the distances in values between its matrices. One of 0 broadcasts.
typedef struct {
    size_t length, a, b, result;
} StackAxis;

// How `c` is spread over the result. An axis along which it is repeated has a stride of 0.
typedef struct {
    Shape result;
    size_t strides[MAX_RANK];
} Spread;

typedef struct {
    Dtype dtype;
    Precision precision; // strict for all but float32
    bool transpose_a, transpose_b;
    size_t m, n, k;
    double alpha, beta; // the second is 0 without `c`
    Spread c;
    int stack_rank;            // 1 or more
    StackAxis stack[MAX_RANK]; // the longest stands first
} Product;

// One call of BLAS: `count` matrices, or a tile of one.
typedef struct {
    int rows, columns, k, count;
    int a_pitch, b_pitch, result_pitch;
    bool transpose_a, transpose_b;
    StackAxis step;
    double alpha, beta;
    const char *a, *b;
    char *result;
} Gemm;

// Sets a range of the result's values, each to `of_c` times its value of c; plus 0 times itself, if
// it `keeps_nan`.
typedef struct {
    double of_c;
    bool keeps_nan;
    size_t first, end;
} Blend;

typedef struct {
    Backend backend;
    bool (*multiply)(void *context, const Product *product, Gemm gemm, Error *error);
    bool (*blend)(void *context, const Product *product, Blend blend, Error *error);
    void *context;
} Multiplier;

// The largest call, with no addresses.
Gemm product_largest_gemm(const Product *product, Backend backend);

// Moves on to the call's next matrix.
void gemm_advance(Gemm *gemm, Dtype dtype);

size_t product_slices(const Product *product, Backend backend);

// Runs the task's slice of its product.
bool product_run(const Work *work, Multiplier multiplier, Error *error);

// Where the value of c lies that belongs to this value of the result.
PORTABLE size_t spread_index(const Spread *spread, size_t index) {
    size_t offset = 0;
    for (int axis = spread->result.rank - 1; axis > 0; axis--) {
        offset += index % spread->result.axes[axis] * spread->strides[axis];
        index /= spread->result.axes[axis];
    }
    return offset + index * spread->strides[0];
}

#ifdef __cplusplus
}
#endif
