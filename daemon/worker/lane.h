// One task's way through the GPU. Each lane is a thread with a stream of its own for copies, which
// overlap the others' kernels. Kernels take turns: see gpu_turns.h.
#pragma once

#include "kernels/gpu.h"

typedef struct {
    const Gpu *gpu;
    cudaStream_t copies;
    cudaEvent_t upload_started, nearly_uploaded, uploaded;
    cudaEvent_t started, ended; // the kernels
} CudaLane;

bool lane_open(CudaLane *lane, const Gpu *gpu, Error *error);
void lane_run(const CudaLane *lane, const Work *host, Report *report);
bool lane_release(const CudaLane *lane, uint64_t job, Error *error);
