// What the CUDA worker offers a kernel's code, and the checks that every CUDA call goes through.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "kernels/work.h"

typedef struct {
    int ordinal;
    int architecture; // 90 for compute capability 9.0
    int multiprocessors;
    cudaStream_t stream; // for kernels, which only the lane whose turn it is may launch
    cublasHandle_t cublas;
    cudaMemPool_t pool;
    size_t memory_limit;                    // of the pool
    bool (*make_room)(cudaStream_t stream); // optional; false if it can free no more
} Gpu;

typedef struct {
    Work work;
    const Gpu *gpu;
    const char *kernel; // the one last launched, for the error report
    void *prepared;     // from `prepare`
    Report *report;
} Launch;

typedef struct {
    // Optional. Runs before the task's turn, and may set the report's `postponed`.
    bool (*prepare)(Launch *launch, Error *error);
    bool (*launch)(Launch *launch, Error *error);
    void (*finish)(Launch *launch); // optional; runs last if `prepared` was set

    // A tiny task may use the host's memory in place, which takes less time than three copies.
    bool in_place_when_tiny;

    // Optional. Scratch that would make the job faster. It gets none if the GPU could never hold
    // that.
    size_t (*workspace)(const Gpu *gpu, const Work *work);
} CudaRunner;

#define DECLARE_CUDA_RUNNER(name) extern const CudaRunner name##_on_cuda;
JOB_KINDS(DECLARE_CUDA_RUNNER)

bool check_cuda(cudaError_t status, const char *call, Error *error);
bool check_cublas(cublasStatus_t status, const char *call, Error *error);
#define CUDA_OK(call, error) check_cuda(call, #call, error)
#define CUBLAS_OK(call, error) check_cublas(call, #call, error)

// After <<<...>>>: notes the kernel's name, and checks that it was launched.
bool check_launch(Launch *launch, const char *kernel, Error *error);

// All zeros if the context is lost.
DeviceMemory gpu_memory(const Gpu *gpu);

// Takes memory from the pool, in the stream's order, and makes room for it if need be.
bool gpu_allocate(const Gpu *gpu, size_t bytes, cudaStream_t stream, void **memory, Error *error);

#ifdef __cplusplus
}
#endif
