// The memory that the front shares with its workers: one sparse memfd that every process maps once.
//
// The front cuts it into segments and keeps the books. A released segment stays idle for the next
// request of its size, because touching and pinning fresh pages costs far more than any kernel.
// All functions may be called from any thread.
#pragma once

#include <sys/queue.h>

#include "base/error.h"

typedef struct Arena Arena;
typedef struct Segment Segment;

// The segments that one request holds. They are released together.
typedef struct {
    Arena *arena;
    SLIST_HEAD(, Segment) segments;
    size_t bytes;
} Lease;

// Some bytes of the arena, as a worker is told of them.
typedef struct {
    size_t offset, size;
    size_t segment_offset, segment_size; // what to pin
    uint64_t serial;                     // tells the segment from a later one in the same place
} Region;

Arena *arena_create(size_t limit, Error *error);
void arena_destroy(Arena *arena);
int arena_descriptor(const Arena *arena);
size_t arena_used(Arena *arena);

// Gives segments that were idle for `seconds` back to the system, but for a few small ones.
// Returns whether there are more that a later call could give back.
bool arena_trim(Arena *arena, double seconds);

// Takes up to `room` serials of segments that were given back, for workers to unpin.
size_t arena_take_dropped(Arena *arena, uint64_t *serials, size_t room);

// Returns page-aligned memory with anything in it. Never waits: past the limit it fails with
// `overloaded`, or with `too_large` if this lease alone would pass it.
void *lease_take(Lease *lease, size_t size, Error *error);

// The most that the lease could still take, were it alone.
size_t lease_room(const Lease *lease);

// Releases the one segment that holds `data`, if any does.
void lease_return(Lease *lease, const void *data);
void lease_release(Lease *lease);

// `data` must lie in one of the lease's segments, unless `size` is 0.
Region lease_region(const Lease *lease, const void *data, size_t size);
