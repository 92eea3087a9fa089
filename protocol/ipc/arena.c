#include "protocol/ipc/arena.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/size.h"

enum {
    SIZES_PER_DOUBLING = 8,
    SIZE_CLASSES = 64 * SIZES_PER_DOUBLING,
    // The arena maps this many times its limit, so that fragmentation does not make allocations
    // fail.
    ADDRESS_SPACE_FACTOR = 4,
    // arena_trim stops returning memory once no more than this many bytes are idle.
    MIN_IDLE_BYTES = 1 << 20,
};

typedef struct SharedArenaSegment SharedArenaSegment;
struct SharedArenaSegment {
    size_t offset, size;
    uint64_t serial;
    double idle_since;
    size_t ref_count;
    // For a kept array, a dummy segment that holds only the key under which workers cache the
    // array. It joins the arena's `dropped` list when the array is freed.
    SharedArenaSegment *contents;
    TAILQ_ENTRY(SharedArenaSegment) by_offset, by_age, by_size;
    SLIST_ENTRY(SharedArenaSegment)
    next; // links the segment into the arena's list of dropped segments
};

// One lease's reference to one segment.
typedef struct SharedMemorySegmentRef {
    SLIST_ENTRY(SharedMemorySegmentRef) next;
    SharedArenaSegment *segment;
} SharedMemorySegmentRef;

TAILQ_HEAD(Segments, SharedArenaSegment);

struct SharedMemoryArena {
    int descriptor;
    char *base;
    size_t span, limit, page;
    pthread_mutex_t mutex;
    size_t used, idle, kept; // the arena's used, idle and kept bytes; `used` includes `kept`
    uint64_t last_serial, reused, created;
    bool (*make_room)(void *context, size_t shortage);
    void *context;
    struct Segments all, idle_by_age, idle_by_size[SIZE_CLASSES];
    SLIST_HEAD(, SharedArenaSegment) dropped;
};

static bool map_arena(SharedMemoryArena *arena) {
    arena->descriptor = memfd_create("kiln-arena", MFD_CLOEXEC);
    if (arena->descriptor < 0 || ftruncate(arena->descriptor, (off_t)arena->span) < 0)
        return false;
    arena->base = mmap(NULL, arena->span, PROT_READ | PROT_WRITE, MAP_SHARED, arena->descriptor, 0);
    return arena->base != MAP_FAILED && madvise(arena->base, arena->span, MADV_DONTDUMP) == 0;
}

SharedMemoryArena *arena_create(size_t limit, Error *error) {
    SharedMemoryArena *arena = malloc(sizeof *arena);
    if (!arena)
        return (void)fail_no_memory(error), NULL;
    *arena = (SharedMemoryArena){.base = MAP_FAILED,
                                 .span = size_multiply(limit, ADDRESS_SPACE_FACTOR),
                                 .limit = limit,
                                 .page = (size_t)getpagesize(),
                                 .mutex = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&arena->all);
    TAILQ_INIT(&arena->idle_by_age);
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        TAILQ_INIT(&arena->idle_by_size[i]);
    if (map_arena(arena))
        return arena;
    error_set(error, ERROR_OUT_OF_MEMORY, "Cannot map shared memory for %zu bytes: %s.", limit,
              strerror(errno));
    arena_destroy(arena);
    return NULL;
}

void arena_destroy(SharedMemoryArena *arena) {
    if (!arena)
        return;
    for (SharedArenaSegment *segment = TAILQ_FIRST(&arena->all), *next; segment; segment = next) {
        next = TAILQ_NEXT(segment, by_offset);
        free(segment);
    }
    uint64_t serial;
    while (arena_take_dropped(arena, &serial, 1))
        continue;
    if (arena->base != MAP_FAILED)
        munmap(arena->base, arena->span);
    close_descriptor(&arena->descriptor);
    free(arena);
}

int arena_descriptor(const SharedMemoryArena *arena) {
    return arena->descriptor;
}

ArenaStats arena_stats(SharedMemoryArena *arena) {
    LOCK(&arena->mutex);
    return (ArenaStats){arena->used, arena->idle, arena->kept, arena->reused, arena->created};
}

size_t arena_used(SharedMemoryArena *arena) {
    return arena_stats(arena).used;
}

void arena_on_shortage(SharedMemoryArena *arena, bool (*make_room)(void *context, size_t shortage),
                       void *context) {
    arena->make_room = make_room;
    arena->context = context;
}

// Sizes are rounded up by at most an eighth, so that requests of about one size share segments.
static size_t segment_size(const SharedMemoryArena *arena, size_t size) {
    return round_up(MAX(size, 1), MAX(floor_power_of_two(size) / SIZES_PER_DOUBLING, arena->page));
}

static struct Segments *idle_of_size(SharedMemoryArena *arena, size_t size) {
    size_t power = floor_power_of_two(size);
    size_t step = (size - power) / (power / SIZES_PER_DOUBLING);
    return &arena->idle_by_size[(size_t)__builtin_ctzll(power) * SIZES_PER_DOUBLING + step];
}

