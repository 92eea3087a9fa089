// cuRAND's host API. Like other kernels, a generator's are queued and then do nothing.
#include <curand.h>

#include "tests/fake_cuda/fake_cuda.h"

// cuRAND's signatures have more parameters than the fake needs.
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct curandGenerator_st {
    cudaStream_t stream;
};

// Tests inject the CUDA runtime's errors. This function gives the nearest cuRAND status.
static curandStatus_t injected_status(const char *call) {
    LOCK(&runtime_mutex);
    cudaError_t error = injected_error(call);
    return !error                               ? CURAND_STATUS_SUCCESS
           : error == cudaErrorMemoryAllocation ? CURAND_STATUS_ALLOCATION_FAILED
                                                : CURAND_STATUS_LAUNCH_FAILURE;
}

curandStatus_t curandCreateGenerator(curandGenerator_t *generator, curandRngType_t type) {
    curandStatus_t status = injected_status(__func__);
    if (!status)
        *generator = allocate_or_abort(sizeof **generator);
    return status;
}

curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
    generator->stream = stream;
    return injected_status(__func__);
}

curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator,
                                                  unsigned long long seed) {
    return injected_status(__func__);
}

curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator, unsigned long long offset) {
    return injected_status(__func__);
}

static curandStatus_t generate(const char *call, curandGenerator_t generator) {
    curandStatus_t status = injected_status(call);
    LOCK(&runtime_mutex);
    if (!status)
        enqueue(generator->stream, OPERATION_KERNEL, NULL, NULL, 0);
    return status;
}

curandStatus_t curandGenerateUniform(curandGenerator_t generator, float *values, size_t count) {
    return generate(__func__, generator);
}

curandStatus_t curandGenerateUniformDouble(curandGenerator_t generator, double *values,
                                           size_t count) {
    return generate(__func__, generator);
}

curandStatus_t curandGenerateNormal(curandGenerator_t generator, float *values, size_t count,
                                    float mean, float deviation) {
    return count % 2 ? CURAND_STATUS_LENGTH_NOT_MULTIPLE : generate(__func__, generator);
}

curandStatus_t curandGenerateNormalDouble(curandGenerator_t generator, double *values, size_t count,
                                          double mean, double deviation) {
    return count % 2 ? CURAND_STATUS_LENGTH_NOT_MULTIPLE : generate(__func__, generator);
}
