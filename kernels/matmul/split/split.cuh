// Float32 products on Hopper's float16 tensor cores, with less error than a plain float32 product
// (after Ootomo and Yokota, arXiv 2203.03341).
//
// Each row of a and each column of b (a "line") is scaled by a power of two, and each value is
// split into two float16 halves: x = high + low / 2^11. Then a b = high high + (high low + low
// high) / 2^11, to within 2^-22. The few values that are too small to split, next to their line's
// largest, are left out, and their terms are added afterwards. If there are many such values, or
// any value is not finite, the caller must use a plain product instead.
#pragma once

#include "kernels/gpu.h"

#include "kernels/matmul/product.h"

// Returns the bytes of scratch memory that split_multiply needs; or 0 if the shape, the precision
// or the GPU calls for a plain product.
size_t split_workspace(const Gpu *gpu, const MatmulProblem *product, const GemmCall &gemm);

// Computes the first product in the batch `gemm`. If the values cannot be split, sets `*suits` to
// false and leaves the result untouched.
bool split_multiply(KernelLaunchContext *launch, const GemmCall &gemm, bool *suits, Error *error);
