#include <cblas.h>

#include "kernels/matmul/product.h"

bool matmul_on_cpu(const Work *work, Error *error) {
    (void)error;
    Product product;
    GET_ARGUMENTS(work->task, product);
    if (!product.m || !product.n)
        return true;
    if (!product.k) {
        memset(work->outputs[0], 0, work->task->outputs[0].size);
        return true;
    }
    Tile tile = tile_of(&product, BACKEND_CPU, work->task->slice);
    const void *a = (const char *)work->inputs[0] + tile.a,
               *b = (const char *)work->inputs[1] + tile.b;
    void *c = (char *)work->outputs[0] + tile.c;
    int rows = (int)tile.rows, columns = (int)tile.columns, n = (int)product.n, k = (int)product.k;
    if (product.dtype == DTYPE_FLOAT32)
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, k, 1, a, k, b, n, 0,
                    c, n);
    else
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, k, 1, a, k, b, n, 0,
                    c, n);
    return true;
}
