// A slice of Monte Carlo on the GPU: the formula's kernel, and then the merge of its blocks.
#include "base/size.h"
#include "formula/cuda_source.h"
#include "kernels/montecarlo/arguments.h"
#include "kernels/montecarlo/kernel_cache.h"
#include "kernels/montecarlo/reducers/merge.h"
#include "kernels/montecarlo/samplers/sobol.h"

_Static_assert(ARGUMENT_ROOM == NEAR_ARGUMENTS, "the generated code reads so many");

static bool compile_ahead(const Launch *launch, const Slice *slice, Error *error) {
    for (Method method = 0; method < METHOD_AUTO; method++) {
        if (!(slice->later_methods >> method & 1))
            continue;
        Kernel *kernel = kernel_acquire(launch, launch->work.plan, method, error);
        if (!kernel)
            return false;
        kernel_release(kernel);
    }
    return true;
}

static bool prepare(Launch *launch, Error *error) {
    Slice slice;
    GET_ARGUMENTS(launch->work.task, slice);
    cudaKernel_t function;
    launch->prepared = kernel_acquire(launch, launch->work.plan, slice.method, error);
    if (!launch->prepared || !compile_ahead(launch, &slice, error) ||
        !kernel_await(launch->prepared, launch->report, &function, error))
        return false;
    launch->report->postponed = !function;
    return true;
}

static void finish(Launch *launch) {
    kernel_release(launch->prepared);
}

// The table is uploaded once, by the lane whose turn it is.
static bool find_sobol_table(const Gpu *gpu, const SobolDimension **table, Error *error) {
    static void *uploaded;
    size_t bytes = SOBOL_DIMENSIONS * sizeof(SobolDimension);
    void *room = uploaded;
    if (!room && !sobol_table())
        return fail_no_memory(error);
    if (!room &&
        !(gpu_allocate(gpu, bytes, gpu->stream, &room, error) &&
          CUDA_OK(cudaMemcpyAsync(room, sobol_table(), bytes, cudaMemcpyHostToDevice, gpu->stream),
                  error)))
        return false;
    *table = uploaded = room;
    return true;
}

static void pass_arguments(const Program *program, Arguments *arguments) {
    const double *values = program_table(program) + program->table_size - program->argument_count;
    for (int i = 0; i < MIN(program->argument_count, NEAR_ARGUMENTS); i++) {
        arguments->wide[i] = values[i];
        arguments->narrow[i] = (float)values[i];
    }
}

static bool launch_slice(Launch *launch, Error *error) {
    const Work *work = &launch->work;
    cudaStream_t stream = launch->gpu->stream;
    Tally *tally = work->outputs[0];
    Arguments arguments = {.time_limit = (uint64_t)(seconds_allowed(work->task) * 1e9),
                           .table = work->inputs[0],
                           .proposal = work->inputs[1],
                           .tally = tally,
                           .blocks = work->scratch,
                           .records = work->outputs[1]};
    const Slice *slice = GET_ARGUMENTS(work->task, arguments.slice);
    pass_arguments(work->plan, &arguments);
    if (slice->method == METHOD_SOBOL && !find_sobol_table(launch->gpu, &arguments.sobol, error))
        return false;
    dim3 grid = {(unsigned)blocks_of(slice) * slice->replicas, 1, 1}, block = {BLOCK_THREADS, 1, 1};
    cudaKernel_t function;
    launch->kernel = KERNEL_NAME;
    bool launched =
        kernel_await(launch->prepared, launch->report, &function, error) &&
        CUDA_OK(cudaMemsetAsync(tally, 0xFF, sizeof *tally, stream), error) &&
        CUDA_OK(cudaMemsetAsync(tally_extremes(tally, slice), 0,
                                extremes_of(slice) * sizeof(Extremes), stream),
                error) &&
        CUDA_OK(cudaLaunchKernel(function, grid, block, (void *[]){&arguments}, 0, stream),
                error) &&
        launch_merge(launch, arguments.blocks, blocks_of(slice), columns_of(slice),
                     (Moments *)(tally + 1), error);
    if (launched)
        launch->kernel = KERNEL_NAME; // the one to suspect of a later fault
    return launched;
}

const CudaRunner montecarlo_on_cuda = {
    .prepare = prepare, .launch = launch_slice, .finish = finish};
