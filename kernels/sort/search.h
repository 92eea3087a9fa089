// Radix selection: finds the values of a line whose ranks lie in a range, without sorting. This
// file is compiled for both the CPU and the GPU.
//
// The search follows two boundaries, the lowest and the highest wanted rank. Each read of the line
// makes a histogram of the next digit of the keys that share a boundary's known digits, which gives
// that boundary's next digit. A last read takes the keys between the boundaries. Of the keys tied
// with a boundary it takes those that a stable sort would, by counting them in order of position.
#pragma once

#include "base/portable.h"
#include "base/size.h"

enum { SEARCH_DIGIT_BITS = 11, SEARCH_BINS = 1 << SEARCH_DIGIT_BITS, MAX_SEARCH_CHUNKS = 1024 };

// The state of a radix selection. Index 0 is the low boundary, and index 1 the high boundary.
typedef struct {
    uint64_t prefix[2];  // the known bits of the boundary's key
    uint64_t rank[2];    // the boundary's rank among the keys that have its prefix
    uint64_t known_mask; // has a 1 for each bit of the keys that is known
    uint64_t count;      // how many ranks are wanted
    int unknown_bits, digit_bits;
    bool is_done;
} RadixSelection;

// The bin of a histogram that holds a boundary of a radix selection.
typedef struct {
    uint64_t digit, keys_before, keys_inside;
} BoundaryBin;

// Counts of the keys that have the low boundary's prefix, that lie between the two prefixes, and
// that have the high boundary's prefix. If the prefixes are equal, such keys count as `low`.
typedef struct {
    uint64_t low, between, high;
} RadixSelectKeyCounts;

// The GPU memory in which several blocks of threads share the radix selection of one line.
typedef struct {
    RadixSelection search;
    unsigned long long histograms[2 * SEARCH_BINS];
    RadixSelectKeyCounts tallies[MAX_SEARCH_CHUNKS]; // one for each block's chunk of the line
} MultiBlockRadixSelection;

PORTABLE RadixSelection search_start(int key_bytes, int digit_bits, size_t first, size_t count) {
    RadixSelection search = {
        {0, 0}, {first, first + count - 1}, 0, count, 8 * key_bytes, digit_bits, false};
    return search;
}

// The position in a key of the lowest bit of the next digit.
PORTABLE int search_shift(const RadixSelection *search) {
    return MAX(search->unknown_bits - search->digit_bits, 0);
}

// The index of the first bin of a boundary's histogram. Boundaries with equal prefixes share one.
PORTABLE int search_first_bin(const RadixSelection *search, int boundary) {
    return boundary && search->prefix[0] != search->prefix[1] ? 1 << search->digit_bits : 0;
}

// The bin of the two histograms that a key is counted in, or -1 for none.
PORTABLE int search_bin(const RadixSelection *search, uint64_t key) {
    uint64_t prefix = key & search->known_mask;
    int digit = (int)((key ^ prefix) >> search_shift(search));
    return prefix == search->prefix[0]   ? digit
           : prefix == search->prefix[1] ? digit + (1 << search->digit_bits)
                                         : -1;
}

// Appends a digit to each boundary. The search ends early if every key that has a boundary's prefix
// is wanted.
PORTABLE void search_advance(RadixSelection *search, const BoundaryBin bins[2]) {
    int shift = search_shift(search);
    UNROLLED
    for (int boundary = 0; boundary < 2; boundary++) {
        search->prefix[boundary] |= bins[boundary].digit << shift;
        search->rank[boundary] -= bins[boundary].keys_before;
    }
    search->known_mask = ~(uint64_t)0 << shift;
    search->unknown_bits = shift;
    search->is_done = !shift || (!search->rank[0] && search->rank[1] + 1 == bins[1].keys_inside);
}

// The tally of a single key.
PORTABLE RadixSelectKeyCounts search_tally(const RadixSelection *search, uint64_t key) {
    uint64_t prefix = key & search->known_mask, low = search->prefix[0], high = search->prefix[1];
    RadixSelectKeyCounts tally = {prefix == low, (uint64_t)((prefix > low) & (prefix < high)),
                                  (uint64_t)((prefix > low) & (prefix == high))};
    return tally;
}

PORTABLE RadixSelectKeyCounts tally_add(RadixSelectKeyCounts a, RadixSelectKeyCounts b) {
    RadixSelectKeyCounts sum = {a.low + b.low, a.between + b.between, a.high + b.high};
    return sum;
}

// How many keys a finished search selects from the start of a line, given the tally of that start.
PORTABLE uint64_t search_selected(const RadixSelection *search, RadixSelectKeyCounts tally) {
    uint64_t selected = tally.low - MIN(tally.low, search->rank[0]) + tally.between +
                        MIN(tally.high, search->rank[1] + 1);
    return MIN(selected, search->count);
}
