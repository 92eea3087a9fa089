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
    SPARSENESS = 4, // addresses for each byte of the limit, so that gaps do no harm
    ALWAYS_KEPT_BYTES = 1 << 20,
};

typedef struct Segment Segment;
struct Segment {
    size_t offset, size;
    uint64_t serial;
    double idle_since;
    size_t holders;
    Segment *contents; // while it is kept: only a serial, to be dropped when it no longer is
    TAILQ_ENTRY(Segment) by_offset, by_age, by_size;
    SLIST_ENTRY(Segment) next; // among the dropped
};

typedef struct Hold {
    SLIST_ENTRY(Hold) next;
    Segment *segment;
} Hold;

TAILQ_HEAD(Segments, Segment);

struct Arena {
    int descriptor;
    char *base;
    size_t span, limit, page;
    pthread_mutex_t mutex;
    size_t used, idle, kept; // bytes; the kept are among the used
    uint64_t last_serial, reused, created;
    bool (*make_room)(void *context, size_t shortage);
    void *context;
    struct Segments all, idle_by_age, idle_by_size[SIZE_CLASSES];
    SLIST_HEAD(, Segment) dropped;
};

static bool map_arena(Arena *arena) {
    arena->descriptor = memfd_create("kiln-arena", MFD_CLOEXEC);
    if (arena->descriptor < 0 || ftruncate(arena->descriptor, (off_t)arena->span) < 0)
        return false;
    arena->base = mmap(NULL, arena->span, PROT_READ | PROT_WRITE, MAP_SHARED, arena->descriptor, 0);
    return arena->base != MAP_FAILED && madvise(arena->base, arena->span, MADV_DONTDUMP) == 0;
}

