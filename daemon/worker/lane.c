#include "daemon/worker/lane.h"

#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/worker/buffers.h"
#include "daemon/worker/compute_stream.h"
#include "daemon/worker/pins.h"
#include "kernels/cuda_ops.h"
#include "protocol/ipc/session_message.h"

enum { MAX_ZERO_COPY_BYTES = 4096, ZERO_COPY_ALIGNMENT = 16, RETRY_MICROSECONDS = 2000 };
enum { MAX_EARLY_DOWNLOAD_BYTES = 64 << 10 };
// The GPU is not kept idle for the task that follows a longer one than this.
#define MAX_SHORT_STEP_SECONDS 1e-3

// A client's buffer could change under a kernel. The front copies small arrays out of such buffers.
_Static_assert((int)MAX_ZERO_COPY_BYTES < MIN_SHARED_BYTES,
               "zero copy must not use client buffers");

// The state of one task while a lane uploads, computes and downloads it.
typedef struct {
    const WorkerThreadCudaResources *lane;
    GraphWithBufferAddresses
        bound; // the task's graph, whose `addresses` are GPU addresses from the upload on
    KernelLaunchContext launch;
    JobGpuBuffers *buffers;
    TaskReport *report;
    uint64_t releases_before; // buffers_releases at the task's start
    bool has_downloaded, has_reserved;
    GpuPipeline *pipeline; // NULL unless the job's copies overlap its kernels
} RunningGpuTask;

bool lane_open(WorkerThreadCudaResources *lane, const Gpu *gpu, Error *error) {
    lane->gpu = gpu;
    for (int i = 0; i < MAX_PIPELINE_PIECES; i++)
        if (!CUDA_OK(cudaEventCreateWithFlags(&lane->piece_uploaded[i], cudaEventDisableTiming),
                     error))
            return false;
    return CUDA_OK(cudaStreamCreateWithFlags(&lane->downloads, cudaStreamNonBlocking), error) &&
           CUDA_OK(cudaStreamCreateWithFlags(&lane->copies, cudaStreamNonBlocking), error) &&
           CUDA_OK(cudaEventCreateWithFlags(&lane->nearly_uploaded, cudaEventDisableTiming),
                   error) &&
           CUDA_OK(cudaEventCreateWithFlags(&lane->downloaded, cudaEventDisableTiming), error) &&
           CUDA_OK(cudaEventCreate(&lane->upload_started), error) &&
           CUDA_OK(cudaEventCreate(&lane->uploaded), error) &&
           CUDA_OK(cudaEventCreate(&lane->started), error) &&
           CUDA_OK(cudaEventCreate(&lane->ended), error);
}

// Whether a job's graph is so small that running it directly on pinned host memory is faster than
// copying it to the GPU.
static bool suits_zero_copy(const GraphWithBufferAddresses *bound) {
    size_t bytes = 0;
    uintptr_t addresses = 0;
    for (int i = 0; i < bound->graph->buffer_count; i++) {
        bytes = size_add(bytes, graph_buffers(bound->graph)[i].size);
        addresses |= (uintptr_t)bound->host_addresses[i];
    }
    return bytes <= MAX_ZERO_COPY_BYTES && addresses % ZERO_COPY_ALIGNMENT == 0 &&
           !bound->graph->scratch_bytes && cuda_allows_zero_copy(bound->graph);
}

// Pins the host memory of the graph's inputs and outputs. Kept inputs are left to the array cache,
// which pins one only if it has to upload it.
static bool pin_buffers(const ComputeGraph *graph, bool is_zero_copy, Error *error) {
    for (int i = 0; i < graph->buffer_count; i++) {
        const GraphBuffer *buffer = &graph_buffers(graph)[i];
        bool is_cached = !is_zero_copy && buffer->role == ROLE_INPUT && buffer->region.contents;
        if (is_transferred(buffer) && !is_cached && !pin_region(buffer->region, error))
            return false;
    }
    return true;
}

