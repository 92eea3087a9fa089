#include "daemon/worker/buffers.h"

#include <stdatomic.h>

#include "base/lock.h"
#include "graph/placement.h"

// The size of an upload's last part, which takes about as long to copy as a cold thread takes to
// launch a kernel.
enum { TAIL_BYTES = 8 << 20 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, JobGpuBuffers) parked;
static atomic_size_t holders;     // how many jobs hold GPU memory, or are allocating it
static atomic_size_t last_serial; // the latest `serial` of any JobGpuBuffers
static _Atomic uint64_t releases;

JobGpuBuffers *buffers_create(const GraphWithBufferAddresses *bound, Error *error) {
    int count = bound->graph->buffer_count;
    JobGpuBuffers *buffers = calloc(1, sizeof *buffers + 2 * (size_t)count * sizeof(void *));
    if (!buffers)
        return (void)fail_no_memory(error), NULL;
    buffers->job = bound->task->job;
    buffers->count = count;
    buffers->cached = (GpuCachedArray **)(buffers->addresses + count);
    return buffers;
}

// The bytes that an input or output takes in the job's own GPU allocation. A kept array takes none,
// since the array cache holds it.
static size_t own_bytes(const GraphBuffer *buffer) {
    return is_transferred(buffer) && !buffer->region.contents ? buffer->size : 0;
}

static size_t allocation_bytes(const ComputeGraph *graph, size_t workspace_bytes) {
    size_t bytes = size_add(round_up(workspace_bytes, DEVICE_ALIGNMENT), graph->scratch_bytes);
    for (int i = 0; i < graph->buffer_count; i++)
        bytes = size_add(bytes, round_up(own_bytes(&graph_buffers(graph)[i]), DEVICE_ALIGNMENT));
    return MAX(bytes, DEVICE_ALIGNMENT);
}

size_t buffers_bytes_needed(const ComputeGraph *graph) {
    size_t bytes = allocation_bytes(graph, 0);
    for (int i = 0; i < graph->buffer_count; i++)
        if (graph_buffers(graph)[i].region.contents)
            bytes = size_add(bytes, graph_buffers(graph)[i].size);
    return bytes;
}

bool buffers_must_wait(const ComputeGraph *graph, size_t workspace_bytes, GpuMemoryUsage pool) {
    if (!holders || buffers_bytes_needed(graph) > pool.limit)
        return false;
    size_t bytes = allocation_bytes(graph, workspace_bytes);
    for (int i = 0; i < graph->buffer_count; i++) {
        const GraphBuffer *buffer = &graph_buffers(graph)[i];
        if (buffer->region.contents && !cache_is_in_use(buffer->region))
            bytes += buffer->size;
    }
    return pool.used + bytes > pool.limit + cache_evictable_bytes();
}

bool buffers_are_held(void) {
    return holders > 0;
}

uint64_t buffers_releases(void) {
    return releases;
}

bool buffers_map(JobGpuBuffers *buffers, const GraphWithBufferAddresses *bound, Error *error) {
    for (int i = 0; i < buffers->count; i++) {
        void *host = bound->host_addresses[i];
        if (host && is_transferred(&graph_buffers(bound->graph)[i]) &&
            !CUDA_OK(cudaHostGetDevicePointer(&buffers->addresses[i], host, 0), error))
            return false;
    }
    return true;
}

static bool acquire_kept(JobGpuBuffers *buffers, const Gpu *gpu,
                         const GraphWithBufferAddresses *bound, GraphBufferRole role,
                         cudaStream_t stream, Error *error) {
    for (int i = 0; i < buffers->count; i++) {
        const GraphBuffer *buffer = &graph_buffers(bound->graph)[i];
        GpuCachedArray **cached = &buffers->cached[i];
        if (buffer->role != role || !buffer->region.contents)
            continue;
        if (role == ROLE_INPUT ? !cache_acquire(gpu, buffer->region, bound->host_addresses[i],
                                                stream, cached, error)
                               : !cache_create(gpu, buffer->region, stream, cached, error))
            return false;
        buffers->addresses[i] = cached_values(*cached);
    }
    return true;
}

static char *carve(char **next, size_t size) {
    char *part = size ? *next : NULL;
    *next += round_up(size, DEVICE_ALIGNMENT);
    return part;
}

