// A job's memory on the GPU, from its first slice to its last.
#pragma once

#include "kernels/gpu.h"

typedef struct Buffers {
    LIST_ENTRY(Buffers) link;
    uint64_t job;
    char *memory; // one allocation from the pool, which holds all the rest
    void *inputs[MAX_INPUTS], *outputs[MAX_OUTPUTS], *scratch;
} Buffers;

// Each only queues its work on `stream`. `host` is the task with the host's addresses. An upload of
// more than a few megabytes records `nearly_done` when so many are left.
bool buffers_allocate(Buffers *buffers, const Gpu *gpu, const Task *task, cudaStream_t stream,
                      Error *error);
bool buffers_upload(const Buffers *buffers, const Work *host, cudaStream_t stream,
                    cudaEvent_t nearly_done, Error *error);
bool buffers_download(const Buffers *buffers, const Work *host, cudaStream_t stream, Error *error);
bool buffers_free(Buffers *buffers, cudaStream_t stream, Error *error);

// Between slices the buffers wait on a shelf. Taking those of a job that has none gives empty ones.
bool buffers_shelve(Buffers *buffers, Error *error);
Buffers buffers_take(uint64_t job);