static bool is_all_pinned(const ComputeGraph *graph) {
    for (int i = 0; i < graph->buffer_count; i++)
        if (is_transferred(&graph_buffers(graph)[i]) &&
            was_pin_refused(graph_buffers(graph)[i].region))
            return false;
    return true;
}

static size_t workspace_that_fits(const Gpu *gpu, const ComputeGraph *graph) {
    size_t workspace = cuda_workspace_bytes(gpu, graph);
    // Some GPU memory is left spare, since the pool's blocks do not pack perfectly.
    size_t spare = gpu->memory_limit / 8;
    return size_add(buffers_bytes_needed(graph), workspace + spare) <= gpu->memory_limit ? workspace
                                                                                         : 0;
}

// Asks the pool for the memory of a graph that is over the limit, so that the job is refused before
// anything is compiled or planned for it. A pool may round its limit up, and then the job goes on.
static bool check_fit(const RunningGpuTask *task, Error *error) {
    const WorkerThreadCudaResources *lane = task->lane;
    size_t bytes = buffers_bytes_needed(task->bound.graph);
    void *memory;
    return bytes <= lane->gpu->memory_limit || suits_zero_copy(&task->bound) ||
           (gpu_allocate(lane->gpu, bytes, lane->copies, &memory, error) &&
            CUDA_OK(cudaFreeAsync(memory, lane->copies), error));
}

// A task that must wait for memory neither evicts nor uploads any kept array meanwhile.
static bool allocate(RunningGpuTask *task, Error *error) {
    const Gpu *gpu = task->lane->gpu;
    GpuMemoryUsage before = gpu_memory(gpu);
    size_t workspace = workspace_that_fits(gpu, task->bound.graph);
    if (buffers_must_wait(task->bound.graph, workspace, before))
        return fail(error, ERROR_OUT_OF_MEMORY, "Other jobs hold the GPU's memory.");
    if (!buffers_allocate(task->buffers, gpu, &task->bound, workspace, task->lane->copies, error))
        return false;
    task->report->lookups[CACHE_DEVICE_POOL] =
        gpu_memory(gpu).reserved > before.reserved ? LOOKUP_MISS : LOOKUP_HIT;
    return true;
}

// Takes the buffers that the job's last task parked, or makes new ones. A graph's first task finds
// parked buffers only if it was postponed before.
static bool take_buffers(RunningGpuTask *task, Error *error) {
    const WorkerTask *sent = task->bound.task;
    if (sent->may_keep_state && (task->buffers = buffers_unpark(sent->job)))
        return true;
    if (!sent->first)
        return fail(error, ERROR_CANCELLED, "The job's buffers are no longer on the GPU.");
    return (task->buffers = buffers_create(&task->bound, error)) != NULL;
}

static void park_buffers(RunningGpuTask *task) {
    buffers_park(take_pointer(&task->buffers));
    task->report->keeps_job = true;
}

// An urgent task keeps the GPU and its copy engines until it ends. Any other lets such tasks pass.
static void take_turn_to_copy(RunningGpuTask *task) {
    if (!task->bound.task->is_urgent)
        compute_stream_let_urgent_pass();
    else if (!task->has_reserved)
        compute_stream_reserve();
    task->has_reserved = task->bound.task->is_urgent;
}

// Allocates and uploads the GPU buffers for a graph's first task. Returns just before the upload
// ends, so that the kernels can be queued by the time that it does.
static bool upload(RunningGpuTask *task, Error *error) {
    const WorkerThreadCudaResources *lane = task->lane;
    const GraphWithBufferAddresses *bound = &task->bound;
    bool is_zero_copy = suits_zero_copy(bound);
    if (!pin_buffers(bound->graph, is_zero_copy, error))
        return false;
    if (is_zero_copy && is_all_pinned(bound->graph))
        return buffers_map(task->buffers, bound, error);
    take_turn_to_copy(task);
    return CUDA_OK(cudaEventRecord(lane->upload_started, lane->copies), error) &&
           allocate(task, error) &&
           buffers_upload(task->buffers, bound, lane->copies, lane->nearly_uploaded, error) &&
           CUDA_OK(cudaEventRecord(lane->uploaded, lane->copies), error) &&
           CUDA_OK(cudaEventSynchronize(lane->nearly_uploaded), error);
}

