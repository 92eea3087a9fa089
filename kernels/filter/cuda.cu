#include "base/size.h"
#include "kernels/filter/cuda_tiles.cuh"
#include "kernels/filter/passes.h"
#include "kernels/filter/slices.h"

constexpr unsigned THREADS = 256;

template <void (*at)(const Stencil *, Spot)>
__global__ void __launch_bounds__(THREADS)
    run_by_values(const __grid_constant__ Stencil stencil, Share share) {
    size_t index = share.first + (size_t)blockIdx.x * THREADS + threadIdx.x;
    if (index < share.end)
        at(&stencil, spot_of(&stencil.pass, index));
}

#define KERNEL_OF(name) {#name "_at", run_by_values<name##_at>},

static bool launch_by_values(Launch *launch, const Stencil &stencil, Error *error) {
    static const struct {
        const char *name;
        void (*function)(Stencil, Share);
    } kernels[] = {PASSES(KERNEL_OF)};
    const auto &kernel = kernels[stencil.pass.kind];
    Share share = share_of(&stencil, output_values(&stencil.pass));
    if (share.first < share.end)
        kernel.function<<<divide_up(share.end - share.first, THREADS), THREADS, 0,
                          launch->gpu->stream>>>(stencil, share);
    return check_launch(launch, kernel.name, error);
}

static bool launch_passes(Launch *launch, Error *error) {
    for (int index = 0; index < ((const Pipeline *)launch->work.plan)->count; index++) {
        Stencil stencil;
        if (stencil_for(&launch->work, BACKEND_CUDA, index, &stencil) &&
            !(has_tile_kernel(stencil.pass) ? launch_tile_kernel
                                            : launch_by_values)(launch, stencil, error))
            return false;
    }
    return true;
}

const CudaRunner filter_on_cuda = {nullptr, launch_passes, nullptr, false};
