// Buffers are placed from the largest to the smallest, each at the lowest offset that is free for
// its whole live range. Pisarchyk and Lee ("Efficient memory management for deep neural net
// inference", 2020) call this greedy by size.
#include "graph/placement.h"

#include <stdbool.h>

#include "base/size.h"

// Marks a temporary buffer that has no offset in scratch memory yet. A real offset never has this
// value, being aligned or saturated.
#define UNPLACED (SIZE_MAX - 1)

static size_t end_of(const BufferLiveRange *range) {
    return round_up(size_add(range->offset, range->size), DEVICE_ALIGNMENT);
}

static bool collide(const BufferLiveRange *a, const BufferLiveRange *b) {
    return a->first_use <= b->last_use && b->first_use <= a->last_use && a->offset < end_of(b) &&
           b->offset < end_of(a);
}

static size_t lowest_free_offset(const BufferLiveRange *ranges, size_t count,
                                 BufferLiveRange candidate) {
    candidate.offset = 0;
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (const BufferLiveRange *other = ranges; other < ranges + count; other++) {
            if (other->offset != UNPLACED && collide(&candidate, other)) {
                candidate.offset = end_of(other);
                has_moved = true;
            }
        }
    }
    return candidate.offset;
}

static BufferLiveRange *largest_unplaced(BufferLiveRange *ranges, size_t count) {
    BufferLiveRange *largest = NULL;
    for (BufferLiveRange *range = ranges; range < ranges + count; range++)
        if (range->offset == UNPLACED && (!largest || range->size > largest->size))
            largest = range;
    return largest;
}

size_t place_by_liveness(BufferLiveRange *ranges, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        ranges[i].offset = ranges[i].size ? UNPLACED : 0;
    for (BufferLiveRange *range; (range = largest_unplaced(ranges, count));) {
        range->offset = lowest_free_offset(ranges, count, *range);
        total = MAX(total, end_of(range));
    }
    return total;
}
