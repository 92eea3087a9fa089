#include "daemon/worker/buffers.h"

#include <stdatomic.h>

#include "base/lock.h"
#include "base/size.h"

enum {
    ALIGNMENT = 256,
    TAIL_BYTES = 8 << 20, // they take about as long to upload as a cold thread takes to launch
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Buffers) shelf;
static atomic_size_t holders, arrivals; // of jobs that have buffers, or are getting them

static void *carve(char **next, size_t size) {
    void *part = size ? *next : NULL;
    *next += round_up(size, ALIGNMENT);
    return part;
}

static size_t own_bytes(Region region) {
    return region.contents ? 0 : region.size;
}

static size_t bytes_of(const Task *task, size_t scratch) {
    size_t bytes = round_up(MAX(scratch, 1), ALIGNMENT);
    for (int i = 0; i < MAX_INPUTS; i++)
        bytes = size_add(bytes, round_up(own_bytes(task->inputs[i]), ALIGNMENT));
    for (int i = 0; i < MAX_OUTPUTS; i++)
        bytes = size_add(bytes, round_up(own_bytes(task->outputs[i]), ALIGNMENT));
    return bytes;
}

size_t buffers_needed(const Task *task) {
    size_t bytes = bytes_of(task, task->scratch);
    for (int i = 0; i < MAX_INPUTS; i++) {
        bool is_repeated = false;
        for (int earlier = 0; earlier < i; earlier++)
            is_repeated |= task->inputs[earlier].contents == task->inputs[i].contents;
        bytes += is_repeated ? 0 : task->inputs[i].size - own_bytes(task->inputs[i]);
    }
    for (int i = 0; i < MAX_OUTPUTS; i++)
        bytes += task->outputs[i].size - own_bytes(task->outputs[i]);
    return bytes;
}

// Kept inputs come first, so that making room for the rest does not drop them.
bool buffers_allocate(Buffers *buffers, const Gpu *gpu, const Work *host, size_t scratch,
                      cudaStream_t stream, Error *error) {
    const Task *task = host->task;
    *buffers = (Buffers){.job = task->job, .arrival = ++arrivals};
    buffers->came_alone = holders++ == 0;
    for (int i = 0; i < MAX_INPUTS; i++)
        if (task->inputs[i].contents && !cache_use(gpu, task->inputs[i], host->inputs[i], stream,
                                                   &buffers->kept_inputs[i], error))
            return false;
    for (int i = 0; i < MAX_OUTPUTS; i++)
        if (task->outputs[i].contents &&
            !cache_begin(gpu, task->outputs[i], stream, &buffers->kept_outputs[i], error))
            return false;
    if (!gpu_allocate(gpu, bytes_of(task, scratch), stream, (void **)&buffers->memory, error))
        return false;

    char *next = buffers->memory;
    buffers->scratch = carve(&next, scratch);
    for (int i = 0; i < MAX_OUTPUTS; i++)
        buffers->outputs[i] = buffers->kept_outputs[i] ? copy_values(buffers->kept_outputs[i])
                                                       : carve(&next, task->outputs[i].size);
    for (int i = 0; i < MAX_INPUTS; i++)
        buffers->inputs[i] = buffers->kept_inputs[i] ? copy_values(buffers->kept_inputs[i])
                                                     : carve(&next, task->inputs[i].size);
    return true;
}

bool buffers_have_kept_input(const Buffers *buffers) {
    for (int i = 0; i < MAX_INPUTS; i++)
        if (buffers->kept_inputs[i])
            return true;
    return false;
}

static bool copy(void *to, const void *from, size_t start, size_t end, cudaStream_t stream,
                 Error *error) {
    return start == end || CUDA_OK(cudaMemcpyAsync((char *)to + start, (const char *)from + start,
                                                   end - start, cudaMemcpyDefault, stream),
                                   error);
}

bool buffers_upload(const Buffers *buffers, const Work *host, cudaStream_t stream,
                    cudaEvent_t nearly_done, Error *error) {
    size_t heads[MAX_INPUTS], all_heads = 0;
    for (int i = 0; i < MAX_INPUTS; i++) {
        size_t size = own_bytes(host->task->inputs[i]);
        all_heads += heads[i] = size > TAIL_BYTES ? (size - TAIL_BYTES) / ALIGNMENT * ALIGNMENT : 0;
        if (!copy(buffers->inputs[i], host->inputs[i], 0, heads[i], stream, error))
            return false;
    }
    if ((all_heads || buffers_have_kept_input(buffers)) &&
        !CUDA_OK(cudaEventRecord(nearly_done, stream), error))
        return false;
    for (int i = 0; i < MAX_INPUTS; i++)
        if (!copy(buffers->inputs[i], host->inputs[i], heads[i], own_bytes(host->task->inputs[i]),
                  stream, error))
            return false;
    return true;
}

bool buffers_download(const Buffers *buffers, const Work *host, cudaStream_t stream, Error *error) {
    for (int i = 0; i < MAX_OUTPUTS; i++)
        if (!copy(host->outputs[i], buffers->outputs[i], 0, host->task->outputs[i].size, stream,
                  error))
            return false;
    return true;
}

bool buffers_free(Buffers *buffers, bool has_succeeded, cudaStream_t stream, Error *error) {
    Buffers gone = *buffers;
    *buffers = (Buffers){0};
    bool is_freed = true;
    for (int i = 0; i < MAX_INPUTS; i++)
        is_freed &= cache_let_go(gone.kept_inputs[i], stream, error);
    for (int i = 0; i < MAX_OUTPUTS; i++) {
        if (has_succeeded && gone.kept_outputs[i])
            cache_publish(gone.kept_outputs[i]);
        is_freed &= cache_let_go(gone.kept_outputs[i], stream, error);
    }
    is_freed &= !gone.memory || CUDA_OK(cudaFreeAsync(gone.memory, stream), error);
    holders -= gone.arrival != 0;
    return is_freed;
}

bool buffers_were_alone(const Buffers *buffers) {
    return buffers->came_alone && buffers->arrival == arrivals;
}

bool buffers_shelve(Buffers *buffers, Error *error) {
    Buffers *shelved = malloc(sizeof *shelved);
    if (!shelved)
        return fail_no_memory(error);
    *shelved = *buffers;
    *buffers = (Buffers){0};
    LOCK(&mutex);
    LIST_INSERT_HEAD(&shelf, shelved, link);
    return true;
}

Buffers buffers_take(uint64_t job) {
    LOCK(&mutex);
    AUTO_FREE Buffers *found = NULL;
    LIST_FOREACH (found, &shelf, link) {
        if (found->job == job) {
            LIST_REMOVE(found, link);
            return *found;
        }
    }
    return (Buffers){0};
}
