#include "daemon/worker/lane.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/worker/buffers.h"
#include "daemon/worker/gpu_turns.h"
#include "daemon/worker/pins.h"
#include "kernels/gate.h"

#define RUNNER(name) &name##_on_cuda,

enum { TINY_BYTES = 4096, RETRY_MICROSECONDS = 2000 };

static const CudaRunner *const runners[] = {JOB_KINDS(RUNNER)};

bool lane_open(CudaLane *lane, const Gpu *gpu, Error *error) {
    lane->gpu = gpu;
    return CUDA_OK(cudaStreamCreateWithFlags(&lane->copies, cudaStreamNonBlocking), error) &&
           CUDA_OK(cudaEventCreateWithFlags(&lane->nearly_uploaded, cudaEventDisableTiming),
                   error) &&
           CUDA_OK(cudaEventCreate(&lane->upload_started), error) &&
           CUDA_OK(cudaEventCreate(&lane->uploaded), error) &&
           CUDA_OK(cudaEventCreate(&lane->started), error) &&
           CUDA_OK(cudaEventCreate(&lane->ended), error);
}

static bool runs_in_place(const CudaRunner *runner, const Work *host) {
    const Task *task = host->task;
    size_t bytes = 0;
    uintptr_t addresses = 0;
    for (int i = 0; i < MAX_INPUTS; i++) {
        bytes += task->inputs[i].size;
        addresses |= (uintptr_t)host->inputs[i];
    }
    for (int i = 0; i < MAX_OUTPUTS; i++)
        bytes += task->outputs[i].size;
    return runner->in_place_when_tiny && bytes <= TINY_BYTES && addresses % 16 == 0 &&
           !task->scratch;
}

// A kept input that has a copy on the GPU needs no pin.
static bool pin_all(const Task *task, bool in_place, Error *error) {
    for (int i = 0; i < MAX_INPUTS; i++)
        if ((in_place || !task->inputs[i].contents) && !pin_region(task->inputs[i], error))
            return false;
    for (int i = 0; i < MAX_OUTPUTS; i++)
        if (!pin_region(task->outputs[i], error))
            return false;
    return true;
}

static bool map_to_device(const void *host, void **device, Error *error) {
    return !host || CUDA_OK(cudaHostGetDevicePointer(device, (void *)host, 0), error);
}

static bool map_all(const Work *host, Buffers *buffers, Error *error) {
    for (int i = 0; i < MAX_INPUTS; i++)
        if (!map_to_device(host->inputs[i], &buffers->inputs[i], error))
            return false;
    for (int i = 0; i < MAX_OUTPUTS; i++)
        if (!map_to_device(host->outputs[i], &buffers->outputs[i], error))
            return false;
    return true;
}

static size_t scratch_for(const Gpu *gpu, const Work *host) {
    const CudaRunner *runner = runners[host->task->kind];
    size_t workspace = runner->workspace ? runner->workspace(gpu, host) : 0;
    size_t spare = gpu->memory_limit / 8; // the pool's blocks do not pack perfectly
    return host->task->scratch +
           (buffers_needed(host->task) + workspace + spare <= gpu->memory_limit ? workspace : 0);
}

static bool allocate(const CudaLane *lane, const Work *host, Buffers *buffers, Report *report) {
    uint64_t before = gpu_memory(lane->gpu).reserved;
    if (!buffers_allocate(buffers, lane->gpu, host, scratch_for(lane->gpu, host), lane->copies,
                          &report->error))
        return false;
    report->lookups[CACHE_DEVICE_POOL] =
        gpu_memory(lane->gpu).reserved > before ? LOOKUP_MISS : LOOKUP_HIT;
    return true;
}

// It returns just before the upload ends, so that the kernels are queued by the time it does.
static bool upload(const CudaLane *lane, const Work *host, Buffers *buffers, Report *report) {
    Error *error = &report->error;
    if (!host->task->first) {
        *buffers = buffers_take(host->task->job);
        return true;
    }
    bool in_place = runs_in_place(runners[host->task->kind], host);
    if (!pin_all(host->task, in_place, error))
        return false;
    if (in_place)
        return map_all(host, buffers, error);
    cudaStream_t stream = lane->copies;
    return CUDA_OK(cudaEventRecord(lane->upload_started, stream), error) &&
           allocate(lane, host, buffers, report) &&
           buffers_upload(buffers, host, stream, lane->nearly_uploaded, error) &&
           CUDA_OK(cudaEventRecord(lane->uploaded, stream), error) &&
           CUDA_OK(cudaEventSynchronize(lane->nearly_uploaded), error);
}

// NVIDIA lists most sticky errors but not all. After any of them a synchronise fails too.
static bool has_lost_context(cudaStream_t stream, Error *error) {
    Error later;
    if (CUDA_OK(cudaStreamSynchronize(stream), &later))
        return false;
    if (error->cuda.code != later.cuda.code)
        *error = later;
    return error->cuda.sticky = true;
}

static bool time_between(cudaEvent_t start, cudaEvent_t end, double *seconds, Error *error) {
    float milliseconds = 0;
    bool timed = CUDA_OK(cudaEventElapsedTime(&milliseconds, start, end), error);
    *seconds = milliseconds / 1e3;
    return timed;
}