Arena *arena_create(size_t limit, Error *error) {
    Arena *arena = malloc(sizeof *arena);
    if (!arena)
        return (void)fail_no_memory(error), NULL;
    *arena = (Arena){.base = MAP_FAILED,
                     .span = size_multiply(limit, SPARSENESS),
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

void arena_destroy(Arena *arena) {
    if (!arena)
        return;
    for (Segment *segment = TAILQ_FIRST(&arena->all), *next; segment; segment = next) {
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

int arena_descriptor(const Arena *arena) {
    return arena->descriptor;
}

ArenaFigures arena_figures(Arena *arena) {
    LOCK(&arena->mutex);
    return (ArenaFigures){arena->used, arena->idle, arena->kept, arena->reused, arena->created};
}

size_t arena_used(Arena *arena) {
    return arena_figures(arena).used;
}

void arena_when_short(Arena *arena, bool (*make_room)(void *context, size_t shortage),
                      void *context) {
    arena->make_room = make_room;
    arena->context = context;
}

// Sizes are rounded up by at most an eighth, so that requests of about one size share segments.
static size_t segment_size(const Arena *arena, size_t size) {
    return round_up(MAX(size, 1), MAX(floor_power_of_two(size) / SIZES_PER_DOUBLING, arena->page));
}

static struct Segments *idle_of_size(Arena *arena, size_t size) {
    size_t power = floor_power_of_two(size);
    size_t step = (size - power) / (power / SIZES_PER_DOUBLING);
    return &arena->idle_by_size[(size_t)__builtin_ctzll(power) * SIZES_PER_DOUBLING + step];
}

static void stop_idling(Arena *arena, Segment *segment) {
    TAILQ_REMOVE(&arena->idle_by_age, segment, by_age);
    TAILQ_REMOVE(idle_of_size(arena, segment->size), segment, by_size);
    arena->idle -= segment->size;
}

static void drop_oldest(Arena *arena) {
    Segment *segment = TAILQ_FIRST(&arena->idle_by_age);
    stop_idling(arena, segment);
    // Should this fail, the pages stay until the next segment in their place is dropped.
    (void)madvise(arena->base + segment->offset, segment->size, MADV_REMOVE);
    TAILQ_REMOVE(&arena->all, segment, by_offset);
    SLIST_INSERT_HEAD(&arena->dropped, segment, next);
}

// Puts the segment into the first gap that holds it.
static bool place(Arena *arena, Segment *segment) {
    const Segment *last = TAILQ_LAST(&arena->all, Segments);
    size_t end = last ? last->offset + last->size : 0;
    bool may_fit = end - arena->used - arena->idle >= segment->size;
    segment->offset = may_fit ? 0 : end;
    for (Segment *other = may_fit ? TAILQ_FIRST(&arena->all) : NULL; other;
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

static Segment *create_segment(Arena *arena, size_t size) {
    AUTO_FREE Segment *segment = calloc(1, sizeof *segment);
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

static Segment *take_segment(Arena *arena, size_t size, size_t *wanted) {
    LOCK(&arena->mutex);
    *wanted = arena->used + size;
    Segment *segment = TAILQ_FIRST(idle_of_size(arena, size));
    arena->reused += segment != NULL;
    if (segment)
        stop_idling(arena, segment);
    else
        segment = create_segment(arena, size);
    if (segment) {
        arena->used += size;
        segment->holders = 1;
    }
    return segment;
}

static Segment *find_segment(Arena *arena, size_t size) {
    for (;;) {
        size_t wanted;
        Segment *segment = take_segment(arena, size, &wanted);
        if (segment || wanted <= arena->limit || !arena->make_room ||
            !arena->make_room(arena->context, wanted - arena->limit))
            return segment;
    }
}

static void release_segment(Arena *arena, Segment *segment) {
    LOCK(&arena->mutex);
    if (--segment->holders)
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

bool arena_trim(Arena *arena, double seconds) {
    LOCK(&arena->mutex);
    double before = clock_seconds() - seconds;
    while (arena->idle > ALWAYS_KEPT_BYTES &&
           TAILQ_FIRST(&arena->idle_by_age)->idle_since <= before)
        drop_oldest(arena);
    return arena->idle > ALWAYS_KEPT_BYTES;
}

size_t arena_take_dropped(Arena *arena, uint64_t *serials, size_t room) {
    LOCK(&arena->mutex);
    size_t count = 0;
    while (count < room && !SLIST_EMPTY(&arena->dropped)) {
        AUTO_FREE Segment *segment = SLIST_FIRST(&arena->dropped);
        SLIST_REMOVE_HEAD(&arena->dropped, next);
        serials[count++] = segment->serial;
    }
    return count;
}

static void add_hold(Lease *lease, Hold *hold, Segment *segment) {
    hold->segment = segment;
    SLIST_INSERT_HEAD(&lease->holds, hold, next);
    lease->bytes += segment->size;
}

static void explain_shortage(const Lease *lease, size_t size, Error *error) {
    Arena *arena = lease->arena;
    LOCK(&arena->mutex);
    size_t needed = size, room = arena->limit - arena->kept;
    const Hold *hold;
    SLIST_FOREACH (hold, &lease->holds, next)
        needed += hold->segment->contents ? 0 : hold->segment->size;
    if (needed <= room) {
        error_set(error, ERROR_OVERLOADED,
                  "Other requests hold too much of the daemon's %zu bytes (--max-memory) for this "
                  "one to get %zu more. Try again.",
                  arena->limit, size);
        return;
    }
    error_set(error, ERROR_OUT_OF_MEMORY,
              "This request needs at least %zu bytes, and kept arrays leave %zu of --max-memory. "
              "Delete some.",
              needed, room);
    error_add(error, FIGURE_BYTES_NEEDED, needed);
    error_add(error, FIGURE_BYTES_FREE, room);
}

void *lease_take(Lease *lease, size_t size, Error *error) {
    Arena *arena = lease->arena;
    size = segment_size(arena, size);
    size_t total = size_add(lease->bytes, size);
    if (total > arena->limit) {
        error_set_too_large(error, arena->limit,
                            "This request needs at least %zu bytes of memory, and the daemon has "
                            "%zu in all (--max-memory).",
                            total, arena->limit);
        return NULL;
    }
    AUTO_FREE Hold *hold = malloc(sizeof *hold);
    Segment *segment = hold ? find_segment(arena, size) : NULL;
    if (!segment)
        return explain_shortage(lease, size, error), NULL;
    add_hold(lease, take_pointer(&hold), segment);
    return arena->base + segment->offset;
}

static Hold *hold_of(const Lease *lease, const void *data) {
    uintptr_t offset = (uintptr_t)data - (uintptr_t)lease->arena->base;
    Hold *hold;
    SLIST_FOREACH (hold, &lease->holds, next)
        if (offset - hold->segment->offset < hold->segment->size)
            break;
    return hold;
}

bool lease_share(Lease *lease, const Lease *other, const void *data, Error *error) {
    if (hold_of(lease, data))
        return true;
    Hold *hold = malloc(sizeof *hold);
    if (!hold)
        return fail_no_memory(error);
    add_hold(lease, hold, hold_of(other, data)->segment);
    LOCK(&lease->arena->mutex);
    hold->segment->holders++;
    return true;
}

bool lease_mark_kept(const Lease *lease, const void *data, Error *error) {
    Arena *arena = lease->arena;
    Segment *segment = hold_of(lease, data)->segment;
    LOCK(&arena->mutex);
    if (segment->contents)
        return true;
    if (!(segment->contents = calloc(1, sizeof *segment)))
        return fail_no_memory(error);
    segment->contents->serial = ++arena->last_serial;
    arena->kept += segment->size;
    return true;
}

size_t lease_segment_size(const Lease *lease, const void *data) {
    const Hold *hold = hold_of(lease, data);
    return hold ? hold->segment->size : 0;
}

size_t lease_room(const Lease *lease) {
    return lease->arena->limit - lease->bytes;
}

static void let_go(Lease *lease, Hold *hold) {
    SLIST_REMOVE(&lease->holds, hold, Hold, next);
    lease->bytes -= hold->segment->size;
    release_segment(lease->arena, hold->segment);
    free(hold);
}

void lease_return(Lease *lease, const void *data) {
    Hold *hold = hold_of(lease, data);
    if (hold)
        let_go(lease, hold);
}

void lease_release(Lease *lease) {
    while (!SLIST_EMPTY(&lease->holds))
        let_go(lease, SLIST_FIRST(&lease->holds));
}

Region lease_region(const Lease *lease, const void *data, size_t size) {
    if (!size)
        return (Region){0};
    const Hold *hold = hold_of(lease, data);
    assert(hold);
    const Segment *segment = hold->segment;
    return (Region){.offset = (size_t)((const char *)data - lease->arena->base),
                    .size = size,
                    .segment_offset = segment->offset,
                    .segment_size = segment->size,
                    .serial = segment->serial,
                    .contents = segment->contents ? segment->contents->serial : 0};
}
