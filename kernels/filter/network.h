// Medians of 3 by 3 and 5 by 5 windows, by a sorting network, shared by the CPU and the GPU.
//
// Two windows, one above the other, share all their rows but one each. So the shared rows are
// merged once (the idea is from Adams, "Fast median filters using separable sorting networks",
// 2021). The loops unroll fully, and the compiler drops each comparison that the two medians do not
// need.
#pragma once

#include "kernels/filter/values.h"

enum { MAX_NETWORK_SIZE = 5, MAX_MERGED_BITS = 4 };

// Batcher's odd-even merge of two adjacent sorted runs, of `left` and `right` values. It takes the
// network for two runs of 16, and keeps the comparisons that fall within the shorter runs.
GENERIC void merge(Real *values, int left, int right) {
    UNROLLED
    for (int bit = MAX_MERGED_BITS; bit >= 0; bit--) {
        UNROLLED
        for (int low = 0; low < left + right; low++) {
            int high = low + (1 << bit), place = low + (1 << MAX_MERGED_BITS) - left;
            if (high < left + right && (place >> bit & 1) == (bit < MAX_MERGED_BITS)) {
                Real least = lesser(values[low], values[high]);
                values[high] = greater(values[low], values[high]);
                values[low] = least;
            }
        }
    }
}

// Merges `count` adjacent sorted runs, each of `length` values, into one run. `count` must be 2 or
// 4.
GENERIC void merge_runs(Real *values, int count, int length) {
    merge(values, length, length);
    if (count == 4) {
        merge(values + length + length, length, length);
        merge(values, 2 * length, 2 * length);
    }
}

// A window's median, from two sorted runs: the rows that it shares with its neighbour, and its own
// row.
GENERIC Real middle_of(const Real *shared, const Real *own, int size) {
    Real middle = shared[size * size / 2];
    UNROLLED
    for (int i = 0; i < size; i++)
        middle = lesser(middle, greater(shared[size * size / 2 - 1 - i], own[i]));
    return middle;
}

// Computes the medians of two windows, one a row above the other. `rows` has size + 1 rows of
// `size` values, and is reordered.
GENERIC void two_medians(Real *rows, int size, Real *upper, Real *lower) {
    Real *row = rows;
    UNROLLED
    for (int i = 0; i <= size; i++, row += size) {
        merge_runs(row, size - 1, 1);
        merge(row, size - 1, 1);
    }
    merge_runs(rows + size, size - 1, size);
    *upper = middle_of(rows + size, rows, size);
    *lower = middle_of(rows + size, row - size, size);
}
