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
    Tile t = tile_of(&product, BACKEND_CUDA, work);
    cublasHandle_t cublas = launch->gpu->cublas;
    launch->kernel = "gemm";
    if (product.dtype == DTYPE_FLOAT32)
        return CUBLAS_OK(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, t.columns, t.rows, t.k,
                                     &(float){1}, t.b, t.n, t.a, t.k, &(float){0}, t.c, t.n),
                         error);
    return CUBLAS_OK(cublasDgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, t.columns, t.rows, t.k,
                                 &(double){1}, t.b, t.n, t.a, t.k, &(double){0}, t.c, t.n),
                     error);
}

const CudaRunner matmul_on_cuda = {.launch = launch_product, .in_place_when_tiny = true};
