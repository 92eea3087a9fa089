// An operand on its way from float32 to pairs of halves.
#pragma once

#include "kernels/matmul/split/split.cuh"

// The halves are kept in blocks of TILE lines by DEPTH values, first the high and then the low,
// just as the matrix units want them in shared memory. Blocks are filled up with zeros.
constexpr int TILE = 128, DEPTH = 64;
constexpr int HALVES_BYTES = TILE * DEPTH * 2, BLOCK_BYTES = 2 * HALVES_BYTES;
constexpr float LOW_SCALE = 2048;

constexpr int MAX_SMALL_VALUES = 1024, FLOAT_BIAS = 127;

struct SmallValue {
    int line, depth;
};

struct Findings {
    unsigned small_values; // past MAX_SMALL_VALUES the count is not exact
    bool has_non_finite;
};

struct Operand {
    const float *values;
    int lines, k;
    size_t line_pitch, depth_pitch; // one of them is 1

    unsigned *largest; // the bits of each line's largest magnitude, for whole tiles; at first 0
    char *blocks;
    Findings *findings; // at first 0
    SmallValue *small_values;

    __device__ float at(int line, int depth) const {
        return __ldg(values + line * line_pitch + depth * depth_pitch);
    }

    // The power of two that brings the line's largest value to between 2^14 and 2^15, or as far as
    // that would bring the least normal float.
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

// In two steps, since a line's power of two may be too large for a float.
__device__ inline float scaled_by(float value, int exponent) {
    int first = exponent >> 1;
    return value * __int_as_float((FLOAT_BIAS + first) << 23) *
           __int_as_float((FLOAT_BIAS + exponent - first) << 23);
}

// The two halves hold multiples of 2^-35, which is less than 23 bits of anything smaller than this.
__device__ inline bool is_too_small(float value, int exponent) {
    return value != 0 && fabsf(scaled_by(value, exponent)) < 0x1p-13f;
}

struct Target {
    float *values;
    size_t row_pitch, column_pitch;
    float alpha, beta;
};

// halves.cu
bool launch_halving(Launch *launch, const Operand &operand, Error *error);

// Adds the terms of the first `count` small values of `own`, which must be in order. The target has
// a row for each line of `own`. Terms of two small values are added only if `takes_both`.
bool launch_small_terms(Launch *launch, const Operand &own, const Operand &other, int count,
                        bool takes_both, Target target, Error *error);

// hopper.cu
bool has_hopper_kernel(const Gpu *gpu);
bool launch_hopper_kernel(Launch *launch, const Operand &a, const Operand &b, Target target,
                          Error *error);