static bool compute(const CudaLane *lane, Launch *launch, const Buffers *buffers, Error *error) {
    const Task *task = launch->work.task;
    cudaStream_t stream = lane->gpu->stream;
    bool is_uploading = task->first && buffers->memory;
    memcpy(launch->work.inputs, buffers->inputs, sizeof buffers->inputs);
    memcpy(launch->work.outputs, buffers->outputs, sizeof buffers->outputs);
    launch->work.scratch = buffers->scratch;

    // With a kept input there may be no upload for the launch to hide behind.
    turn_await(task->job);
    bool done = (!is_uploading || CUDA_OK(cudaStreamWaitEvent(stream, lane->uploaded, 0), error)) &&
                (!buffers_have_kept_input(buffers) || gate_close(lane->gpu, error)) &&
                CUDA_OK(cudaEventRecord(lane->started, stream), error) &&
                runners[task->kind]->launch(launch, error) &&
                CUDA_OK(cudaEventRecord(lane->ended, stream), error);
    gate_open();
    turn_finish_launching();
    double *seconds = launch->report->seconds;
    done = done && CUDA_OK(cudaEventSynchronize(lane->ended), error) &&
           time_between(lane->started, lane->ended, &seconds[PHASE_COMPUTE], error) &&
           (!is_uploading ||
            time_between(lane->upload_started, lane->uploaded, &seconds[PHASE_UPLOAD], error));
    turn_end(!done && has_lost_context(stream, error));
    return done;
}

static bool download(const CudaLane *lane, const Work *host, Buffers *buffers, Error *error) {
    if (!buffers->memory)
        return true;
    if (!host->task->last)
        return buffers_shelve(buffers, error);
    return buffers_download(buffers, host, lane->copies, error) &&
           CUDA_OK(cudaStreamSynchronize(lane->copies), error) &&
           buffers_free(buffers, true, lane->copies, error);
}

// Returns the phase in which it stopped, or PHASE_COUNT.
static Phase run_phases(const CudaLane *lane, const Work *host, Launch *launch, Buffers *buffers) {
    const CudaRunner *runner = runners[host->task->kind];
    Report *report = launch->report;
    Error *error = &report->error;
    if (!CUDA_OK(cudaSetDevice(lane->gpu->ordinal), error) ||
        (runner->prepare && !runner->prepare(launch, error)) || report->postponed)
        return PHASE_COMPILE;
    if (!upload(lane, host, buffers, report))
        return PHASE_UPLOAD;
    if (!compute(lane, launch, buffers, error))
        return PHASE_COMPUTE;
    double start = clock_seconds();
    if (!download(lane, host, buffers, error))
        return PHASE_DOWNLOAD;
    report->seconds[PHASE_DOWNLOAD] = clock_seconds() - start;
    return PHASE_COUNT;
}

static void complete_report(const CudaLane *lane, const Launch *launch, Phase phase, Error *error) {
    size_t free, total;
    if (phase != PHASE_COMPUTE && has_lost_context(lane->copies, error))
        error->cuda.kernel_fault = false; // some other lane's kernel did it
    DeviceMemory pool = gpu_memory(lane->gpu);
    if (error->code == ERROR_OUT_OF_MEMORY && pool.limit &&
        cudaMemGetInfo(&free, &total) == cudaSuccess)
        error_add(error, FIGURE_BYTES_FREE,
                  MIN(free + pool.reserved, MAX(pool.limit, pool.used)) - pool.used);
    error->cuda.device = lane->gpu->ordinal;
    COPY_STRING(error->cuda.phase, phase_names[phase]);
    COPY_STRING(error->cuda.kernel, launch->kernel ? launch->kernel : "");
}

// Then it waits, holding nothing, for others that need nothing more to finish.
static bool will_fit_later(const CudaLane *lane, const Task *task, const Buffers *buffers,
                           const Error *error) {
    return error->code == ERROR_OUT_OF_MEMORY && !error->cuda.sticky &&
           !buffers_were_alone(buffers) && buffers_needed(task) <= lane->gpu->memory_limit;
}

void lane_run(const CudaLane *lane, const Work *host, Report *report) {
    Launch launch = {.work = *host, .gpu = lane->gpu, .report = report};
    Buffers buffers = {0};
    Phase phase = run_phases(lane, host, &launch, &buffers);
    if (report->error.code) {
        Error first_error_stands;
        complete_report(lane, &launch, phase, &report->error);
        report->postponed =
            phase == PHASE_UPLOAD && will_fit_later(lane, host->task, &buffers, &report->error);
        buffers_free(&buffers, false, lane->copies, &first_error_stands);
        if (report->postponed) {
            report->error = (Error){0};
            usleep(RETRY_MICROSECONDS);
        }
    }
    if (launch.prepared)
        runners[host->task->kind]->finish(&launch);
}

bool lane_release(const CudaLane *lane, uint64_t job, Error *error) {
    Buffers buffers = buffers_take(job);
    return CUDA_OK(cudaSetDevice(lane->gpu->ordinal), error) &&
           buffers_free(&buffers, false, lane->copies, error);
}