// Whether a sticky error has made the CUDA context unusable. NVIDIA's documentation lists most such
// errors but not all, so this tests whether the stream still works.
static bool has_lost_context(cudaStream_t stream, Error *error) {
    Error later;
    if (CUDA_OK(cudaStreamSynchronize(stream), &later))
        return false;
    if (error->cuda.code != later.cuda.code)
        *error = later;
    return error->cuda.sticky = true;
}

// Adds the time between two events to `seconds`.
static bool time_between(cudaEvent_t start, cudaEvent_t end, double *seconds, Error *error) {
    float milliseconds = 0;
    bool timed = CUDA_OK(cudaEventElapsedTime(&milliseconds, start, end), error);
    *seconds += milliseconds / 1e3;
    return timed;
}

// Queues the download of small outputs right behind a graph's last kernels, which saves a second
// wait for the GPU. That is not done for a job whose next task may be queued behind this one.
static bool queue_early_download(RunningGpuTask *task, cudaStream_t stream, Error *error) {
    const ComputeGraph *graph = task->bound.graph;
    if (!task->report->is_finished || !task->bound.task->may_keep_state || !task->buffers->memory)
        return true;
    size_t bytes = 0;
    for (int i = 0; i < graph->buffer_count; i++)
        if (graph_buffers(graph)[i].role == ROLE_OUTPUT)
            bytes = size_add(bytes, graph_buffers(graph)[i].size);
    task->has_downloaded = bytes <= MAX_EARLY_DOWNLOAD_BYTES;
    return !task->has_downloaded ||
           (buffers_download(task->buffers, &task->bound, stream, error) &&
            CUDA_OK(cudaEventRecord(task->lane->downloaded, stream), error));
}

static bool compute(RunningGpuTask *task, Error *error) {
    const WorkerThreadCudaResources *lane = task->lane;
    cudaStream_t stream = lane->gpu->stream;
    const WorkerTask *sent = task->bound.task;
    bool is_uploading = sent->first && task->buffers->memory && !task->pipeline;
    task->bound.addresses = task->buffers->addresses;
    task->launch.workspace = task->buffers->workspace;

    compute_stream_acquire(sent->job, sent->is_urgent);
    bool done =
        (!is_uploading || CUDA_OK(cudaStreamWaitEvent(stream, lane->uploaded, 0), error)) &&
        CUDA_OK(cudaEventRecord(lane->started, stream), error) &&
        (task->pipeline ? pipeline_launch(task->pipeline, &task->launch, error)
                        : cuda_launch_task(&task->launch, task->buffers->graph_state, error)) &&
        CUDA_OK(cudaEventRecord(lane->ended, stream), error) &&
        queue_early_download(task, stream, error);
    compute_stream_launched();
    double *seconds = task->report->seconds;
    cudaEvent_t last = task->has_downloaded ? lane->downloaded : lane->ended;
    done = done && CUDA_OK(cudaEventSynchronize(last), error) &&
           time_between(lane->started, lane->ended, &seconds[PHASE_COMPUTE], error) &&
           (!is_uploading ||
            time_between(lane->upload_started, lane->uploaded, &seconds[PHASE_UPLOAD], error));
    compute_stream_release(!done && has_lost_context(stream, error));
    return done;
}

