#include "daemon/worker/buffers.h"

#include "base/lock.h"
#include "base/size.h"

enum {
    ALIGNMENT = 256,
    TAIL_BYTES = 8 << 20, // they take about as long to upload as a cold thread takes to launch
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Buffers) shelf;

static void *carve(char **next, size_t size) {
    void *part = size ? *next : NULL;
    *next += round_up(size, ALIGNMENT);
    return part;
}

static size_t bytes_of(const Task *task) {
    size_t bytes = round_up(MAX(task->scratch, 1), ALIGNMENT);
    for (int i = 0; i < MAX_INPUTS; i++)
        bytes = size_add(bytes, round_up(task->inputs[i].size, ALIGNMENT));
    for (int i = 0; i < MAX_OUTPUTS; i++)
        bytes = size_add(bytes, round_up(task->outputs[i].size, ALIGNMENT));
    return bytes;
}

bool buffers_allocate(Buffers *buffers, const Gpu *gpu, const Task *task, cudaStream_t stream,
                      Error *error) {
    *buffers = (Buffers){.job = task->job};
    if (!gpu_allocate(gpu, bytes_of(task), stream, (void **)&buffers->memory, error))
        return false;
    char *next = buffers->memory;
    buffers->scratch = carve(&next, task->scratch);
    for (int i = 0; i < MAX_OUTPUTS; i++)
        buffers->outputs[i] = carve(&next, task->outputs[i].size);
    for (int i = 0; i < MAX_INPUTS; i++)
        buffers->inputs[i] = carve(&next, task->inputs[i].size);
    return true;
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
        size_t size = host->task->inputs[i].size;
        all_heads += heads[i] = size > TAIL_BYTES ? (size - TAIL_BYTES) / ALIGNMENT * ALIGNMENT : 0;
        if (!copy(buffers->inputs[i], host->inputs[i], 0, heads[i], stream, error))
            return false;
    }
    if (all_heads && !CUDA_OK(cudaEventRecord(nearly_done, stream), error))
        return false;
    for (int i = 0; i < MAX_INPUTS; i++)
        if (!copy(buffers->inputs[i], host->inputs[i], heads[i], host->task->inputs[i].size, stream,
                  error))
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

bool buffers_free(Buffers *buffers, cudaStream_t stream, Error *error) {
    void *memory = take_pointer(&buffers->memory);
    return !memory || CUDA_OK(cudaFreeAsync(memory, stream), error);
}

bool buffers_shelve(Buffers *buffers, Error *error) {
    Buffers *shelved = malloc(sizeof *shelved);
    if (!shelved)
        return fail_no_memory(error);
    *shelved = *buffers;
    buffers->memory = NULL;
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
