// The GPU's cache of kept arrays. The front has the originals, so an entry that no job is using may
// be evicted, the least recently used first. An entry is always a whole array, and so serves every
// view of it. Any lane may call any function, with its own stream.
#pragma once

#include "kernels/gpu.h"

typedef struct CachedArray CachedArray;

// Finds the region's array, or uploads it. Work queued on the stream afterwards sees its values.
bool cache_acquire(const Gpu *gpu, Region region, const void *host, cudaStream_t stream,
                   CachedArray **array, Error *error);

// Makes an entry for an output that will be kept. Other jobs find it only after cache_publish.
bool cache_create(const Gpu *gpu, Region region, cudaStream_t stream, CachedArray **array,
                  Error *error);
void cache_publish(CachedArray *array);

// The array's address on the GPU.
void *cached_values(const CachedArray *array);

// Ends a job's use of the array, which may be NULL. The GPU must be done with it.
bool cache_release(CachedArray *array, cudaStream_t stream, Error *error);

// Drops the arrays with these serials, which the front has deleted or replaced.
bool cache_forget(const uint64_t serials[MAX_FORGOTTEN], cudaStream_t stream, Error *error);

// Drops the array that has gone unused the longest. False if every array is in use.
bool cache_evict(cudaStream_t stream);
