// Cuts a range of indices into nearly equal parts, for slices, threads or blocks of threads.
#pragma once

#include "kernels/call.h"

// The indices from `first` up to but not including `end`.
typedef struct {
    size_t first, end;
} IndexRange;

// Returns part number `part` of `parts` consecutive parts of the indices below `count`.
PORTABLE IndexRange range_part(size_t count, size_t part, size_t parts) {
    size_t size = count / parts, longer_parts = count % parts;
    size_t first = part * size + MIN(part, longer_parts);
    IndexRange range = {first, first + size + (part < longer_parts)};
    return range;
}

// Like range_part, but the parts have one length until the indices run out. So at most one part is
// shorter, and any parts after it are empty.
PORTABLE IndexRange range_fixed_part(size_t count, size_t part, size_t parts) {
    size_t size = count / parts + (count % parts != 0);
    IndexRange range = {MIN(size * part, count), MIN(size * (part + 1), count)};
    return range;
}

// Returns the units of work that a call's slice must do, out of the `count` units of its node.
static inline IndexRange range_of_slice(const GraphOpInvocation *call, size_t count) {
    return range_part(count, call->slice, call->slices);
}