static void remove_from_idle(SharedMemoryArena *arena, SharedArenaSegment *segment) {
    TAILQ_REMOVE(&arena->idle_by_age, segment, by_age);
    TAILQ_REMOVE(idle_of_size(arena, segment->size), segment, by_size);
    arena->idle -= segment->size;
}

static void drop_oldest(SharedMemoryArena *arena) {
    SharedArenaSegment *segment = TAILQ_FIRST(&arena->idle_by_age);
    remove_from_idle(arena, segment);
    // If madvise fails, the pages stay resident until the arena drops another segment at this
    // offset.
    (void)madvise(arena->base + segment->offset, segment->size, MADV_REMOVE);
    TAILQ_REMOVE(&arena->all, segment, by_offset);
    SLIST_INSERT_HEAD(&arena->dropped, segment, next);
}

// Gives the segment an offset by first fit. Returns false if no gap in the arena is large enough.
static bool place(SharedMemoryArena *arena, SharedArenaSegment *segment) {
    const SharedArenaSegment *last = TAILQ_LAST(&arena->all, Segments);
    size_t end = last ? last->offset + last->size : 0;
    bool may_fit = end - arena->used - arena->idle >= segment->size;
    segment->offset = may_fit ? 0 : end;
    for (SharedArenaSegment *other = may_fit ? TAILQ_FIRST(&arena->all) : NULL; other;
         other = TAILQ_NEXT(other, by_offset)) {
        if (other->offset - segment->offset >= segment->size) {
            TAILQ_INSERT_BEFORE(other, segment, by_offset);
            return true;
        }
        segment->offset = other->offset + other->size;
    }
    if (arena->span - segment->offset < segment->size)
        return false;
    TAILQ_INSERT_TAIL(&arena->all, segment, by_offset);
    return true;
}

static SharedArenaSegment *create_segment(SharedMemoryArena *arena, size_t size) {
    AUTO_FREE SharedArenaSegment *segment = calloc(1, sizeof *segment);
    if (!segment || size > arena->limit - arena->used)
        return NULL;
    segment->size = size;
    segment->serial = ++arena->last_serial;
    while (size > arena->limit - arena->used - arena->idle || !place(arena, segment)) {
        if (TAILQ_EMPTY(&arena->idle_by_age))
            return NULL;
        drop_oldest(arena);
    }
    arena->created++;
    return take_pointer(&segment);
}

static SharedArenaSegment *take_segment(SharedMemoryArena *arena, size_t size, size_t *wanted) {
    LOCK(&arena->mutex);
    *wanted = arena->used + size;
    SharedArenaSegment *segment = TAILQ_FIRST(idle_of_size(arena, size));
    arena->reused += segment != NULL;
    if (segment)
        remove_from_idle(arena, segment);
    else
        segment = create_segment(arena, size);
    if (segment) {
        arena->used += size;
        segment->ref_count = 1;
    }
    return segment;
}

static SharedArenaSegment *find_segment(SharedMemoryArena *arena, size_t size) {
    for (;;) {
        size_t wanted;
        SharedArenaSegment *segment = take_segment(arena, size, &wanted);
        if (segment || wanted <= arena->limit || !arena->make_room ||
            !arena->make_room(arena->context, wanted - arena->limit))
            return segment;
    }
}

static void release_segment(SharedMemoryArena *arena, SharedArenaSegment *segment) {
    LOCK(&arena->mutex);
    if (--segment->ref_count)
        return;
    if (segment->contents) {
        SLIST_INSERT_HEAD(&arena->dropped, segment->contents, next);
        segment->contents = NULL;
        arena->kept -= segment->size;
    }
    segment->idle_since = clock_seconds();
    TAILQ_INSERT_TAIL(&arena->idle_by_age, segment, by_age);
    TAILQ_INSERT_HEAD(idle_of_size(arena, segment->size), segment, by_size);
    arena->used -= segment->size;
    arena->idle += segment->size;
}

bool arena_trim(SharedMemoryArena *arena, double seconds) {
    LOCK(&arena->mutex);
    double before = clock_seconds() - seconds;
    while (arena->idle > MIN_IDLE_BYTES && TAILQ_FIRST(&arena->idle_by_age)->idle_since <= before)
        drop_oldest(arena);
    return arena->idle > MIN_IDLE_BYTES;
}

size_t arena_take_dropped(SharedMemoryArena *arena, uint64_t *serials, size_t capacity) {
    LOCK(&arena->mutex);
    size_t count = 0;
    while (count < capacity && !SLIST_EMPTY(&arena->dropped)) {
        AUTO_FREE SharedArenaSegment *segment = SLIST_FIRST(&arena->dropped);
        SLIST_REMOVE_HEAD(&arena->dropped, next);
        serials[count++] = segment->serial;
    }
    return count;
}

