// The memory that the front shares with its workers: one sparse memfd that every process maps once.
//
// The front cuts it into segments and keeps the books. A released segment stays idle for the next
// request of its size, because touching and pinning fresh pages costs far more than any kernel.
// All functions may be called from any thread.
#pragma once

#include <sys/queue.h>

#include "base/error.h"

typedef struct Arena Arena;

// The segments that one request, or one kept array, holds. They are released together.
typedef struct {
    Arena *arena;
    SLIST_HEAD(, Hold) holds;
    size_t bytes;
} Lease;

// Some bytes of the arena, as a worker is told of them.
typedef struct {
    size_t offset, size;
    size_t segment_offset, segment_size; // what to pin
    uint64_t serial;                     // tells the segment from a later one in the same place
    uint64_t
        contents; // not 0 for a kept array, of which a worker may keep a copy under this serial
} Region;

typedef struct {
    size_t used, idle, kept;  // bytes; the kept are among the used
    uint64_t reused, created; // segments, since the start
} ArenaFigures;

Arena *arena_create(size_t limit, Error *error);
void arena_destroy(Arena *arena);
int arena_descriptor(const Arena *arena);
size_t arena_used(Arena *arena);
ArenaFigures arena_figures(Arena *arena);

// `make_room` is called, on any thread, while a lease is short of so many bytes. False if it frees
// none.
void arena_when_short(Arena *arena, bool (*make_room)(void *context, size_t shortage),
                      void *context);

// Gives segments that were idle for `seconds` back to the system, but for a few small ones.
// Returns whether there are more that a later call could give back.
bool arena_trim(Arena *arena, double seconds);

// Takes up to `room` serials of segments and contents that are gone, for workers to forget.
size_t arena_take_dropped(Arena *arena, uint64_t *serials, size_t room);

// Returns page-aligned memory with anything in it. Never waits: past the limit it fails with
// `overloaded`, or with `out_of_memory` if kept arrays alone are in the way, or with `too_large` if
// this lease alone would pass it.
void *lease_take(Lease *lease, size_t size, Error *error);

// Has `lease` hold the segment of `other` that `data` lies in, too.
bool lease_share(Lease *lease, const Lease *other, const void *data, Error *error);

// Marks the segment as one that is kept beyond its request. Once written, it must not change.
bool lease_mark_kept(const Lease *lease, const void *data, Error *error);

// The size of the segment that `data` lies in; or 0, if the lease holds none such.
size_t lease_segment_size(const Lease *lease, const void *data);

// The most that the lease could still take, were it alone.
size_t lease_room(const Lease *lease);

// Releases the one segment that holds `data`, if any does.
void lease_return(Lease *lease, const void *data);
void lease_release(Lease *lease);

// `data` must lie in one of the lease's segments, unless `size` is 0.
Region lease_region(const Lease *lease, const void *data, size_t size);