// Downloads the outputs and frees the buffers once the graph has finished. Until then,
// parks the buffers.
static bool download(RunningGpuTask *task, Error *error) {
    cudaStream_t stream = task->lane->copies;
    if (!task->report->is_finished) {
        park_buffers(task);
        return true;
    }
    if (task->buffers->memory && !task->has_downloaded &&
        !(buffers_download(task->buffers, &task->bound, stream, error) &&
          CUDA_OK(cudaStreamSynchronize(stream), error)))
        return false;
    buffers_publish_outputs(task->buffers, task->bound.graph);
    return buffers_free(take_pointer(&task->buffers), stream, error);
}

// Uploads and computes a whole graph in pieces, and queues their downloads. Returns the phase that
// failed, or else PHASE_COUNT.
static JobTimingPhase run_pieces(RunningGpuTask *task, Error *error) {
    const WorkerThreadCudaResources *lane = task->lane;
    if (!pin_buffers(task->bound.graph, false, error))
        return PHASE_UPLOAD;
    take_turn_to_copy(task);
    if (!CUDA_OK(cudaEventRecord(lane->upload_started, lane->copies), error) ||
        !allocate(task, error) ||
        !pipeline_upload(task->pipeline, task->buffers, &task->bound, lane->copies,
                         lane->piece_uploaded, error) ||
        !CUDA_OK(cudaEventRecord(lane->uploaded, lane->copies), error))
        return PHASE_UPLOAD;
    for (size_t piece = 0; piece < pipeline_pieces(task->pipeline); piece++) {
        if (!CUDA_OK(cudaEventSynchronize(lane->piece_uploaded[piece]), error))
            return PHASE_UPLOAD;
        if (!compute(task, error))
            return PHASE_COMPUTE;
        if (!pipeline_download(task->pipeline, task->buffers, &task->bound, lane->downloads, error))
            return PHASE_DOWNLOAD;
    }
    return PHASE_COUNT;
}

// Runs a pipeline to its end. Its download's time is only what follows its last kernel.
static JobTimingPhase run_pipeline(RunningGpuTask *task, Error *error) {
    const WorkerThreadCudaResources *lane = task->lane;
    TaskReport *report = task->report;
    JobTimingPhase phase = run_pieces(task, error);
    if (phase != PHASE_COUNT)
        return phase;
    double start = clock_seconds();
    report->is_finished = task->has_downloaded = true;
    report->progress = 1;
    report->cost_spent = task->bound.graph->work[BACKEND_CUDA];
    if (!CUDA_OK(cudaEventSynchronize(lane->uploaded), error) ||
        !time_between(lane->upload_started, lane->uploaded, &report->seconds[PHASE_UPLOAD],
                      error) ||
        !CUDA_OK(cudaStreamSynchronize(lane->downloads), error) || !download(task, error))
        return PHASE_DOWNLOAD;
    report->seconds[PHASE_DOWNLOAD] = clock_seconds() - start;
    return PHASE_COUNT;
}

// Returns the phase in which the GPU task failed or was postponed, or else PHASE_COUNT.
static JobTimingPhase run_phases(RunningGpuTask *task, Error *error) {
    bool is_first = task->bound.task->first;
    if (!take_buffers(task, error) || !CUDA_OK(cudaSetDevice(task->lane->gpu->ordinal), error))
        return PHASE_COMPILE;
    if (is_first && !check_fit(task, error))
        return PHASE_UPLOAD;
    if ((is_first && !cuda_prepare_graph(&task->launch, &task->buffers->graph_state, error)) ||
        task->report->postponed)
        return PHASE_COMPILE;
    if (is_first && (task->pipeline = pipeline_plan(task->lane->gpu, task->bound.graph)))
        return run_pipeline(task, error);
    if (is_first && !upload(task, error))
        return PHASE_UPLOAD;
    if (!compute(task, error))
        return PHASE_COMPUTE;
    if (task->report->is_finished && !task->has_downloaded)
        take_turn_to_copy(task);
    double start = clock_seconds();
    if (!download(task, error))
        return PHASE_DOWNLOAD;
    task->report->seconds[PHASE_DOWNLOAD] = clock_seconds() - start;
    return PHASE_COUNT;
}

