#include "kernels/filter/cpu/histograms.h"

enum { GROUP = 16, BYTE_BINS = GROUP * GROUP + GROUP, WORD_BITS = 64 };

// A histogram of bytes in two levels: a count for each byte value, followed by a count for each
// GROUP of consecutive values.
typedef struct {
    uint16_t counts[BYTE_BINS];
} ByteHistogram;

// The ranks inside a sliding window, as a bit set, with a cursor (`word`) that stays near the
// median.
typedef struct {
    uint64_t *words;
    uint32_t word, numbers; // pixel ranks from `numbers` upward stand for NaN
    // How many of the window's ranks lie in the words before `word`, and how many stand for NaN.
    int below, nans;
} MedianWindowRankBitset;

size_t histogram_bytes(const FilterPass *pass, MedianTileKeyBuffers keys) {
    return meets_only_bytes(pass)
               ? (size_t)keys.pitch * sizeof(ByteHistogram)
               : ((size_t)(keys.rows * keys.pitch) / WORD_BITS + 2) * sizeof(uint64_t);
}

static void count_row(ByteHistogram *columns, MedianTileKeyBuffers keys, int64_t y, int change) {
    for (int64_t x = 0; x < keys.pitch; x++) {
        uint32_t key = keys.keys[y * keys.pitch + x];
        columns[x].counts[key] += (uint16_t)change;
        columns[x].counts[BYTE_BINS - GROUP + key / GROUP] += (uint16_t)change;
    }
}

// Subtracts a histogram's leading counts from `*rest` for as long as they fit, and returns how many
// did.
INLINED uint32_t counts_within(const uint16_t *counts, int *rest) {
    uint32_t fit = 0;
    while (counts[fit] <= *rest)
        *rest -= counts[fit++];
    return fit;
}

VECTORIZED static void row_of_bytes(const FilterPass *pass, const ByteHistogram *columns,
                                    int64_t count, uint32_t *medians) {
    ByteHistogram window = {0}, none = {0};
    for (int64_t x = 0, next = pass->x.size - 1; count; x++) {
        const ByteHistogram *leaving = x >= pass->x.size ? &columns[x - pass->x.size] : &none;
        for (int i = 0; i < BYTE_BINS; i++)
            window.counts[i] += (uint16_t)(columns[x].counts[i] - leaving->counts[i]);
        if (x < next)
            continue;
        int rest = pass->y.size * pass->x.size / 2;
        uint32_t first = GROUP * counts_within(window.counts + BYTE_BINS - GROUP, &rest);
        *medians++ = first + counts_within(window.counts + first, &rest);
        next += pass->x.stride;
        count--;
    }
}

// Each image column keeps a histogram, and the window's histogram is the sum of its columns'
// (Perreault and Hébert, 2007).
void medians_of_bytes(const FilterPass *pass, MedianTileKeyBuffers keys) {
    ByteHistogram *columns = memset(keys.scratch, 0, histogram_bytes(pass, keys));
    for (int64_t y = 0; y < keys.rows; y++) {
        int64_t top = y + 1 - pass->y.size;
        count_row(columns, keys, y, 1);
        if (top >= 0 && top % pass->y.stride == 0)
            row_of_bytes(pass, columns, keys.size.width,
                         keys.medians + top / pass->y.stride * keys.size.width);
        if (top >= 0)
            count_row(columns, keys, top, -1);
    }
}

INLINED void toggle_column(MedianWindowRankBitset *set, const uint32_t *column, int64_t pitch,
                           int height, int change) {
    for (int y = 0; y < height; y++) {
        uint32_t rank = column[y * pitch];
        set->words[rank / WORD_BITS] ^= (uint64_t)1 << rank % WORD_BITS;
        set->below += rank / WORD_BITS < set->word ? change : 0;
        set->nans += rank >= set->numbers ? change : 0;
    }
}

// Returns the sliding window's rank that has exactly `wanted` smaller ranks in the window.
INLINED uint32_t select_rank(MedianWindowRankBitset *set, int wanted) {
    while (set->below > wanted)
        set->below -= __builtin_popcountll(set->words[--set->word]);
    while (set->below + __builtin_popcountll(set->words[set->word]) <= wanted)
        set->below += __builtin_popcountll(set->words[set->word++]);
    uint64_t word = set->words[set->word];
    for (int passed = set->below; passed < wanted; passed++)
        word &= word - 1;
    return set->word * WORD_BITS + (uint32_t)__builtin_ctzll(word);
}

VECTORIZED static void row_of_ranks(const FilterPass *pass, MedianTileKeyBuffers keys, int64_t y,
                                    uint32_t numbers) {
    uint64_t *words = (uint64_t *)((char *)keys.scratch + (uintptr_t)keys.scratch % sizeof *words);
    MedianWindowRankBitset set = {memset(words, 0, histogram_bytes(pass, keys) - sizeof *words),
                                  .numbers = numbers};
    const uint32_t *row = keys.keys + y * pass->y.stride * keys.pitch;
    uint32_t *medians = keys.medians + y * keys.size.width,
             last = (uint32_t)(keys.rows * keys.pitch - 1);
    for (int64_t x = 0, next = pass->x.size - 1; x < keys.pitch; x++) {
        toggle_column(&set, row + x, keys.pitch, pass->y.size, 1);
        if (x == next) {
            *medians++ = set.nans ? last : select_rank(&set, pass->y.size * pass->x.size / 2);
            next += pass->x.stride;
        }
        if (x + 1 >= pass->x.size)
            toggle_column(&set, row + x + 1 - pass->x.size, keys.pitch, pass->y.size, -1);
    }
}

// No two ranks are equal, so a histogram of ranks needs only one bit for each.
void medians_of_ranks(const FilterPass *pass, MedianTileKeyBuffers keys, uint32_t numbers) {
    for (int64_t y = 0; y < keys.size.height; y++)
        row_of_ranks(pass, keys, y, numbers);
}
