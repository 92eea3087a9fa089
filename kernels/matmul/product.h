// A matrix product as its tasks describe it: c[m, n] = a[m, k] @ b[k, n], all row-major.
#pragma once

#include "base/size.h"
#include "kernels/work.h"
#include "protocol/dtype.h"

typedef struct {
    Dtype dtype;
    size_t m, n, k;
} Product;

// The part of c that one slice computes, with the byte offsets at which it starts in each array.
typedef struct {
    size_t rows, columns;
    size_t a, b, c;
} Tile;

// The side of the square tiles: as large as a slice's operations allow, since large ones run
// faster.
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
static inline Tile tile_of(const Product *product, Backend backend, size_t slice) {
    size_t side = tile_side(product, backend), across = divide_up(product->n, side);
    size_t row = slice / across * side, column = slice % across * side,
           size = dtype_size(product->dtype);
    return (Tile){MIN(side, product->m - row), MIN(side, product->n - column),
                  row * product->k * size, column * size, (row * product->n + column) * size};
}
