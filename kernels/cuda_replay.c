#include "kernels/cuda_replay.h"

enum {
    RUNS_BEFORE_CAPTURE = 8,
    // A short loop body is captured several times over, up to this many nodes, since the gap
    // between two launches of a CUDA graph is longer than the gap between its kernels.
    NODES_PER_LAUNCH = 32,
};

static bool launch_directly(const CudaReplay *replay, const CudaNodeLaunchCallback *launcher,
                            size_t repeats, Error *error) {
    const ComputeGraph *graph = launcher->launch->call.bound->graph;
    const GraphNode *end = graph_next_node(graph, replay->sequence.last);
    for (size_t i = 0; i < repeats; i++)
        for (const GraphNode *node = replay->sequence.first; node != end;
             node = graph_next_node(graph, node))
            if (!launcher->launch_node(launcher->context, node, error))
                return false;
    return true;
}

// The mode is thread-local because other lanes make CUDA calls meanwhile that the global mode would
// forbid. The capture is ended whatever happens, or the stream would stay unusable.
static void capture(CudaReplay *replay, const CudaNodeLaunchCallback *launcher,
                    size_t max_repeats) {
    cudaStream_t stream = launcher->launch->gpu->stream;
    size_t nodes = (size_t)replay->sequence.last->index - replay->sequence.first->index + 1;
    Error ignored;
    replay->has_tried_capture = true;
    replay->repeats = MIN(MAX(NODES_PER_LAUNCH / nodes, 1), max_repeats);
    if (!CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), &ignored))
        return;
    bool is_whole = launch_directly(replay, launcher, replay->repeats, &ignored);
    replay->kernel = launcher->launch->kernel;
    cudaGraph_t captured;
    if (!CUDA_OK(cudaStreamEndCapture(stream, &captured), &ignored))
        return;
    cudaGraphExec_t executable;
    if (is_whole && CUDA_OK(cudaGraphInstantiate(&executable, captured, 0), &ignored))
        replay->executable = executable;
    CUDA_OK(cudaGraphDestroy(captured), &ignored);
}

bool replay_launch(CudaReplay *replay, const CudaNodeLaunchCallback *launcher, size_t repeats,
                   Error *error) {
    for (; repeats && replay->direct_runs < RUNS_BEFORE_CAPTURE; repeats--, replay->direct_runs++)
        if (!launch_directly(replay, launcher, 1, error))
            return false;
    // A CUDA graph that is launched only once or twice saves nothing.
    if (repeats && !replay->has_tried_capture)
        capture(replay, launcher, MAX(repeats / 4, 1));
    for (; replay->executable && repeats >= replay->repeats; repeats -= replay->repeats) {
        launcher->launch->kernel = replay->kernel;
        if (!CUDA_OK(cudaGraphLaunch(replay->executable, launcher->launch->gpu->stream), error))
            return false;
    }
    return launch_directly(replay, launcher, repeats, error);
}

bool replay_release(CudaReplay *replay, Error *error) {
    return !replay->executable || CUDA_OK(cudaGraphExecDestroy(replay->executable), error);
}
