// Streams, events and CUDA graphs. A stream is a queue of operations that run only when a thread
// waits for them, and a graph is a list of operations that were captured in place of being queued.
#include <string.h>
#include <sys/queue.h>

#include "base/cleanup.h"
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
    size_t size; // of `arguments`
} Operation;

struct CUgraph_st {
    STAILQ_HEAD(, Operation) operations;
};

struct CUgraphExec_st {
    struct CUgraph_st graph;
};

struct CUstream_st {
    STAILQ_HEAD(, Operation) queue;
    uint64_t queued, finished; // operations since the stream was created
    cudaGraph_t capture;       // the graph that the stream is capturing, or NULL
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
    if (stream->capture)
        misuse("a stream that is capturing was waited for, or given an event");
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

static Operation *append_to_graph(cudaGraph_t graph) {
    Operation *operation = allocate_or_abort(sizeof *operation);
    STAILQ_INSERT_TAIL(&graph->operations, operation, link);
    return operation;
}

static void describe(Operation *operation, OperationKind kind, void (*run)(void *arguments),
                     const void *arguments, size_t size) {
    operation->kind = kind;
    operation->run = run;
    operation->arguments = size ? memcpy(allocate_or_abort(size), arguments, size) : NULL;
    operation->size = size;
}

bool is_capturing(cudaStream_t stream) {
    return stream && stream->capture;
}

void enqueue(cudaStream_t stream, OperationKind kind, void (*run)(void *arguments),
             const void *arguments, size_t size) {
    if (is_capturing(stream)) {
        describe(append_to_graph(stream->capture), kind, run, arguments, size);
        return;
    }
    bool was_idle = is_reached(end_of(stream));
    describe(append(stream), kind, run, arguments, size);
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

static void clear_graph(cudaGraph_t graph) {
    for (Operation *operation; (operation = STAILQ_FIRST(&graph->operations));) {
        STAILQ_REMOVE_HEAD(&graph->operations, link);
        free(operation->arguments);
        free(operation);
    }
    fake_gpu->graphs--;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    BEGIN_CALL();
    if (!stream || stream->capture)
        misuse("the default stream, or a stream that is capturing, cannot begin a capture");
    if (mode == cudaStreamCaptureModeGlobal)
        misuse("a capture in global mode forbids the calls of other threads");
    stream->capture = allocate_or_abort(sizeof *stream->capture);
    STAILQ_INIT(&stream->capture->operations);
    fake_gpu->graphs++;
    return cudaSuccess;
}

// As in CUDA, the capture ends even if the call fails.
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    LOCK(&runtime_mutex);
    if (!is_capturing(stream))
        misuse("a stream that is not capturing cannot end a capture");
    *graph = take_pointer(&stream->capture);
    cudaError_t injected = injected_error(__func__);
    if (injected) {
        clear_graph(*graph);
        free(take_pointer(graph));
    }
    return set_last_error(injected);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 unsigned long long flags) {
    (void)flags;
    BEGIN_CALL();
    *executable = allocate_or_abort(sizeof **executable);
    STAILQ_INIT(&(*executable)->graph.operations);
    const Operation *each;
    STAILQ_FOREACH(each, &graph->operations, link)
    describe(append_to_graph(&(*executable)->graph), each->kind, each->run, each->arguments,
             each->size);
    fake_gpu->graphs++;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    BEGIN_CALL();
    const Operation *each;
    STAILQ_FOREACH(each, &executable->graph.operations, link)
    enqueue(stream, each->kind, each->run, each->arguments, each->size);
    fake_gpu->graph_launches++;
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    BEGIN_CALL();
    clear_graph(graph);
    free(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    BEGIN_CALL();
    clear_graph(&executable->graph);
    free(executable);
    return cudaSuccess;
}
