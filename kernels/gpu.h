// The GPU resources that the CUDA worker gives to an op's code, and the error checks that every
// CUDA call goes through.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <curand.h>

#include "kernels/call.h"

#ifdef __cplusplus
extern "C" {
#endif

// A CUDA worker's device, with the stream, cuBLAS handle and memory pool that all ops share.
typedef struct {
    int ordinal;
    int architecture; // the compute capability times ten, such as 90 for 9.0
    int multiprocessors;
    cudaStream_t stream; // the compute stream, on which one job at a time launches kernels
    cublasHandle_t cublas;
    cudaMemPool_t pool;
    size_t memory_limit; // the most bytes that the GPU's memory pool may hold
    // Optional: evicts a cached array to free GPU memory; returns false if it cannot.
    bool (*make_room)(cudaStream_t stream);
} Gpu;

// What an op's CUDA code is given, to launch the kernels of one slice of a node.
typedef struct {
    GraphOpInvocation call;
    const Gpu *gpu;
    const char *kernel; // the name of the last kernel launched, for the error report
    void *prepared;     // what the op's `prepare` left for this node
    void *workspace;    // the GPU memory that the op's `workspace` asked for, or NULL
    TaskReport *report;
} KernelLaunchContext;

bool check_cuda(cudaError_t status, const char *call, Error *error);
bool check_cublas(cublasStatus_t status, const char *call, Error *error);
bool check_curand(curandStatus_t status, const char *call, Error *error);
#define CUDA_OK(call, error) check_cuda(call, #call, error)
#define CUBLAS_OK(call, error) check_cublas(call, #call, error)
#define CURAND_OK(call, error) check_curand(call, #call, error)

// Call this after <<<...>>>. It records the kernel's name for error reports, and checks that the
// launch succeeded.
bool check_launch(KernelLaunchContext *launch, const char *kernel, Error *error);

// Returns the usage of the GPU's memory pool, or all zeros if the CUDA context is lost.
GpuMemoryUsage gpu_memory(const Gpu *gpu);

// Allocates from the GPU's pool in stream order, and evicts cached arrays if the pool is full.
bool gpu_allocate(const Gpu *gpu, size_t bytes, cudaStream_t stream, void **memory, Error *error);

#ifdef __cplusplus
}
#endif
