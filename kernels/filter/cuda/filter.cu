#include "kernels/filter/cuda/column.cuh"
#include "kernels/filter/cuda/kernels.cuh"
#include "kernels/filter/slices.h"

__global__ void __launch_bounds__(THREADS)
    filter_alpha(const __grid_constant__ Stencil stencil, Share share) {
    size_t pixel = share.first + (size_t)blockIdx.x * THREADS + threadIdx.x;
    double alpha;
    if (pixel < share.end)
        copy_alpha(&stencil, pixel, &alpha);
}

static bool launch_alpha(Launch *launch, const Stencil &stencil, Error *error) {
    Share share = share_of(&stencil, output_pixels(&stencil.pass));
    if (share.first < share.end)
        filter_alpha<<<divide_up(share.end - share.first, THREADS), THREADS, 0,
                       launch->gpu->stream>>>(stencil, share);
    return check_launch(launch, "filter_alpha", error);
}

static bool launch_pass(Launch *launch, const Stencil &stencil, Error *error) {
    const Pass &pass = stencil.pass;
    if (pass.kind == PASS_ALPHA)
        return launch_alpha(launch, stencil, error);
    if (pass.kind == PASS_GRADIENT || is_small_median(&pass))
        return launch_squares(launch, stencil, error);
    if (pass.kind == PASS_MEDIAN || pass.direction != BOTH_WAYS)
        return launch_lines(launch, stencil, error);
    return launch_correlation(launch, stencil, error);
}

static bool launch_passes(Launch *launch, Error *error) {
    for (int index = 0; index < ((const Pipeline *)launch->work.plan)->count; index++) {
        Stencil stencil;
        if (stencil_for(&launch->work, BACKEND_CUDA, index, &stencil) &&
            !launch_pass(launch, stencil, error))
            return false;
    }
    return true;
}

const CudaRunner filter_on_cuda = {nullptr, launch_passes, nullptr, false};
