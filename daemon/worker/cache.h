// Copies of kept arrays on the GPU. The front has the originals, so any copy that no job is using
// may be dropped. Each function may be called by any lane, with its own stream.
#pragma once

#include "kernels/gpu.h"

typedef struct Copy Copy;

// Finds the region's copy, or makes one. Work queued on the stream afterwards sees its values.
bool cache_use(const Gpu *gpu, Region region, const void *host, cudaStream_t stream, Copy **copy,
               Error *error);

// Room for an output that will be kept. No one else sees it until it is published.
bool cache_begin(const Gpu *gpu, Region region, cudaStream_t stream, Copy **copy, Error *error);
void cache_publish(Copy *copy);

void *copy_values(const Copy *copy);

// The GPU must be done with it. `copy` may be NULL.
bool cache_let_go(Copy *copy, cudaStream_t stream, Error *error);

bool cache_forget(const uint64_t serials[MAX_FORGOTTEN], cudaStream_t stream, Error *error);

// Drops the copy that has gone unused the longest. False if there is none.
bool cache_evict(cudaStream_t stream);
