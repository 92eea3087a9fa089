// Streams and events. A stream is a queue of operations that run only when a thread waits for them.
#include <string.h>
#include <sys/queue.h>

#include "tests/fake_cuda/fake_cuda.h"

// A point in a stream, which is reached when the stream has run this many `operations`.
typedef struct {
    cudaStream_t stream; // NULL for a point that is always reached
    uint64_t operations;
} StreamPosition;

typedef struct Operation {
    STAILQ_ENTRY(Operation) link;
    OperationKind kind;
    StreamPosition waits_for;
    void (*run)(void *arguments);
    void *arguments;
} Operation;

struct CUstream_st {
    STAILQ_HEAD(, Operation) queue;
    uint64_t queued, finished; // operations since the stream was created
};

struct CUevent_st {
    StreamPosition recorded_at;
    bool has_timing;
};

static bool is_reached(StreamPosition position) {
    return !position.stream || position.stream->finished >= position.operations;
}

static StreamPosition end_of(cudaStream_t stream) {
    if (!stream)
        misuse("the default stream is not modelled");
    return (StreamPosition){stream, stream->queued};
}

// Runs the stream's first operation, or an operation of another stream that must run first.
// Returns false, having run nothing, if a kernel is next and the test has paused the GPU.
static bool run_next(cudaStream_t stream) {
    while (!is_reached(STAILQ_FIRST(&stream->queue)->waits_for))
        stream = STAILQ_FIRST(&stream->queue)->waits_for.stream;
    Operation *operation = STAILQ_FIRST(&stream->queue);
    if (operation->kind == OPERATION_KERNEL) {
        if (fake_gpu->kernels_run >= fake_gpu->pause_at_kernel)
            return false;
        fake_gpu->kernels_run++;
        if (injected_error("kernel") && !sticky_error())
            misuse("a running kernel can only fail with a sticky error");
    }
    if (operation->run && !sticky_error())
        operation->run(operation->arguments);
    STAILQ_REMOVE_HEAD(&stream->queue, link);
    stream->finished++;
    free(operation->arguments);
    free(operation);
    return true;
}

static cudaError_t run_until(StreamPosition position) {
    while (!sticky_error() && !is_reached(position)) {
        if (run_next(position.stream))
            continue;
        fake_gpu->paused_threads++;
        pthread_mutex_unlock(&runtime_mutex);
        usleep(1000);
        pthread_mutex_lock(&runtime_mutex);
        fake_gpu->paused_threads--;
    }
    release_pool_excess();
    return set_last_error(sticky_error());
}

static Operation *append(cudaStream_t stream) {
    Operation *operation = allocate_or_abort(sizeof *operation);
    stream->queued = end_of(stream).operations + 1;
    STAILQ_INSERT_TAIL(&stream->queue, operation, link);
    return operation;
}

void enqueue(cudaStream_t stream, OperationKind kind, void (*run)(void *arguments),
             const void *arguments, size_t size) {
    bool was_idle = is_reached(end_of(stream));
    Operation *operation = append(stream);
    operation->kind = kind;
    operation->run = run;
    operation->arguments = size ? memcpy(allocate_or_abort(size), arguments, size) : NULL;
    if (kind == OPERATION_FREE && was_idle)
        run_next(stream);
}

cudaError_t synchronize(cudaStream_t stream) {
    return run_until(end_of(stream));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    (void)flags;
    BEGIN_CALL();
    *stream = allocate_or_abort(sizeof **stream);
    STAILQ_INIT(&(*stream)->queue);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    BEGIN_CALL();
    return synchronize(stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    (void)flags;
    BEGIN_CALL();
    append(stream)->waits_for = event->recorded_at;
    return cudaSuccess;
}

static cudaError_t create_event(cudaEvent_t *event, unsigned flags) {
    *event = allocate_or_abort(sizeof **event);
    (*event)->has_timing = !(flags & cudaEventDisableTiming);
    fake_gpu->events++;
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    BEGIN_CALL();
    return create_event(event, cudaEventDefault);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    BEGIN_CALL();
    return create_event(event, flags);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    BEGIN_CALL();
    free(event);
    fake_gpu->events--;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    BEGIN_CALL();
    event->recorded_at = end_of(stream);
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    BEGIN_CALL();
    return run_until(event->recorded_at);
}

// The fake GPU has no clock: any two events are a millisecond apart.
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    BEGIN_CALL();
    if (!start->has_timing || !end->has_timing || !start->recorded_at.stream ||
        !end->recorded_at.stream)
        return set_last_error(cudaErrorInvalidResourceHandle);
    if (!is_reached(start->recorded_at) || !is_reached(end->recorded_at))
        return cudaErrorNotReady;
    *milliseconds = 1;
    return cudaSuccess;
}
