// A job's memory on the GPU, from its first slice to its last.
#pragma once

#include "daemon/worker/cache.h"

typedef struct Buffers {
    LIST_ENTRY(Buffers) link;
    uint64_t job;
    size_t arrival; // counted from 1
    bool came_alone;
    char *memory; // one allocation from the pool, which holds all but the kept arrays
    Copy *kept_inputs[MAX_INPUTS], *kept_outputs[MAX_OUTPUTS];
    void *inputs[MAX_INPUTS], *outputs[MAX_OUTPUTS], *scratch;
} Buffers;

size_t buffers_needed(const Task *task);

// Each only queues its work on `stream`. `host` is the task with the host's addresses. An upload of
// more than a few megabytes records `nearly_done` when so many are left.
bool buffers_allocate(Buffers *buffers, const Gpu *gpu, const Work *host, size_t scratch,
                      cudaStream_t stream, Error *error);
bool buffers_upload(const Buffers *buffers, const Work *host, cudaStream_t stream,
                    cudaEvent_t nearly_done, Error *error);
bool buffers_download(const Buffers *buffers, const Work *host, cudaStream_t stream, Error *error);

// Once the GPU is done with them. The outputs of a job that `has_succeeded` stay in the cache.
bool buffers_free(Buffers *buffers, bool has_succeeded, cudaStream_t stream, Error *error);

// Whether no other job had buffers at any time since these were begun.
bool buffers_were_alone(const Buffers *buffers);
bool buffers_have_kept_input(const Buffers *buffers);

// Between slices the buffers wait on a shelf. Taking those of a job that has none gives empty ones.
bool buffers_shelve(Buffers *buffers, Error *error);
Buffers buffers_take(uint64_t job);
