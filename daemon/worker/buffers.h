// Allocates, uploads and downloads a graph's buffers on the GPU, where they stay from the graph's
// first slice to its last.
#pragma once

#include "daemon/worker/array_cache.h"
#include "kernels/cuda_ops.h"

// One job's memory on the GPU, and the device address of each of its graph's buffers.
typedef struct JobGpuBuffers {
    // Links a job's buffers into the list of buffers that are parked between slices.
    LIST_ENTRY(JobGpuBuffers) link;
    uint64_t job;
    // The number of the job's GPU allocation, counting calls of buffers_allocate from 1; 0 if the
    // job uses zero copy.
    size_t serial;
    bool was_first; // no other job held GPU memory when this job's buffers were allocated
    uint64_t forgotten_before; // cache_forgotten_count() at that time
    // One allocation from the GPU's memory pool, for all of the job's buffers but the kept arrays.
    char *memory;
    void *workspace;             // the kernels' scratch space, which lies within `memory`, or NULL
    CudaGraphState *graph_state; // the job's prepared kernels and CUDA graphs
    int count;                   // the number of buffers in the job's graph
    // Each buffer's entry in the GPU's array cache, if the buffer is a kept array.
    GpuCachedArray **cached;
    void *addresses[]; // each buffer's address on the GPU
} JobGpuBuffers;

// Makes a JobGpuBuffers that has no GPU memory yet. Returns NULL if host memory is short.
JobGpuBuffers *buffers_create(const GraphWithBufferAddresses *bound, Error *error);

// The bytes of GPU memory that the graph needs, its kept arrays included.
size_t buffers_bytes_needed(const ComputeGraph *graph);

// Whether other jobs hold so much of the pool that the graph would not fit even if every cached
// array were evicted, though it would fit alone.
bool buffers_must_wait(const ComputeGraph *graph, size_t workspace_bytes, GpuMemoryUsage pool);

// Whether any job holds GPU memory, or is allocating it.
bool buffers_are_held(void);

// How many jobs have given their memory back to the pool so far.
uint64_t buffers_releases(void);

// Zero copy: points the GPU at the buffers in the host's pinned memory, so that nothing is
// allocated or copied.
bool buffers_map(JobGpuBuffers *buffers, const GraphWithBufferAddresses *bound, Error *error);

// The next three functions only queue their work on `stream`. An upload that may take long records
// the event `nearly_done` when a few megabytes are left.
bool buffers_allocate(JobGpuBuffers *buffers, const Gpu *gpu, const GraphWithBufferAddresses *bound,
                      size_t workspace_bytes, cudaStream_t stream, Error *error);
bool buffers_upload(const JobGpuBuffers *buffers, const GraphWithBufferAddresses *bound,
                    cudaStream_t stream, cudaEvent_t nearly_done, Error *error);
bool buffers_download(const JobGpuBuffers *buffers, const GraphWithBufferAddresses *bound,
                      cudaStream_t stream, Error *error);

// Queues a copy of the bytes from `start` up to `end` of one buffer, in either direction.
bool copy_byte_range(void *to, const void *from, size_t start, size_t end, cudaStream_t stream,
                     Error *error);

// Publishes the outputs that are kept arrays in the GPU's array cache. Call this once the graph has
// run to its end.
void buffers_publish_outputs(const JobGpuBuffers *buffers, const ComputeGraph *graph);

// Frees a job's GPU memory, its `graph_state`, and `buffers`, which may be NULL. The job's GPU work
// must have finished.
bool buffers_free(JobGpuBuffers *buffers, cudaStream_t stream, Error *error);

// Whether no other job has held GPU memory at any time since buffers_allocate was called on
// `buffers`, and no deleted array has given any back, perhaps just after the pool refused.
bool buffers_were_alone(const JobGpuBuffers *buffers);

// Between two tasks, a job's buffers are parked in a shared list, since any lane may run the next
// task. A job whose nodes are still being prepared is parked with no GPU memory.
void buffers_park(JobGpuBuffers *buffers);
// Returns the job's parked GPU buffers, or NULL if the job has none.
JobGpuBuffers *buffers_unpark(uint64_t job);
