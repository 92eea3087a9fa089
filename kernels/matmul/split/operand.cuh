// A float32 operand and its split into pairs of float16. A line is a row of a or a column of b, and
// a depth is an index along the inner axis.
#pragma once

#include "kernels/gpu.h"
#include "kernels/matmul/product.h"

// A split matrix's float16 halves are stored in blocks of TILE lines (rows or columns) by DEPTH
// values, high halves first and then low halves, in the layout that the tensor cores read from
// shared memory. Blocks are padded with zeros.
constexpr int TILE = 128, DEPTH = 64;
constexpr int HALVES_BYTES = TILE * DEPTH * 2, BLOCK_BYTES = 2 * HALVES_BYTES;
constexpr float LOW_SCALE = 2048;

constexpr int MAX_SMALL_VALUES = 1024, FLOAT_BIAS = 127;

// The position of a matrix value that is too small, next to the largest in its row or column, to be
// split accurately into float16 halves.
struct Float16UnderflowPosition {
    int line, depth;
};

// What splitting an operand found: values too small to split, and infinities or NaNs.
struct Float16SplitOutlierSummary {
    // The number of matrix values too small to split into float16 halves; not exact past
    // MAX_SMALL_VALUES.
    unsigned small_values;
    bool has_non_finite;
};

// One float32 matrix of a product, and the device buffers that hold its float16 halves.
struct Float16SplitMatrix {
    const float *values;
    int lines, k;
    size_t line_pitch, depth_pitch; // the matrix's strides, in values; one of the two is 1

    // The bits of the largest magnitude in each matrix line (row or column); padded to whole tiles,
    // and zeroed before use.
    unsigned *largest;
    char *blocks;
    Float16SplitOutlierSummary *report; // must be zeroed before the matrix is split into halves
    Float16UnderflowPosition *small_values;

    __device__ float at(int line, int depth) const {
        return __ldg(values + line * line_pitch + depth * depth_pitch);
    }

    // Returns the power of two that scales the largest value of a matrix line (row or column) to
    // between 2^14 and 2^15. A line of zeros or denormals is scaled as if it held the smallest
    // normal float.
    __device__ int exponent_of(int line) const {
        return 14 + FLOAT_BIAS - max((int)(__ldg(largest + line) >> 23), 1);
    }

    __host__ __device__ int tiles() const {
        return (lines - 1) / TILE + 1;
    }

    __host__ __device__ int depths() const {
        return (k - 1) / DEPTH + 1;
    }

    size_t block_bytes() const {
        return (size_t)tiles() * depths() * BLOCK_BYTES;
    }
};

// Multiplies by 2^exponent in two steps, because that power of two may be too large for a float.
__device__ inline float scaled_by(float value, int exponent) {
    int first = exponent >> 1;
    return value * __int_as_float((FLOAT_BIAS + first) << 23) *
           __int_as_float((FLOAT_BIAS + exponent - first) << 23);
}

// The two float16 halves of a scaled matrix value represent multiples of 2^-35, so they would keep
// fewer than 23 bits of a scaled value below 2^-13.
__device__ inline bool is_too_small(float value, int exponent) {
    return value != 0 && fabsf(scaled_by(value, exponent)) < 0x1p-13f;
}

// Where a product goes: values = alpha * product + beta * values.
struct MatmulResultMatrix {
    float *values;
    size_t row_pitch, column_pitch;
    float alpha, beta;
};

// Finds the scale of each line (row or column) of a float32 matrix, and splits the matrix into
// float16 halves (halves.cu).
bool launch_split(KernelLaunchContext *launch, const Float16SplitMatrix &operand, Error *error);

// Adds to a matrix product the terms of the first `count` values of the operand `own` that were too
// small to split; their list must be sorted. The result has a row for each line of `own`. A term
// whose two factors are both small is added only if `takes_both`, so that two calls count that term
// once.
bool launch_small_terms(KernelLaunchContext *launch, const Float16SplitMatrix &own,
                        const Float16SplitMatrix &other, int count, bool takes_both,
                        MatmulResultMatrix target, Error *error);

// The tensor-core kernel that multiplies two split operands (hopper.cu).
bool has_hopper_kernel(const Gpu *gpu);
bool launch_hopper_kernel(KernelLaunchContext *launch, const Float16SplitMatrix &a,
                          const Float16SplitMatrix &b, MatmulResultMatrix target, Error *error);
