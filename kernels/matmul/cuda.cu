#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

#include "kernels/matmul/split/split.cuh"

constexpr int THREADS = 256;

template <typename T>
__global__ void __launch_bounds__(THREADS)
    matmul_blend(T *result, const T *c, const __grid_constant__ Spread spread, Blend blend) {
    using Real = std::conditional_t<sizeof(T) == 2, float, T>;
    size_t index = blend.first + (size_t)blockIdx.x * THREADS + threadIdx.x;
    if (index >= blend.end)
        return;
    Real value = blend.of_c == 0 ? 0 : (Real)blend.of_c * (Real)c[spread_index(&spread, index)];
    result[index] = (T)(blend.keeps_nan ? value + 0 * (Real)result[index] : value);
}

template <typename T>
static void launch_blend(const Launch *launch, const Product *product, Blend blend) {
    matmul_blend<<<divide_up(blend.end - blend.first, THREADS), THREADS, 0, launch->gpu->stream>>>(
        (T *)launch->work.outputs[0], (const T *)launch->work.inputs[2], product->c, blend);
}

static const struct {
    cudaDataType type;
    void (*blend)(const Launch *, const Product *, Blend);
} from_float16_on[] = {{CUDA_R_16F, launch_blend<half>},
                       {CUDA_R_16BF, launch_blend<nv_bfloat16>},
                       {CUDA_R_32F, launch_blend<float>},
                       {CUDA_R_64F, launch_blend<double>}};

static bool blend_result(void *launch, const Product *product, Blend blend, Error *error) {
    from_float16_on[product->dtype - DTYPE_FLOAT16].blend((Launch *)launch, product, blend);
    return check_launch((Launch *)launch, "matmul_blend", error);
}

// cuBLAS is column-major, and sees each array transposed. So it is asked for c' = b' a'.
static bool call_cublas(Launch *launch, const Product *p, const Gemm &g, Error *error) {
    cudaDataType type = from_float16_on[p->dtype - DTYPE_FLOAT16].type;
    cublasOperation_t op_a = g.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N,
                      op_b = g.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    bool is_double = p->dtype == DTYPE_FLOAT64, may_round = p->precision == PRECISION_TF32;
    cublasComputeType_t sums = is_double   ? CUBLAS_COMPUTE_64F
                               : may_round ? CUBLAS_COMPUTE_32F_FAST_TF32
                                           : CUBLAS_COMPUTE_32F;
    float singles[] = {(float)g.alpha, (float)g.beta};
    const void *alpha = is_double ? (const void *)&g.alpha : &singles[0],
               *beta = is_double ? (const void *)&g.beta : &singles[1];
    launch->kernel = "gemm";
    if (g.count == 1)
        return CUBLAS_OK(cublasGemmEx(launch->gpu->cublas, op_b, op_a, g.columns, g.rows, g.k,
                                      alpha, g.b, type, g.b_pitch, g.a, type, g.a_pitch, beta,
                                      g.result, type, g.result_pitch, sums, CUBLAS_GEMM_DEFAULT),
                         error);
    return CUBLAS_OK(cublasGemmStridedBatchedEx(
                         launch->gpu->cublas, op_b, op_a, g.columns, g.rows, g.k, alpha, g.b, type,
                         g.b_pitch, g.step.b, g.a, type, g.a_pitch, g.step.a, beta, g.result, type,
                         g.result_pitch, g.step.result, g.count, sums, CUBLAS_GEMM_DEFAULT),
                     error);
}

static bool multiply(void *context, const Product *product, Gemm gemm, Error *error) {
    Launch *launch = (Launch *)context;
    for (; gemm.count && launch->work.scratch && split_workspace(launch->gpu, product, gemm);
         gemm_advance(&gemm, product->dtype)) {
        bool suits;
        if (!split_multiply(launch, gemm, &suits, error))
            return false;
        if (!suits)
            break;
    }
    return !gemm.count || call_cublas(launch, product, gemm, error);
}

static bool launch_product(Launch *launch, Error *error) {
    return product_run(&launch->work, {BACKEND_CUDA, multiply, blend_result, launch}, error);
}

static size_t workspace_of(const Gpu *gpu, const Work *work) {
    const Product *product = (const Product *)work->plan;
    bool is_empty = !product->k || !work->task->outputs[0].size;
    return is_empty ? 0
                    : split_workspace(gpu, product, product_largest_gemm(product, BACKEND_CUDA));
}

const CudaRunner matmul_on_cuda = {nullptr, launch_product, nullptr, true, workspace_of};
