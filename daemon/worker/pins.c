#include "daemon/worker/pins.h"

#include <sys/mman.h>

#include "base/lock.h"
#include "base/log.h"
#include "base/size.h"
#include "daemon/worker/mappings.h"

// A segment of the arena (shared memory) that CUDA has been asked to pin.
typedef struct PinnedHostSegment {
    TAILQ_ENTRY(PinnedHostSegment) link; // links the pinned segments, the most recently used first
    char *start;
    size_t size;
    uint64_t serial;
    bool is_refused;
} PinnedHostSegment;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, PinnedHostSegment) pins = TAILQ_HEAD_INITIALIZER(pins);

static bool unpin(PinnedHostSegment *pin, Error *error) {
    AUTO_FREE PinnedHostSegment *gone = pin;
    TAILQ_REMOVE(&pins, gone, link);
    return gone->is_refused || CUDA_OK(cudaHostUnregister(gone->start), error);
}

// The caller must hold the mutex.
static const PinnedHostSegment *find(uint64_t serial) {
    PinnedHostSegment *pin;
    TAILQ_FOREACH (pin, &pins, link) {
        if (pin->serial == serial) {
            TAILQ_REMOVE(&pins, pin, link);
            TAILQ_INSERT_HEAD(&pins, pin, link);
            return pin;
        }
    }
    return NULL;
}

static bool was_tried(uint64_t serial) {
    LOCK(&mutex);
    return find(serial) != NULL;
}

bool was_pin_refused(SharedMemoryRegion region) {
    LOCK(&mutex);
    const PinnedHostSegment *pin = find(region.serial);
    return pin && pin->is_refused;
}

// Unpins the segments that overlap a new segment. The front has already freed them, but their
// COMMAND_FORGET has not arrived yet.
static bool unpin_overlapping(const PinnedHostSegment *added, Error *error) {
    LOCK(&mutex);
    for (PinnedHostSegment *pin = TAILQ_FIRST(&pins), *next; pin; pin = next) {
        next = TAILQ_NEXT(pin, link);
        if ((uintptr_t)pin->start < (uintptr_t)added->start + added->size &&
            (uintptr_t)added->start < (uintptr_t)pin->start + pin->size && !unpin(pin, error))
            return false;
    }
    return true;
}

static void remember(PinnedHostSegment *pin) {
    LOCK(&mutex);
    TAILQ_INSERT_HEAD(&pins, pin, link);
}

// If the error was a sticky one, and no refusal, the job's next CUDA call reports it.
static bool register_with_cuda(const PinnedHostSegment *pin) {
    static bool has_warned;
    Error cause;
    if (CUDA_OK(cudaHostRegister(pin->start, pin->size, cudaHostRegisterMapped), &cause))
        return true;
    if (!has_warned)
        log_line(LOG_WARNING, "the driver would not pin %zu bytes (%s), so some copies are slower",
                 pin->size, cause.cuda.name);
    has_warned = true;
    return false;
}

// The driver would touch a fresh segment's pages under a lock that every other CUDA call needs, for
// ten times as long as the pinning takes. Small steps let other threads map memory meanwhile. Linux
// before 5.14 refuses the advice, and leaves the pages to the driver.
static void populate(char *start, size_t size) {
    const size_t step = 4 * MIB;
    for (size_t done = 0; done < size; done += step)
        (void)madvise(start + done, MIN(step, size - done), MADV_POPULATE_WRITE);
}

// Pins a region's segment, which takes 40 ms per GiB. This uses a separate lock, so that jobs whose
// segments are already pinned need not wait.
static bool pin_afresh(SharedMemoryRegion region, Error *error) {
    static pthread_mutex_t pinning = PTHREAD_MUTEX_INITIALIZER;
    char *start = region_address(region) - (region.offset - region.segment_offset);
    populate(start, region.segment_size);
    LOCK(&pinning);
    if (was_tried(region.serial))
        return true;
    AUTO_FREE PinnedHostSegment *pin = malloc(sizeof *pin);
    if (!pin)
        return fail_no_memory(error);
    *pin =
        (PinnedHostSegment){.start = start, .size = region.segment_size, .serial = region.serial};
    if (!unpin_overlapping(pin, error))
        return false;
    pin->is_refused = !register_with_cuda(pin);
    remember(take_pointer(&pin));
    return true;
}

bool pin_region(SharedMemoryRegion region, Error *error) {
    return !region.size || was_tried(region.serial) || pin_afresh(region, error);
}

bool unpin_segments(const uint64_t serials[MAX_FORGOTTEN], bool *has_unpinned, Error *error) {
    LOCK(&mutex);
    for (PinnedHostSegment *pin = TAILQ_FIRST(&pins), *next; pin; pin = next) {
        next = TAILQ_NEXT(pin, link);
        bool is_gone = is_forgotten(pin->serial, serials);
        *has_unpinned |= is_gone;
        if (is_gone && !unpin(pin, error))
            return false;
    }
    return true;
}
