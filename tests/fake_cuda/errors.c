// The state shared with the test, fault injection, and the runtime's error functions.
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/fake_cuda/fake_cuda.h"

FakeGpuState *fake_gpu;
pthread_mutex_t runtime_mutex = PTHREAD_MUTEX_INITIALIZER;

static cudaError_t context_error; // once set, every call returns this error until the process ends
static _Thread_local cudaError_t last_error;

void misuse(const char *what) {
    fprintf(stderr, "misuse of the fake CUDA runtime: %s\n", what);
    abort();
}

void *allocate_or_abort(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory)
        misuse("the host is out of memory");
    return memory;
}

// A new process has a new CUDA context, which holds nothing.
__attribute__((constructor)) static void map_state(void) {
    const char *path = getenv("KILN_FAKE_GPU");
    AUTO_CLOSE int file = path ? open(path, O_RDWR) : -1;
    struct stat status;
    if (fstat(file, &status) < 0 || status.st_size != sizeof *fake_gpu)
        misuse("KILN_FAKE_GPU must name a file that holds a FakeGpuState");
    fake_gpu = mmap(NULL, sizeof *fake_gpu, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (fake_gpu == MAP_FAILED)
        misuse("the file that KILN_FAKE_GPU names cannot be mapped");
    fake_gpu->allocated_bytes = fake_gpu->reserved_bytes = fake_gpu->pinned_bytes = 0;
    fake_gpu->events = fake_gpu->libraries = fake_gpu->graphs = fake_gpu->paused_threads = 0;
}

cudaError_t injected_error(const char *call) {
    if (context_error || fake_gpu->failures_left <= 0 ||
        fnmatch(fake_gpu->failing_calls, call, 0) != 0 || fake_gpu->successes_left-- > 0)
        return context_error;
    cudaError_t error = (cudaError_t)fake_gpu->error;
    if (fake_gpu->is_sticky)
        context_error = error;
    snprintf(fake_gpu->last_failed_call, MAX_CALL_NAME, "%s", call);
    fake_gpu->failures_left--;
    return error;
}

cudaError_t sticky_error(void) {
    return context_error;
}

cudaError_t set_last_error(cudaError_t error) {
    if (error)
        last_error = error;
    return error;
}

cudaError_t cudaGetLastError(void) {
    LOCK(&runtime_mutex);
    cudaError_t error = context_error ? context_error : last_error;
    last_error = cudaSuccess;
    return error;
}

cudaError_t cudaPeekAtLastError(void) {
    LOCK(&runtime_mutex);
    return context_error ? context_error : last_error;
}

#define RETURN_NAME(error)                                                                         \
    case error: return #error

const char *cudaGetErrorName(cudaError_t error) {
    switch (error) {
        RETURN_NAME(cudaSuccess);
        RETURN_NAME(cudaErrorInvalidValue);
        RETURN_NAME(cudaErrorMemoryAllocation);
        RETURN_NAME(cudaErrorInvalidConfiguration);
        RETURN_NAME(cudaErrorInsufficientDriver);
        RETURN_NAME(cudaErrorInvalidDevice);
        RETURN_NAME(cudaErrorECCUncorrectable);
        RETURN_NAME(cudaErrorInvalidResourceHandle);
        RETURN_NAME(cudaErrorNotReady);
        RETURN_NAME(cudaErrorIllegalAddress);
        RETURN_NAME(cudaErrorHostMemoryAlreadyRegistered);
        RETURN_NAME(cudaErrorHostMemoryNotRegistered);
        RETURN_NAME(cudaErrorLaunchFailure);
    default: return "unrecognized error code";
    }
}

const char *cudaGetErrorString(cudaError_t error) {
    return cudaGetErrorName(error);
}
