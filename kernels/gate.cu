#include "kernels/gate.h"

constexpr long long MAX_CYCLES = 200000;

static volatile uint64_t *openings; // in the host's memory, where the GPU can read it
static uint64_t closings;

__global__ void gate(const volatile uint64_t *opened, uint64_t closed) {
    for (long long start = clock64(); *opened < closed && clock64() - start < MAX_CYCLES;)
        continue;
}

bool gate_close(const Gpu *gpu, Error *error) {
    if (!openings &&
        !CUDA_OK(cudaHostAlloc((void **)&openings, sizeof *openings, cudaHostAllocMapped), error))
        return false;
    gate_open();
    gate<<<1, 1, 0, gpu->stream>>>(openings, ++closings);
    return check_cuda(cudaGetLastError(), "cudaLaunchKernel", error);
}

void gate_open(void) {
    if (openings)
        *openings = closings;
}
