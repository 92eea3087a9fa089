// cuBLAS's GEMM in float32 and float64, as three plain loops over column-major matrices.
#include <cublas_v2.h>
#include <sys/param.h>

#include "tests/fake_cuda/fake_cuda.h"

struct cublasContext {
    cudaStream_t stream;
    bool has_workspace;
};

// One operand of a batched GEMM. `rows` and `columns` are those after any transposition.
typedef struct {
    const void *address;
    cudaDataType type;
    int rows, columns, leading_dimension;
    long long batch_stride;
    bool is_transposed;
} GemmOperand;

typedef struct {
    GemmOperand a, b, c;
    double alpha, beta;
    int batch_count;
} QueuedGemm;

// Tests inject the CUDA runtime's errors. This function gives the nearest cuBLAS status.
static cublasStatus_t injected_status(const char *call) {
    cudaError_t error = injected_error(call);
    return !error                               ? CUBLAS_STATUS_SUCCESS
           : error == cudaErrorMemoryAllocation ? CUBLAS_STATUS_ALLOC_FAILED
                                                : CUBLAS_STATUS_EXECUTION_FAILED;
}

static size_t index_of(const GemmOperand *matrix, int row, int column) {
    size_t pitch = (size_t)matrix->leading_dimension;
    return matrix->is_transposed ? row * pitch + column : column * pitch + row;
}

static void *values_of(const GemmOperand *matrix, int batch) {
    if (!matrix->rows || !matrix->columns)
        return NULL;
    long long size = matrix->type == CUDA_R_64F ? sizeof(double) : sizeof(float);
    return device_access((const char *)matrix->address + batch * matrix->batch_stride * size,
                         (index_of(matrix, matrix->rows - 1, matrix->columns - 1) + 1) * size);
}

static double load(const void *values, cudaDataType type, size_t index) {
    return type == CUDA_R_64F ? ((const double *)values)[index] : ((const float *)values)[index];
}

static void multiply(const QueuedGemm *gemm, const void *a, const void *b, void *c) {
    cudaDataType type = gemm->c.type;
    for (int column = 0; column < gemm->c.columns; column++) {
        for (int row = 0; row < gemm->c.rows; row++) {
            double sum = 0;
            for (int i = 0; a && b && i < gemm->a.columns; i++)
                sum += load(a, type, index_of(&gemm->a, row, i)) *
                       load(b, type, index_of(&gemm->b, i, column));
            size_t index = index_of(&gemm->c, row, column);
            sum = gemm->alpha * sum + (gemm->beta == 0 ? 0 : gemm->beta * load(c, type, index));
            if (type == CUDA_R_64F)
                ((double *)c)[index] = sum;
            else
                ((float *)c)[index] = (float)sum;
        }
    }
}

static void run_gemm(void *arguments) {
    const QueuedGemm *gemm = arguments;
    for (int batch = 0; batch < gemm->batch_count; batch++) {
        void *c = values_of(&gemm->c, batch);
        if (c)
            multiply(gemm, values_of(&gemm->a, batch), values_of(&gemm->b, batch), c);
    }
}

static bool is_valid(const GemmOperand *matrix) {
    int stored_rows = matrix->is_transposed ? matrix->columns : matrix->rows;
    return matrix->rows >= 0 && matrix->columns >= 0 &&
           matrix->leading_dimension >= MAX(stored_rows, 1);
}

static cublasStatus_t queue_gemm(const char *call, cublasHandle_t handle, QueuedGemm gemm,
                                 const void *alpha, const void *beta, cublasComputeType_t sums) {
    LOCK(&runtime_mutex);
    cublasStatus_t injected = injected_status(call);
    if (injected)
        return injected;
    if (is_capturing(handle->stream) && !handle->has_workspace)
        misuse("cuBLAS with no workspace of the caller's allocates inside a CUDA graph");
    if (!is_valid(&gemm.a) || !is_valid(&gemm.b) || !is_valid(&gemm.c) || gemm.batch_count < 0)
        return CUBLAS_STATUS_INVALID_VALUE;
    cudaDataType type = sums == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F;
    if (gemm.a.type != type || gemm.b.type != type || gemm.c.type != type)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    gemm.alpha = load(alpha, type, 0);
    gemm.beta = load(beta, type, 0);
    enqueue(handle->stream, OPERATION_KERNEL, run_gemm, &gemm, sizeof gemm);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batch_count,
                                          cublasComputeType_t sums, cublasGemmAlgo_t algorithm) {
    (void)algorithm;
    QueuedGemm gemm = {{a, a_type, m, k, lda, a_stride, op_a != CUBLAS_OP_N},
                       {b, b_type, k, n, ldb, b_stride, op_b != CUBLAS_OP_N},
                       {c, c_type, m, n, ldc, c_stride},
                       .batch_count = batch_count};
    return queue_gemm(__func__, handle, gemm, alpha, beta, sums);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void *alpha, const void *a,
                            cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                            int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t sums, cublasGemmAlgo_t algorithm) {
    (void)algorithm;
    QueuedGemm gemm = {{a, a_type, m, k, lda, 0, op_a != CUBLAS_OP_N},
                       {b, b_type, k, n, ldb, 0, op_b != CUBLAS_OP_N},
                       {c, c_type, m, n, ldc},
                       .batch_count = 1};
    return queue_gemm(__func__, handle, gemm, alpha, beta, sums);
}

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, int k, const double *alpha, const double *a, int lda,
                           const double *b, int ldb, const double *beta, double *c, int ldc) {
    QueuedGemm gemm = {{a, CUDA_R_64F, m, k, lda, 0, op_a != CUBLAS_OP_N},
                       {b, CUDA_R_64F, k, n, ldb, 0, op_b != CUBLAS_OP_N},
                       {c, CUDA_R_64F, m, n, ldc},
                       .batch_count = 1};
    return queue_gemm(__func__, handle, gemm, alpha, beta, CUBLAS_COMPUTE_64F);
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    LOCK(&runtime_mutex);
    cublasStatus_t injected = injected_status(__func__);
    if (!injected)
        *handle = allocate_or_abort(sizeof **handle);
    return injected;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    LOCK(&runtime_mutex);
    cublasStatus_t injected = injected_status(__func__);
    if (!injected)
        *handle = (struct cublasContext){stream}; // as in cuBLAS, this resets the workspace
    return injected;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes) {
    LOCK(&runtime_mutex);
    cublasStatus_t injected = injected_status(__func__);
    if (!injected)
        handle->has_workspace = workspace && bytes;
    return injected;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    (void)handle, (void)mode;
    LOCK(&runtime_mutex);
    return injected_status(__func__);
}

const char *cublasGetStatusName(cublasStatus_t status) {
    static const char *const names[] = {
        [CUBLAS_STATUS_SUCCESS] = "CUBLAS_STATUS_SUCCESS",
        [CUBLAS_STATUS_ALLOC_FAILED] = "CUBLAS_STATUS_ALLOC_FAILED",
        [CUBLAS_STATUS_INVALID_VALUE] = "CUBLAS_STATUS_INVALID_VALUE",
        [CUBLAS_STATUS_EXECUTION_FAILED] = "CUBLAS_STATUS_EXECUTION_FAILED",
        [CUBLAS_STATUS_NOT_SUPPORTED] = "CUBLAS_STATUS_NOT_SUPPORTED",
    };
    return names[status];
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return cublasGetStatusName(status);
}
