// What the CUDA worker offers a kernel's code, and the checks that every CUDA call goes through.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include "kernels/call.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    int ordinal;
    int architecture; // 90 for compute capability 9.0
    int multiprocessors;
    cudaStream_t stream; // the compute stream, on which one job at a time launches kernels
    cublasHandle_t cublas;
    cudaMemPool_t pool;
    size_t memory_limit;                    // of the pool
    bool (*make_room)(cudaStream_t stream); // optional: evicts from a cache, or returns false
} Gpu;

// What an op's CUDA code is given, to launch the kernels of one slice of a node.
typedef struct {
    OpCall call;
    const Gpu *gpu;
    const char *kernel; // the name of the last kernel launched, for the error report
    void *prepared;     // what the op's `prepare` left for this node
    void *workspace;    // the memory that the op asked for, or NULL
    TaskReport *report;
} LaunchContext;

bool check_cuda(cudaError_t status, const char *call, Error *error);
bool check_cublas(cublasStatus_t status, const char *call, Error *error);
#define CUDA_OK(call, error) check_cuda(call, #call, error)
#define CUBLAS_OK(call, error) check_cublas(call, #call, error)

// After <<<...>>>: notes the kernel's name, and checks that it was launched.
bool check_launch(LaunchContext *launch, const char *kernel, Error *error);

// All zeros if the context is lost.
DeviceMemory gpu_memory(const Gpu *gpu);

// Takes memory from the pool, in the stream's order, and makes room for it if need be.
bool gpu_allocate(const Gpu *gpu, size_t bytes, cudaStream_t stream, void **memory, Error *error);

#ifdef __cplusplus
}
#endif
