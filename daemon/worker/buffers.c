#include "daemon/worker/buffers.h"

#include "base/lock.h"
#include "base/size.h"

enum { ALIGNMENT = 256 };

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

bool buffers_upload(Buffers *buffers, const Gpu *gpu, const Work *host, cudaStream_t stream,
                    Error *error) {
    const Task *task = host->task;
    *buffers = (Buffers){.job = task->job};
    if (!gpu_allocate(gpu, bytes_of(task), stream, (void **)&buffers->memory, error))
        return false;
    char *next = buffers->memory;
    buffers->scratch = carve(&next, task->scratch);
    for (int i = 0; i < MAX_OUTPUTS; i++)
        buffers->outputs[i] = carve(&next, task->outputs[i].size);
    for (int i = 0; i < MAX_INPUTS; i++) {
        size_t size = task->inputs[i].size;
        buffers->inputs[i] = carve(&next, size);
        if (size && !CUDA_OK(cudaMemcpyAsync(buffers->inputs[i], host->inputs[i], size,
                                             cudaMemcpyHostToDevice, stream),
                             error))
            return false;
    }
    return true;
}

bool buffers_download(const Buffers *buffers, const Work *host, cudaStream_t stream, Error *error) {
    for (int i = 0; i < MAX_OUTPUTS; i++) {
        size_t size = host->task->outputs[i].size;
        if (size && !CUDA_OK(cudaMemcpyAsync(host->outputs[i], buffers->outputs[i], size,
                                             cudaMemcpyDeviceToHost, stream),
                             error))
            return false;
    }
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
