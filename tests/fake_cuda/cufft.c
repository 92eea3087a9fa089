// cuFFT. A plan takes a while to make, as a real one does, and its transforms do nothing.
#include <cufftXt.h>
#include <unistd.h>

#include "tests/fake_cuda/fake_cuda.h"

// cuFFT's signatures have more parameters than the fake needs.
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { PLANNING_MICROSECONDS = 20000 };

// The worker sets a plan's stream right before each transform, and launches one at a time.
static cudaStream_t last_stream;

// Tests inject the CUDA runtime's errors. This function gives the nearest cuFFT status.
static cufftResult injected_status(const char *call) {
    LOCK(&runtime_mutex);
    cudaError_t error = injected_error(call);
    return !error                               ? CUFFT_SUCCESS
           : error == cudaErrorMemoryAllocation ? CUFFT_ALLOC_FAILED
                                                : CUFFT_EXEC_FAILED;
}

cufftResult cufftCreate(cufftHandle *plan) {
    cufftResult status = injected_status(__func__);
    if (!status)
        *plan = (cufftHandle)++fake_gpu->fft_plans;
    return status;
}

cufftResult cufftDestroy(cufftHandle plan) {
    fake_gpu->fft_plans--;
    return injected_status(__func__);
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int allocates) {
    return injected_status(__func__);
}

cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long *lengths,
                                long long *input_lengths, long long input_stride,
                                long long input_distance, long long *output_lengths,
                                long long output_stride, long long output_distance, cufftType type,
                                long long batch, size_t *work_bytes) {
    usleep(PLANNING_MICROSECONDS);
    *work_bytes = 0;
    return injected_status(__func__);
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
    last_stream = stream;
    return injected_status(__func__);
}

cufftResult cufftSetWorkArea(cufftHandle plan, void *work_area) {
    return injected_status(__func__);
}

cufftResult cufftXtExec(cufftHandle plan, void *input, void *output, int direction) {
    cufftResult status = injected_status(__func__);
    LOCK(&runtime_mutex);
    if (!status)
        enqueue(last_stream, OPERATION_KERNEL, NULL, NULL, 0);
    return status;
}
