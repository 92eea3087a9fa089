// Runs a fused node on a GPU, with one launch of its generated kernel for each slice.
#include "base/cleanup.h"
#include "kernels/compiler/kernel_cache.h"
#include "kernels/cuda_ops.h"
#include "kernels/fused/cuda/arguments.h"
#include "kernels/fused/cuda/source.h"

// All that a fused node's launches need. A node with no positions has none.
typedef struct {
    CachedKernel *kernel;
    cudaKernel_t function;
    FusedKernelThreadLayout layout;
    FusedKernelArguments *arguments;
} PreparedFusedNode;

static char *generate_source(const void *node, int variant) {
    (void)variant;
    return fused_cuda_source(node);
}

static bool find_function(PreparedFusedNode *prepared, TaskReport *report, Error *error) {
    if (!kernel_poll(prepared->kernel, report, &prepared->function, error))
        return false;
    if (!prepared->function) {
        report->lookups[CACHE_KERNELS] = LOOKUP_MISS;
        report->postponed = true;
    }
    return true;
}

static bool prepare(KernelLaunchContext *launch, Error *error) {
    FusedPlanWithTensors node = fused_operands(launch->call.node);
    if (node.plan->kept_count == 0)
        return true;
    PreparedFusedNode *prepared = launch->prepared = calloc(1, sizeof *prepared);
    if (!prepared)
        return fail_no_memory(error);
    prepared->layout = cuda_layout(&node);
    if (!(prepared->arguments = fused_arguments(node.plan, &prepared->layout)))
        return fail_no_memory(error);
    StringView key = {(const char *)node.inputs, launch->call.node->bytes - sizeof(GraphNode)};
    prepared->kernel = kernel_acquire(
        launch, (KernelSourceGeneratorSpec){FUSED_KERNEL_NAME, 0, key, &node, generate_source},
        error);
    return prepared->kernel && find_function(prepared, launch->report, error);
}

static void release(void *data) {
    AUTO_FREE PreparedFusedNode *prepared = data;
    if (prepared->kernel)
        kernel_release(prepared->kernel);
    free(prepared->arguments);
}

static bool launch_slice(KernelLaunchContext *launch, Error *error) {
    PreparedFusedNode *prepared = launch->prepared;
    if (!prepared)
        return true;
    FusedLaunchSize size = fused_bind_slice(&launch->call, &prepared->layout, prepared->arguments);
    dim3 grid = {size.tiles, size.parts, 1}, block = {FUSED_BLOCK_THREADS, 1, 1};
    launch->kernel = FUSED_KERNEL_NAME;
    return CUDA_OK(cudaLaunchKernel(prepared->function, grid, block,
                                    (void *[]){prepared->arguments}, 0, launch->gpu->stream),
                   error);
}

const GraphOpCudaCallbacks fused_on_cuda = {
    .prepare = prepare, .launch = launch_slice, .release = release};
