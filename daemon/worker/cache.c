#include "daemon/worker/cache.h"

#include <search.h>

#include "base/lock.h"
#include "daemon/worker/pins.h"

struct Copy {
    uint64_t contents; // first, so that it can serve as a key
    void *values;
    cudaEvent_t uploaded;
    int users;
    bool is_published;      // in `copies`
    TAILQ_ENTRY(Copy) link; // in `unused`, while it is published and has no users
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *copies;                                               // a tree for tsearch
static TAILQ_HEAD(, Copy) unused = TAILQ_HEAD_INITIALIZER(unused); // the oldest first

static int compare(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static Copy *find(uint64_t contents) {
    Copy **found = tfind(&contents, &copies, compare);
    return found ? *found : NULL;
}

static bool destroy(Copy *copy, cudaStream_t stream, Error *error) {
    AUTO_FREE Copy *gone = copy;
    return (!gone->uploaded || CUDA_OK(cudaEventDestroy(gone->uploaded), error)) &&
           CUDA_OK(cudaFreeAsync(gone->values, stream), error);
}

// A copy in use goes when its last user lets go.
static bool withdraw(Copy *copy, cudaStream_t stream, Error *error) {
    tdelete(copy, &copies, compare);
    copy->is_published = false;
    if (copy->users)
        return true;
    TAILQ_REMOVE(&unused, copy, link);
    return destroy(copy, stream, error);
}

static Copy *use_if_there(uint64_t contents) {
    LOCK(&mutex);
    Copy *copy = find(contents);
    if (copy && !copy->users++)
        TAILQ_REMOVE(&unused, copy, link);
    return copy;
}

bool cache_begin(const Gpu *gpu, Region region, cudaStream_t stream, Copy **copy, Error *error) {
    AUTO_FREE Copy *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);
    *made = (Copy){region.contents, .users = 1};
    if (!gpu_allocate(gpu, region.size, stream, &made->values, error))
        return false;
    *copy = take_pointer(&made);
    return true;
}

// If another lane was first, or memory is short, the copy serves only its own job.
void cache_publish(Copy *copy) {
    LOCK(&mutex);
    Copy **placed = tsearch(copy, &copies, compare);
    copy->is_published = placed && *placed == copy;
}

bool cache_use(const Gpu *gpu, Region region, const void *host, cudaStream_t stream, Copy **copy,
               Error *error) {
    if ((*copy = use_if_there(region.contents)))
        return !(*copy)->uploaded ||
               CUDA_OK(cudaStreamWaitEvent(stream, (*copy)->uploaded, 0), error);
    if (!pin_region(region, error) || !cache_begin(gpu, region, stream, copy, error) ||
        !CUDA_OK(
            cudaMemcpyAsync((*copy)->values, host, region.size, cudaMemcpyHostToDevice, stream),
            error) ||
        !CUDA_OK(cudaEventCreateWithFlags(&(*copy)->uploaded, cudaEventDisableTiming), error) ||
        !CUDA_OK(cudaEventRecord((*copy)->uploaded, stream), error))
        return false;
    cache_publish(*copy);
    return true;
}

void *copy_values(const Copy *copy) {
    return copy->values;
}

bool cache_let_go(Copy *copy, cudaStream_t stream, Error *error) {
    if (!copy)
        return true;
    LOCK(&mutex);
    if (--copy->users)
        return true;
    if (!copy->is_published)
        return destroy(copy, stream, error);
    TAILQ_INSERT_TAIL(&unused, copy, link);
    return true;
}

bool cache_forget(const uint64_t serials[MAX_FORGOTTEN], cudaStream_t stream, Error *error) {
    LOCK(&mutex);
    for (int i = 0; i < MAX_FORGOTTEN; i++) {
        Copy *copy = find(serials[i]);
        if (copy && !withdraw(copy, stream, error))
            return false;
    }
    return true;
}

bool cache_evict(cudaStream_t stream) {
    LOCK(&mutex);
    Error will_show_again;
    return !TAILQ_EMPTY(&unused) && withdraw(TAILQ_FIRST(&unused), stream, &will_show_again);
}