// Inputs that are kept arrays are acquired from the GPU's cache first, so that making room for the
// job's other buffers cannot evict them.
bool buffers_allocate(JobGpuBuffers *buffers, const Gpu *gpu, const GraphWithBufferAddresses *bound,
                      size_t workspace_bytes, cudaStream_t stream, Error *error) {
    const ComputeGraph *graph = bound->graph;
    buffers->serial = ++last_serial;
    buffers->was_first = holders++ == 0;
    buffers->forgotten_before = cache_forgotten_count();
    if (!acquire_kept(buffers, gpu, bound, ROLE_INPUT, stream, error) ||
        !acquire_kept(buffers, gpu, bound, ROLE_OUTPUT, stream, error) ||
        !gpu_allocate(gpu, allocation_bytes(graph, workspace_bytes), stream,
                      (void **)&buffers->memory, error))
        return false;

    char *next = buffers->memory;
    buffers->workspace = carve(&next, workspace_bytes);
    char *scratch = carve(&next, graph->scratch_bytes);
    for (int i = 0; i < buffers->count; i++) {
        const GraphBuffer *buffer = &graph_buffers(graph)[i];
        if (buffer->role == ROLE_TEMPORARY && buffer->size)
            buffers->addresses[i] = scratch + buffer->scratch_offset;
        else if (!buffers->cached[i])
            buffers->addresses[i] = carve(&next, own_bytes(buffer));
    }
    return true;
}

bool copy_byte_range(void *to, const void *from, size_t start, size_t end, cudaStream_t stream,
                     Error *error) {
    return start == end || CUDA_OK(cudaMemcpyAsync((char *)to + start, (const char *)from + start,
                                                   end - start, cudaMemcpyDefault, stream),
                                   error);
}

static size_t bytes_to_upload(const GraphBuffer *buffer) {
    return buffer->role == ROLE_INPUT ? own_bytes(buffer) : 0;
}

static size_t bytes_before_tail(const GraphBuffer *buffer) {
    size_t size = bytes_to_upload(buffer);
    return size > TAIL_BYTES ? (size - TAIL_BYTES) / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT : 0;
}

// The CUDA event `nearly_done` is recorded if an input is large, or is a kept array, which the
// GPU's array cache may have had to upload.
bool buffers_upload(const JobGpuBuffers *buffers, const GraphWithBufferAddresses *bound,
                    cudaStream_t stream, cudaEvent_t nearly_done, Error *error) {
    const GraphBuffer *table = graph_buffers(bound->graph);
    bool may_take_long = false;
    for (int i = 0; i < buffers->count; i++) {
        size_t head = bytes_before_tail(&table[i]);
        may_take_long |= head || (table[i].role == ROLE_INPUT && buffers->cached[i] &&
                                  !cache_is_complete(buffers->cached[i]));
        if (!copy_byte_range(buffers->addresses[i], bound->host_addresses[i], 0, head, stream,
                             error))
            return false;
    }
    if (may_take_long && !CUDA_OK(cudaEventRecord(nearly_done, stream), error))
        return false;
    for (int i = 0; i < buffers->count; i++)
        if (!copy_byte_range(buffers->addresses[i], bound->host_addresses[i],
                             bytes_before_tail(&table[i]), bytes_to_upload(&table[i]), stream,
                             error))
            return false;
    return true;
}

bool buffers_download(const JobGpuBuffers *buffers, const GraphWithBufferAddresses *bound,
                      cudaStream_t stream, Error *error) {
    const GraphBuffer *table = graph_buffers(bound->graph);
    for (int i = 0; i < buffers->count; i++)
        if (table[i].role == ROLE_OUTPUT &&
            !copy_byte_range(bound->host_addresses[i], buffers->addresses[i], 0, table[i].size,
                             stream, error))
            return false;
    return true;
}

void buffers_publish_outputs(const JobGpuBuffers *buffers, const ComputeGraph *graph) {
    for (int i = 0; i < buffers->count; i++) {
        if (!buffers->cached[i])
            continue;
        cache_note_complete(buffers->cached[i]);
        if (graph_buffers(graph)[i].role == ROLE_OUTPUT)
            cache_publish(buffers->cached[i]);
    }
}

bool buffers_free(JobGpuBuffers *buffers, cudaStream_t stream, Error *error) {
    AUTO_FREE JobGpuBuffers *gone = buffers;
    if (!gone)
        return true;
    bool is_freed = cuda_release_graph(gone->graph_state, error);
    for (int i = 0; i < gone->count; i++)
        is_freed &= cache_release(gone->cached[i], stream, error);
    is_freed &= !gone->memory || CUDA_OK(cudaFreeAsync(gone->memory, stream), error);
    holders -= gone->serial != 0;
    releases += gone->memory != NULL;
    return is_freed;
}

bool buffers_were_alone(const JobGpuBuffers *buffers) {
    return buffers->was_first && buffers->serial == last_serial &&
           buffers->forgotten_before == cache_forgotten_count();
}

void buffers_park(JobGpuBuffers *buffers) {
    LOCK(&mutex);
    LIST_INSERT_HEAD(&parked, buffers, link);
}

JobGpuBuffers *buffers_unpark(uint64_t job) {
    LOCK(&mutex);
    JobGpuBuffers *buffers;
    LIST_FOREACH (buffers, &parked, link) {
        if (buffers->job == job) {
            LIST_REMOVE(buffers, link);
            return buffers;
        }
    }
    return NULL;
}