static void describe_failure(const RunningGpuTask *task, JobTimingPhase phase, Error *error) {
    const WorkerThreadCudaResources *lane = task->lane;
    const char *kernel = task->launch.kernel;
    size_t free, total;
    if (phase != PHASE_COMPUTE && has_lost_context(lane->copies, error))
        error->cuda.kernel_fault = false; // another thread's task launched the faulty kernel
    GpuMemoryUsage pool = gpu_memory(lane->gpu);
    if (error->code == ERROR_OUT_OF_MEMORY && pool.limit &&
        cudaMemGetInfo(&free, &total) == cudaSuccess)
        error_add(error, FIGURE_BYTES_FREE,
                  MIN(free + pool.reserved, MAX(pool.limit, pool.used)) - pool.used);
    error->cuda.device = lane->gpu->ordinal;
    COPY_STRING(error->cuda.phase, phase_names[phase]);
    COPY_STRING(error->cuda.kernel, kernel ? kernel : "");
}

// Whether the task ran out of GPU memory only because other jobs hold some, so that a retry can
// succeed. The task holds no memory while it waits, and the other jobs need no more to finish, so
// there is no deadlock.
static bool will_fit_later(const RunningGpuTask *task, const Error *error) {
    return error->code == ERROR_OUT_OF_MEMORY && !error->cuda.sticky && task->buffers &&
           !buffers_were_alone(task->buffers) &&
           buffers_bytes_needed(task->bound.graph) <= task->lane->gpu->memory_limit;
}

// Frees the buffers of a task that failed, and postpones the task if a retry can succeed. The
// worker then keeps nothing of the job, so any GPU may take the retry.
static void handle_failure(RunningGpuTask *task, JobTimingPhase phase) {
    TaskReport *report = task->report;
    describe_failure(task, phase, &report->error);
    report->postponed = phase == PHASE_UPLOAD && will_fit_later(task, &report->error);
    if (report->postponed)
        report->error = (Error){0};
    // Errors during cleanup are ignored, since the task's first error is the one to report.
    if (task->pipeline) { // its copies may still be using the job's memory
        (void)CUDA_OK(cudaStreamSynchronize(task->lane->copies), &(Error){0});
        (void)CUDA_OK(cudaStreamSynchronize(task->lane->downloads), &(Error){0});
    }
    buffers_free(take_pointer(&task->buffers), task->lane->copies, &(Error){0});
    // Of two tasks that were in each other's way, the last to give up retries at once.
    if (report->postponed && buffers_are_held())
        report->awaited_releases = task->releases_before + 1;
}

void lane_run(const WorkerThreadCudaResources *lane, const GraphWithBufferAddresses *bound,
              TaskReport *report) {
    RunningGpuTask task = {lane, *bound, .report = report, .releases_before = buffers_releases()};
    task.launch = (KernelLaunchContext){{&task.bound}, lane->gpu, .report = report};
    JobTimingPhase phase = run_phases(&task, &report->error);
    if (task.has_reserved)
        compute_stream_unreserve(bound->task->has_sequel &&
                                 report->seconds[PHASE_COMPUTE] < MAX_SHORT_STEP_SECONDS);
    if (report->error.code)
        handle_failure(&task, phase);
    free(task.pipeline);
    if (!report->postponed)
        return;
    if (bound->task->may_keep_state && task.buffers)
        park_buffers(&task);
    else
        buffers_free(task.buffers, lane->copies, &(Error){0}); // they hold no GPU memory
    usleep(RETRY_MICROSECONDS);
}

bool lane_release(const WorkerThreadCudaResources *lane, uint64_t job, Error *error) {
    return CUDA_OK(cudaSetDevice(lane->gpu->ordinal), error) &&
           buffers_free(buffers_unpark(job), lane->copies, error);
}
