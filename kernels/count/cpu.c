// With few bins, each thread takes some of the items into a table of its own. With many bins, each
// thread reads all the items and takes those of its own bins. Neither way needs atomic operations.
#include <assert.h>
#include <omp.h>

#include "kernels/count/pass.h"
#include "kernels/cpu_ops.h"

enum { BLOCK = 256, MAX_PRIVATE_WORDS = 1 << 16, MIN_ITEMS_PER_THREAD = 1 << 15 };

INLINED void add_item(const BincountPassWithBuffers *count, CountPassKind kind, size_t position,
                      size_t bin, int64_t *restrict table) {
    int word_count = count_words_per_bin(kind);
    BincountContribution words = item_words(count, kind, position, bin,
                                            count_has_weights(kind) ? count->weights[position] : 0);
    for (int word = 0; word < word_count; word++) {
        int64_t *total = &table[bin * word_count + word];
        *total = combine_words(kind, *total, words.word[word]);
    }
}

// The body of add_items, which is inlined once for each `kind`.
INLINED void add_items_of_kind(const BincountPassWithBuffers *count, CountPassKind kind,
                               IndexRange items, IndexRange own_bins, int64_t *restrict table) {
    for (size_t start = items.first; start < items.end; start += BLOCK) {
        size_t length = MIN(BLOCK, items.end - start), taken = 0;
        uint64_t bins[BLOCK];
#define LOAD_BLOCK(Type)                                                                           \
    for (size_t i = 0; i < length; i++)                                                            \
    bins[i] = (uint64_t)((const Type *)count->bins)[start + i]
        WITH_BIN_TYPE(count->pass.bin_dtype, LOAD_BLOCK)
        for (size_t i = 0; i < length; i++)
            taken += bins[i] - own_bins.first < own_bins.end - own_bins.first;
        if (taken == length) {
            for (size_t i = 0; i < length; i++)
                add_item(count, kind, start + i, bins[i], table);
            continue;
        }
        // Listing the thread's own items first avoids a branch that cannot be predicted.
        uint16_t own[BLOCK] = {0};
        for (size_t i = 0, listed = 0; i < length; i++) {
            own[listed] = (uint16_t)i;
            listed += bins[i] - own_bins.first < own_bins.end - own_bins.first;
        }
        for (size_t i = 0; i < taken; i++)
            add_item(count, kind, start + own[i], bins[own[i]], table);
    }
}

// Combines into `table` those of the items whose bins are in `own_bins`.
VECTORIZED static void add_items(const BincountPassWithBuffers *count, IndexRange items,
                                 IndexRange own_bins, int64_t *table) {
    if (count->pass.kind == COUNT_PASS_ITEMS)
        add_items_of_kind(count, COUNT_PASS_ITEMS, items, own_bins, table);
    else if (count->pass.kind == COUNT_PASS_POSITIONS)
        add_items_of_kind(count, COUNT_PASS_POSITIONS, items, own_bins, table);
    else if (count->pass.kind == COUNT_PASS_EXPONENTS)
        add_items_of_kind(count, COUNT_PASS_EXPONENTS, items, own_bins, table);
    else
        add_items_of_kind(count, COUNT_PASS_DIGITS, items, own_bins, table);
}

static void add_through_private_table(const BincountPassWithBuffers *count, IndexRange items,
                                      size_t words) {
    int64_t own[MAX_PRIVATE_WORDS], *table = count->target;
    memset(own, count_empty_byte(count->pass.kind), words * sizeof *own);
    add_items(count, items, (IndexRange){0, count->pass.bin_count}, own);
#pragma omp critical
    for (size_t i = 0; i < words; i++)
        table[i] = combine_words(count->pass.kind, table[i], own[i]);
}

static void fill_table(const BincountPassWithBuffers *count, const GraphOpInvocation *call) {
    const BincountPassAttributes *pass = &count->pass;
    size_t words = pass->bin_count * count_words_per_bin(pass->kind);
    if (call->slice == 0)
        memset(count->target, count_empty_byte(pass->kind), words * sizeof(int64_t));
    IndexRange share = range_of_slice(call, pass->item_count);
    size_t items = share.end - share.first;
    if (!items)
        return;
    assert(count->bins);
    size_t parts = MIN(divide_up(items, MIN_ITEMS_PER_THREAD), (size_t)omp_get_max_threads());
#pragma omp parallel for if (parts > 1)
    for (size_t part = 0; part < parts; part++) {
        IndexRange own = range_part(items, part, parts);
        if (parts > 1 && words <= MAX_PRIVATE_WORDS)
            add_through_private_table(
                count, (IndexRange){share.first + own.first, share.first + own.end}, words);
        else
            add_items(count, share, range_part(pass->bin_count, part, parts), count->target);
    }
}

static void round_sums(const BincountPassWithBuffers *count, IndexRange bins) {
    assert(count->exponents && count->digits);
#pragma omp parallel for if (bins.end - bins.first > MIN_ITEMS_PER_THREAD)
    for (size_t bin = bins.first; bin < bins.end; bin++)
        ((double *)count->target)[bin] = round_digits(count, bin);
}

bool count_on_cpu(const GraphOpInvocation *call, Error *error) {
    (void)error;
    BincountPassWithBuffers count = count_operands(call);
    if (!count.pass.bin_count)
        return true;
    assert(count.target);
    if (count.pass.kind == COUNT_PASS_ROUND)
        round_sums(&count, range_of_slice(call, count.pass.bin_count));
    else
        fill_table(&count, call);
    return true;
}
