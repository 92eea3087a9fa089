#include "kernels/cuda_ops.h"

static bool launch_slice(KernelLaunchContext *launch, Error *error) {
    (void)launch;
    return fail(error, ERROR_CUDA, "Fused nodes do not run on a GPU yet.");
}

const GraphOpCudaCallbacks fused_on_cuda = {.launch = launch_slice};
