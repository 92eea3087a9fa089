// Replays the small nodes in a loop as a CUDA graph, which costs far less than a launch for each.
//
// A sequence of nodes first runs directly a few times, so that its libraries have loaded their
// kernels and a short loop is never captured. Capturing runs nothing. So a sequence whose capture
// fails just goes on running directly, which also reports any error that is not the capture's own.
#pragma once

#include "graph/executor.h"
#include "kernels/gpu.h"

// A sequence of nodes, with its CUDA graph once it has been captured.
typedef struct {
    LoopNodesRunAsOneStep sequence;
    size_t direct_runs;
    bool has_tried_capture;
    cudaGraphExec_t executable;
    size_t repeats;     // how many times one launch of `executable` runs the sequence
    const char *kernel; // the name of the sequence's last kernel, for error reports
} CudaReplay;

// How to queue the kernels of a node that has one slice.
typedef struct {
    KernelLaunchContext *launch; // the launch context that `launch_node` gives to the node's op
    bool (*launch_node)(void *context, const GraphNode *node, Error *error);
    void *context;
} CudaNodeLaunchCallback;

// Queues the sequence `repeats` times. The caller must have the compute stream to itself.
bool replay_launch(CudaReplay *replay, const CudaNodeLaunchCallback *launcher, size_t repeats,
                   Error *error);

// Frees the replay's CUDA graph. It does not read the job's graph, which may be gone.
bool replay_release(CudaReplay *replay, Error *error);