static void add_ref(SharedMemoryLease *lease, SharedMemorySegmentRef *ref,
                    SharedArenaSegment *segment) {
    ref->segment = segment;
    SLIST_INSERT_HEAD(&lease->segments, ref, next);
    lease->bytes += segment->size;
}

static void set_shortage_error(const SharedMemoryLease *lease, size_t size, Error *error) {
    SharedMemoryArena *arena = lease->arena;
    LOCK(&arena->mutex);
    size_t needed = size, capacity = arena->limit - arena->kept;
    const SharedMemorySegmentRef *ref;
    SLIST_FOREACH (ref, &lease->segments, next)
        needed += ref->segment->contents ? 0 : ref->segment->size;
    if (needed <= capacity) {
        error_set(error, ERROR_OVERLOADED,
                  "Other requests hold too much of the daemon's %zu bytes (--max-memory) for this "
                  "one to get %zu more. Try again.",
                  arena->limit, size);
        return;
    }
    error_set(error, ERROR_OUT_OF_MEMORY,
              "This request needs at least %zu bytes, and kept arrays leave %zu of --max-memory. "
              "Delete some.",
              needed, capacity);
    error_add(error, FIGURE_BYTES_NEEDED, needed);
    error_add(error, FIGURE_BYTES_FREE, capacity);
}

void *lease_take(SharedMemoryLease *lease, size_t size, Error *error) {
    SharedMemoryArena *arena = lease->arena;
    size = segment_size(arena, size);
    size_t total = size_add(lease->bytes, size);
    if (total > arena->limit) {
        error_set_too_large(error, arena->limit,
                            "This request needs at least %zu bytes of memory, and the daemon has "
                            "%zu in all (--max-memory).",
                            total, arena->limit);
        return NULL;
    }
    AUTO_FREE SharedMemorySegmentRef *ref = malloc(sizeof *ref);
    SharedArenaSegment *segment = ref ? find_segment(arena, size) : NULL;
    if (!segment)
        return set_shortage_error(lease, size, error), NULL;
    add_ref(lease, take_pointer(&ref), segment);
    return arena->base + segment->offset;
}

static SharedMemorySegmentRef *find_ref(const SharedMemoryLease *lease, const void *data) {
    uintptr_t offset = (uintptr_t)data - (uintptr_t)lease->arena->base;
    SharedMemorySegmentRef *ref;
    SLIST_FOREACH (ref, &lease->segments, next)
        if (offset - ref->segment->offset < ref->segment->size)
            break;
    return ref;
}

bool lease_share(SharedMemoryLease *lease, const SharedMemoryLease *other, const void *data,
                 Error *error) {
    if (find_ref(lease, data))
        return true;
    SharedMemorySegmentRef *ref = malloc(sizeof *ref);
    if (!ref)
        return fail_no_memory(error);
    add_ref(lease, ref, find_ref(other, data)->segment);
    LOCK(&lease->arena->mutex);
    ref->segment->ref_count++;
    return true;
}

bool lease_mark_kept(const SharedMemoryLease *lease, const void *data, Error *error) {
    SharedMemoryArena *arena = lease->arena;
    SharedArenaSegment *segment = find_ref(lease, data)->segment;
    LOCK(&arena->mutex);
    if (segment->contents)
        return true;
    if (!(segment->contents = calloc(1, sizeof *segment)))
        return fail_no_memory(error);
    segment->contents->serial = ++arena->last_serial;
    arena->kept += segment->size;
    return true;
}

size_t lease_segment_size(const SharedMemoryLease *lease, const void *data) {
    const SharedMemorySegmentRef *ref = find_ref(lease, data);
    return ref ? ref->segment->size : 0;
}

size_t lease_available_bytes(const SharedMemoryLease *lease) {
    return lease->arena->limit - lease->bytes;
}

static void drop_ref(SharedMemoryLease *lease, SharedMemorySegmentRef *ref) {
    SLIST_REMOVE(&lease->segments, ref, SharedMemorySegmentRef, next);
    lease->bytes -= ref->segment->size;
    release_segment(lease->arena, ref->segment);
    free(ref);
}

void lease_return(SharedMemoryLease *lease, const void *data) {
    SharedMemorySegmentRef *ref = find_ref(lease, data);
    if (ref)
        drop_ref(lease, ref);
}

void lease_release(SharedMemoryLease *lease) {
    while (!SLIST_EMPTY(&lease->segments))
        drop_ref(lease, SLIST_FIRST(&lease->segments));
}

SharedMemoryRegion lease_region(const SharedMemoryLease *lease, const void *data, size_t size) {
    if (!size)
        return (SharedMemoryRegion){0};
    const SharedMemorySegmentRef *ref = find_ref(lease, data);
    assert(ref);
    const SharedArenaSegment *segment = ref->segment;
    return (SharedMemoryRegion){.offset = (size_t)((const char *)data - lease->arena->base),
                                .size = size,
                                .segment_offset = segment->offset,
                                .segment_size = segment->size,
                                .serial = segment->serial,
                                .contents = segment->contents ? segment->contents->serial : 0};
}
