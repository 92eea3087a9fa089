// A matrix product as its tasks describe it: c[m, n] = a[m, k] @ b[k, n], all row-major.
#pragma once

#include "base/size.h"
#include "kernels/work.h"
#include "protocol/dtype.h"

typedef struct {
    Dtype dtype;
    size_t m, n, k;
} Product;

// The part of c that one slice computes, in the terms of BLAS.
typedef struct {
    int rows, columns, k, n;
    const void *a, *b;
    void *c;
} Tile;

// The side of the square tiles: as large as a slice allows, since large ones run faster.
static inline size_t tile_side(const Product *product, Backend backend) {
    double most = backend == BACKEND_CUDA ? 1.2e12 : 2e10;
    size_t side = floor_power_of_two(MAX(product->m, product->n)) * 2;
    while (side > 1 && 2.0 * (double)MIN(side, product->m) * (double)MIN(side, product->n) *
                               (double)product->k >
                           most)
        side /= 2;
    return side;
}

static inline size_t tile_count(const Product *product, Backend backend) {
    size_t side = tile_side(product, backend);
    return divide_up(product->m, side) * divide_up(product->n, side);
}

// For a product that is not empty.
static inline Tile tile_of(const Product *product, Backend backend, const Work *work) {
    size_t side = tile_side(product, backend), across = divide_up(product->n, side),
           slice = work->task->slice;
    size_t row = slice / across * side, column = slice % across * side,
           size = dtype_size(product->dtype);
    return (Tile){.rows = (int)MIN(side, product->m - row),
                  .columns = (int)MIN(side, product->n - column),
                  .k = (int)product->k,
                  .n = (int)product->n,
                  .a = (const char *)work->inputs[0] + row * product->k * size,
                  .b = (const char *)work->inputs[1] + column * size,
                  .c = (char *)work->outputs[0] + (row * product->n + column) * size};
}
