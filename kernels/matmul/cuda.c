#include "kernels/gpu.h"
#include "kernels/matmul/product.h"

// cuBLAS is column-major, and sees each array transposed. So it is asked for c' = b' a'.
static bool launch_product(Launch *launch, Error *error) {
    const Work *work = &launch->work;
    Product product;
    GET_ARGUMENTS(work->task, product);
    if (!product.m || !product.n)
        return true;
    if (!product.k)
        return CUDA_OK(
            cudaMemsetAsync(work->outputs[0], 0, work->task->outputs[0].size, launch->gpu->stream),
            error);
    Tile tile = tile_of(&product, BACKEND_CUDA, work->task->slice);
    const void *a = (const char *)work->inputs[0] + tile.a,
               *b = (const char *)work->inputs[1] + tile.b;
    void *c = (char *)work->outputs[0] + tile.c;
    int rows = (int)tile.rows, columns = (int)tile.columns, n = (int)product.n, k = (int)product.k;
    cublasHandle_t cublas = launch->gpu->cublas;
    launch->kernel = "gemm";
    if (product.dtype == DTYPE_FLOAT32)
        return CUBLAS_OK(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, columns, rows, k,
                                     &(float){1}, b, n, a, k, &(float){0}, c, n),
                         error);
    return CUBLAS_OK(cublasDgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, columns, rows, k, &(double){1},
                                 b, n, a, k, &(double){0}, c, n),
                     error);
}

const CudaRunner matmul_on_cuda = {.launch = launch_product, .in_place_when_tiny = true};
