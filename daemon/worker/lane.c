#include "daemon/worker/lane.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/text.h"
#include "daemon/worker/buffers.h"
#include "daemon/worker/pins.h"

#define RUNNER(name) &name##_on_cuda,

enum { TINY_BYTES = 4096 };

static const CudaRunner *const runners[] = {JOB_KINDS(RUNNER)};

// Turns go in the order of asking, which a plain mutex does not promise.
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t asked, served;
    bool context_is_lost;
} turns = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

// Once the context is lost no turn comes. The front is about to replace this process.
static void wait_for_turn(void) {
    LOCK(&turns.mutex);
    for (uint64_t ticket = turns.asked++; ticket != turns.served || turns.context_is_lost;)
        pthread_cond_wait(&turns.changed, &turns.mutex);
}

static void end_turn(bool context_is_lost) {
    LOCK(&turns.mutex);
    turns.served++;
    turns.context_is_lost = context_is_lost;
    pthread_cond_broadcast(&turns.changed);
}

bool lane_open(CudaLane *lane, const Gpu *gpu, Error *error) {
    lane->gpu = gpu;
    return CUDA_OK(cudaStreamCreateWithFlags(&lane->copies, cudaStreamNonBlocking), error) &&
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

static bool pin_all(const Task *task, Error *error) {
    for (int i = 0; i < MAX_INPUTS; i++)
        if (!pin_region(task->inputs[i], error))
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

static bool upload(const CudaLane *lane, const Work *host, Buffers *buffers, Error *error) {
    if (!host->task->first) {
        *buffers = buffers_take(host->task->job);
        return true;
    }
    if (!pin_all(host->task, error))
        return false;
    if (runs_in_place(runners[host->task->kind], host))
        return map_all(host, buffers, error);
    return buffers_upload(buffers, lane->gpu, host, lane->copies, error) &&
           CUDA_OK(cudaStreamSynchronize(lane->copies), error);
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

static bool compute(const CudaLane *lane, Launch *launch, const Buffers *buffers, Error *error) {
    cudaStream_t stream = lane->gpu->stream;
    memcpy(launch->work.inputs, buffers->inputs, sizeof buffers->inputs);
    memcpy(launch->work.outputs, buffers->outputs, sizeof buffers->outputs);
    launch->work.scratch = buffers->scratch;
    wait_for_turn();
    bool done = CUDA_OK(cudaEventRecord(lane->started, stream), error) &&
                runners[launch->work.task->kind]->launch(launch, error) &&
                CUDA_OK(cudaEventRecord(lane->ended, stream), error) &&
                CUDA_OK(cudaStreamSynchronize(stream), error);
    end_turn(!done && has_lost_context(stream, error));
    float milliseconds = 0;
    done = done && CUDA_OK(cudaEventElapsedTime(&milliseconds, lane->started, lane->ended), error);
    launch->report->seconds[PHASE_COMPUTE] = milliseconds / 1e3;
    return done;
}

static bool download(const CudaLane *lane, const Work *host, Buffers *buffers, Error *error) {
    if (!buffers->memory)
        return true;
    if (!host->task->last)
        return buffers_shelve(buffers, error);
    return buffers_download(buffers, host, lane->copies, error) &&
           buffers_free(buffers, lane->copies, error) &&
           CUDA_OK(cudaStreamSynchronize(lane->copies), error);
}

// Returns the phase in which it stopped, or PHASE_COUNT.
static Phase run_phases(const CudaLane *lane, const Work *host, Launch *launch, Buffers *buffers) {
    const CudaRunner *runner = runners[host->task->kind];
    Report *report = launch->report;
    Error *error = &report->error;
    if (!CUDA_OK(cudaSetDevice(lane->gpu->ordinal), error) ||
        (runner->prepare && !runner->prepare(launch, error)) || report->postponed)
        return PHASE_COMPILE;
    double start = clock_seconds();
    if (!upload(lane, host, buffers, error))
        return PHASE_UPLOAD;
    report->seconds[PHASE_UPLOAD] = clock_seconds() - start;
    if (!compute(lane, launch, buffers, error))
        return PHASE_COMPUTE;
    start = clock_seconds();
    if (!download(lane, host, buffers, error))
        return PHASE_DOWNLOAD;
    report->seconds[PHASE_DOWNLOAD] = clock_seconds() - start;
    return PHASE_COUNT;
}

static void complete_report(const CudaLane *lane, const Launch *launch, Phase phase, Error *error) {
    size_t free, total;
    if (phase != PHASE_COMPUTE && has_lost_context(lane->copies, error))
        error->cuda.kernel_fault = false; // some other lane's kernel did it
    if (error->code == ERROR_OUT_OF_MEMORY && cudaMemGetInfo(&free, &total) == cudaSuccess)
        error_add(error, FIGURE_BYTES_FREE, free);
    error->cuda.device = lane->gpu->ordinal;
    COPY_STRING(error->cuda.phase, phase_names[phase]);
    COPY_STRING(error->cuda.kernel, launch->kernel ? launch->kernel : "");
}

void lane_run(const CudaLane *lane, const Work *host, Report *report) {
    Launch launch = {.work = *host, .gpu = lane->gpu, .report = report};
    Buffers buffers = {0};
    Phase phase = run_phases(lane, host, &launch, &buffers);
    if (report->error.code) {
        Error first_error_stands;
        buffers_free(&buffers, lane->copies, &first_error_stands);
        complete_report(lane, &launch, phase, &report->error);
    }
    if (launch.prepared)
        runners[host->task->kind]->finish(&launch);
}

bool lane_release(const CudaLane *lane, uint64_t job, Error *error) {
    Buffers buffers = buffers_take(job);
    return CUDA_OK(cudaSetDevice(lane->gpu->ordinal), error) &&
           buffers_free(&buffers, lane->copies, error);
}
