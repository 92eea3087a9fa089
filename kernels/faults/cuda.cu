#include "kernels/cuda_ops.h"
#include "kernels/faults/drill.h"

__global__ void illegal_address_drill(int *nowhere) {
    *nowhere = 1;
}

static bool launch_drill(KernelLaunchContext *launch, Error *error) {
    InjectedFaultKind drill = *(const InjectedFaultKind *)node_attributes(launch->call.node);
    crash_or_hang(drill);
    cudaStream_t stream = launch->gpu->stream;
    if (drill == DRILL_OUT_OF_MEMORY) {
        void *memory;
        return gpu_allocate(launch->gpu, 2 * launch->gpu->memory_limit + GIB, stream, &memory,
                            error) &&
               CUDA_OK(cudaFreeAsync(memory, stream), error);
    }
    illegal_address_drill<<<1, 1, 0, stream>>>(nullptr);
    return check_launch(launch, "illegal_address_drill", error);
}

const GraphOpCudaCallbacks faults_on_cuda = {launch_drill};
