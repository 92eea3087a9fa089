// A graph's buffers on the GPU, from its first slice to its last.
#pragma once

#include "daemon/worker/array_cache.h"

typedef struct DeviceBuffers {
    LIST_ENTRY(DeviceBuffers) link; // among the parked
    uint64_t job;
    size_t serial;        // counts the calls of buffers_allocate from 1; 0 under zero copy
    bool was_first;       // no other job held memory when these were allocated
    char *memory;         // one allocation from the pool, for all but the kept arrays
    void *workspace;      // within that, or NULL
    int count;            // of the graph's buffers
    CachedArray **cached; // for each: its entry in the cache, if it is a kept array
    void *addresses[];    // for each
} DeviceBuffers;

// With no memory on the GPU yet. NULL if the host's memory is short.
DeviceBuffers *buffers_create(const BoundGraph *bound, Error *error);

// The GPU's memory that the graph takes, its kept arrays included.
size_t buffers_bytes_needed(const Graph *graph);

// Has the GPU work on the buffers where they lie, in the host's pinned memory.
bool buffers_map(DeviceBuffers *buffers, const BoundGraph *bound, Error *error);

// These three only queue their work on `stream`. An upload that may take long records `nearly_done`
// when a few megabytes are left.
bool buffers_allocate(DeviceBuffers *buffers, const Gpu *gpu, const BoundGraph *bound,
                      size_t workspace_bytes, cudaStream_t stream, Error *error);
bool buffers_upload(const DeviceBuffers *buffers, const BoundGraph *bound, cudaStream_t stream,
                    cudaEvent_t nearly_done, Error *error);
bool buffers_download(const DeviceBuffers *buffers, const BoundGraph *bound, cudaStream_t stream,
                      Error *error);

// Leaves the outputs that are kept arrays in the cache, once the graph has run to its end.
void buffers_publish_outputs(const DeviceBuffers *buffers, const Graph *graph);

// The GPU must be done with the buffers, which may be NULL.
bool buffers_free(DeviceBuffers *buffers, cudaStream_t stream, Error *error);

// Whether no other job has held memory at any time since buffers_allocate began on these.
bool buffers_were_alone(const DeviceBuffers *buffers);

// Between two slices a job's buffers are parked, since any lane may run the next slice.
void buffers_park(DeviceBuffers *buffers);
DeviceBuffers *buffers_unpark(uint64_t job); // NULL if the job has none parked
