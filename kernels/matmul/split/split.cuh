// Products of float32 on Hopper's half-precision matrix units, with less error than a plain one
// (after Ootomo and Yokota, arXiv 2203.03341).
//
// Each row of a and column of b, a "line", is scaled by a power of two, and each value split into
// two float16: x = high + low / 2^11. Then a b = high high + (high low + low high) / 2^11, to
// within 2^-22. The few values that are too small for that beside their line's largest are left
// out, and their terms added afterwards. If there are many, or any value is not finite, the data
// does not suit.
#pragma once

#include "kernels/gpu.h"

#include "kernels/matmul/product.h"

// The scratch that it needs; or 0 where, by the shape and the card alone, it would not pay.
size_t split_workspace(const Gpu *gpu, const Product *product, const Gemm &gemm);

// For the first matrix of `gemm`. Unless the data `suits`, it leaves the result untouched.
bool split_multiply(Launch *launch, const Gemm &gemm, bool *suits, Error *error);
