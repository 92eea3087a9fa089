#include "daemon/worker/array_cache.h"

#include <search.h>
#include <stdatomic.h>

#include "base/lock.h"
#include "daemon/worker/pins.h"

struct GpuCachedArray {
    // The serial number that identifies the kept array's values; first, so that the struct can
    // serve as a search key.
    uint64_t contents;
    void *values;
    size_t size;
    cudaEvent_t uploaded;
    atomic_bool is_complete; // the array's upload is known to have ended
    int users;
    bool is_published; // the array is in the `published` tree, where other jobs can find it
    // Links the cached array into the `unused` list while the array is published and has no users.
    TAILQ_ENTRY(GpuCachedArray) link;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *published; // the root of a tsearch tree of the cached arrays that jobs can look up
// The cached arrays that no job is using, the oldest first.
static TAILQ_HEAD(, GpuCachedArray) unused = TAILQ_HEAD_INITIALIZER(unused);
static size_t unused_bytes;
static uint64_t forgotten;

static int compare(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static GpuCachedArray *find(uint64_t contents) {
    GpuCachedArray **found = tfind(&contents, &published, compare);
    return found ? *found : NULL;
}

static bool destroy(GpuCachedArray *array, cudaStream_t stream, Error *error) {
    AUTO_FREE GpuCachedArray *gone = array;
    return (!gone->uploaded || CUDA_OK(cudaEventDestroy(gone->uploaded), error)) &&
           CUDA_OK(cudaFreeAsync(gone->values, stream), error);
}

static void remove_from_unused(GpuCachedArray *array) {
    TAILQ_REMOVE(&unused, array, link);
    unused_bytes -= array->size;
}

// Takes a kept array out of the GPU's cache. If a job is using it, its memory is freed at its last
// release.
static bool unpublish(GpuCachedArray *array, cudaStream_t stream, Error *error) {
    tdelete(array, &published, compare);
    array->is_published = false;
    if (array->users)
        return true;
    remove_from_unused(array);
    return destroy(array, stream, error);
}

static GpuCachedArray *use_if_there(uint64_t contents) {
    LOCK(&mutex);
    GpuCachedArray *array = find(contents);
    if (array && !array->users++)
        remove_from_unused(array);
    return array;
}

bool cache_create(const Gpu *gpu, SharedMemoryRegion region, cudaStream_t stream,
                  GpuCachedArray **array, Error *error) {
    AUTO_FREE GpuCachedArray *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);
    *made = (GpuCachedArray){region.contents, .size = region.size, .users = 1};
    if (!gpu_allocate(gpu, region.size, stream, &made->values, error))
        return false;
    *array = take_pointer(&made);
    return true;
}

// If another thread has cached the same kept array first, or memory is short, the cache entry stays
// unpublished and serves only the job that made it.
void cache_publish(GpuCachedArray *array) {
    LOCK(&mutex);
    GpuCachedArray **placed = tsearch(array, &published, compare);
    array->is_published = placed && *placed == array;
}

bool cache_acquire(const Gpu *gpu, SharedMemoryRegion region, const void *host, cudaStream_t stream,
                   GpuCachedArray **array, Error *error) {
    if ((*array = use_if_there(region.contents)))
        return (*array)->is_complete || !(*array)->uploaded ||
               CUDA_OK(cudaStreamWaitEvent(stream, (*array)->uploaded, 0), error);
    if (!pin_region(region, error) || !cache_create(gpu, region, stream, array, error) ||
        !CUDA_OK(
            cudaMemcpyAsync((*array)->values, host, region.size, cudaMemcpyHostToDevice, stream),
            error) ||
        !CUDA_OK(cudaEventCreateWithFlags(&(*array)->uploaded, cudaEventDisableTiming), error) ||
        !CUDA_OK(cudaEventRecord((*array)->uploaded, stream), error))
        return false;
    cache_publish(*array);
    return true;
}

void cache_note_complete(GpuCachedArray *array) {
    array->is_complete = true;
}

bool cache_is_complete(const GpuCachedArray *array) {
    return array->is_complete;
}

void *cached_values(const GpuCachedArray *array) {
    return array->values;
}

bool cache_release(GpuCachedArray *array, cudaStream_t stream, Error *error) {
    if (!array)
        return true;
    LOCK(&mutex);
    if (--array->users)
        return true;
    if (!array->is_published)
        return destroy(array, stream, error);
    TAILQ_INSERT_TAIL(&unused, array, link);
    unused_bytes += array->size;
    return true;
}

bool cache_forget(const uint64_t serials[MAX_FORGOTTEN], cudaStream_t stream, Error *error) {
    LOCK(&mutex);
    for (int i = 0; i < MAX_FORGOTTEN; i++) {
        GpuCachedArray *array = find(serials[i]);
        forgotten += array != NULL;
        if (array && !unpublish(array, stream, error))
            return false;
    }
    return true;
}

uint64_t cache_forgotten_count(void) {
    LOCK(&mutex);
    return forgotten;
}

bool cache_is_in_use(SharedMemoryRegion region) {
    LOCK(&mutex);
    const GpuCachedArray *array = find(region.contents);
    return array && array->users;
}

size_t cache_evictable_bytes(void) {
    LOCK(&mutex);
    return unused_bytes;
}

bool cache_evict(cudaStream_t stream) {
    LOCK(&mutex);
    Error will_show_again;
    return !TAILQ_EMPTY(&unused) && unpublish(TAILQ_FIRST(&unused), stream, &will_show_again);
}
