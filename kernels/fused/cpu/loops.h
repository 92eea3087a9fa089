// The SIMD loops of the CPU's fused evaluator. Each runs over `count` dense values, and its output
// may be the very same memory as an operand of the same type.
#pragma once

#include "kernels/fused/program.h"

// Applies a function to operands of a working_dtype. All three operands must point to `count`
// values, even those that the function does not take. A value's result does not depend on its
// place.
void apply_loop(MathFunction function, Dtype dtype, const void *const operands[3], void *out,
                size_t count);

// Combines each row of a matrix into one value by halving the row. The function is FN_ADD,
// FN_MULTIPLY, FN_MINIMUM or FN_MAXIMUM, and `work` has room for a row.
void fold_loop(MathFunction function, Dtype dtype, const void *values, size_t rows, size_t length,
               void *work, void *out);

// Converts between two types, neither of which is a 16-bit float.
void cast_loop(Dtype from, Dtype to, const void *values, void *out, size_t count);

// These convert between the stored bits of a 16-bit float type and float32.
void unpack_loop(Dtype dtype, const uint16_t *bits, float *out, size_t count);
void pack_loop(Dtype dtype, const float *values, uint16_t *out, size_t count);

// Rounds float32 values to the precision of a 16-bit float type.
void round_loop(Dtype dtype, const float *values, float *out, size_t count);
void round_to_odd_loop(const double *values, float *out, size_t count);
