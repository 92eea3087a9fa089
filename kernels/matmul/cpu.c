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
    Tile t = tile_of(&product, BACKEND_CPU, work);
    if (product.dtype == DTYPE_FLOAT32)
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, t.rows, t.columns, t.k, 1, t.a, t.k,
                    t.b, t.n, 0, t.c, t.n);
    else
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, t.rows, t.columns, t.k, 1, t.a, t.k,
                    t.b, t.n, 0, t.c, t.n);
    return true;
}
