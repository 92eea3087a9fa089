// The passes of a sort on the CPU. Each function runs one slice of its pass, on all cores.
#pragma once

#include <omp.h>

#include "kernels/sort/pass.h"

enum {
    KEY_BLOCK = MIN_GROUP_LENGTH, // how many keys are made at a time; a block never spans groups
    MAX_LINE_PARTS = 64,
    MIN_VALUES_PER_THREAD = 1 << 14,
};

void sort_find_group_extremes(const SortPassWithBuffers *sort, const GraphOpInvocation *call);
void sort_select(const SortPassWithBuffers *sort, const GraphOpInvocation *call);
void sort_order_short_lines(const SortPassWithBuffers *sort, const GraphOpInvocation *call);
void sort_order_long_lines(const SortPassWithBuffers *sort, const GraphOpInvocation *call);

// Makes the keys of `count` values, from number `first` on.
INLINED void load_sort_keys(SortKeyFormat format, const void *values, size_t first, size_t count,
                            uint64_t *restrict keys) {
    if (format.bytes == 8) {
        for (size_t i = 0; i < count; i++)
            keys[i] = sort_key_64(&format, ((const uint64_t *)values)[first + i]);
    } else if (format.bytes == 4) {
        for (size_t i = 0; i < count; i++)
            keys[i] = sort_key_32(&format, ((const uint32_t *)values)[first + i]);
    } else {
        for (size_t i = 0; i < count; i++)
            keys[i] = sort_key_32(&format, (uint32_t)load_bits(values, format.bytes, first + i));
    }
}

// How many threads should share each line. The answer is 1 if threads should take whole lines.
static inline size_t parts_per_line(size_t lines, size_t length) {
    size_t threads = (size_t)omp_get_max_threads();
    size_t parts = MIN(MIN(threads, MAX_LINE_PARTS), length / MIN_VALUES_PER_THREAD);
    return lines >= 4 * threads || parts <= MIN(lines, threads / 2) ? 1 : parts;
}
