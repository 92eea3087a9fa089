// The GPU's cache of kept arrays (those that clients store in the daemon by name). The front has
// the originals, so an entry that no job is using may be evicted, the least recently used first. An
// entry is always a whole array, and so serves every view of it. Any lane may call any function,
// with its own stream.
#pragma once

#include "kernels/gpu.h"

typedef struct GpuCachedArray GpuCachedArray;

// Finds the region's array in the cache, or uploads it. Work queued on `stream` afterwards sees its
// values.
bool cache_acquire(const Gpu *gpu, SharedMemoryRegion region, const void *host, cudaStream_t stream,
                   GpuCachedArray **array, Error *error);

// Makes an entry for an output that will be kept. Other jobs find it only after cache_publish.
bool cache_create(const Gpu *gpu, SharedMemoryRegion region, cudaStream_t stream,
                  GpuCachedArray **array, Error *error);
void cache_publish(GpuCachedArray *array);

// Once a job that used the array has finished, the array's values are all on the GPU, and later
// jobs need not wait for them.
void cache_note_complete(GpuCachedArray *array);
bool cache_is_complete(const GpuCachedArray *array);

// The array's address on the GPU.
void *cached_values(const GpuCachedArray *array);

// Ends a job's use of a cached array, which may be NULL. The job's GPU work on the array must have
// finished.
bool cache_release(GpuCachedArray *array, cudaStream_t stream, Error *error);

// Drops from the GPU's cache the kept arrays with these serial numbers, which the front has deleted
// or replaced.
bool cache_forget(const uint64_t serials[MAX_FORGOTTEN], cudaStream_t stream, Error *error);
// How many cached arrays cache_forget has dropped so far.
uint64_t cache_forgotten_count(void);

// Whether a job is using the GPU's copy of the region's array.
bool cache_is_in_use(SharedMemoryRegion region);

// The bytes that evicting every array which no job is using would free.
size_t cache_evictable_bytes(void);

// Evicts the least recently used array from the GPU's cache. Returns false if every array is in
// use, or freeing fails.
bool cache_evict(cudaStream_t stream);
