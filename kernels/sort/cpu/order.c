// The ordering pass on the CPU. Very short lines are ranked by counting. A longer line gets a
// bucket sort from one thread, or else a radix sort from many threads. All three ways are stable.
#include <assert.h>

#include "kernels/sort/cpu/passes.h"

enum {
    SIMD_LINES = 8,
    MAX_COUNTED_LINE = 32,
    MAX_BUCKET_BITS = 12,
    MAX_INSERTED_BUCKET = 24, // an insertion sort orders a bucket up to this length
    RADIX = 256,
    MIN_RADIX_THREADS =
        4, // fewer threads take longer over a radix sort than one over a bucket sort
};

// Orders up to SIMD_LINES short lines at once, with a line in each lane of a vector.
VECTORIZED static void order_by_counting(const SortPassWithBuffers *operands, size_t first_line,
                                         size_t lines) {
    const SortPassWithBuffers sort = *operands;
    size_t length = sort.pass.length;
    // The keys' top bits are flipped, since AVX2 compares only signed integers.
    const uint64_t top_bit = (uint64_t)1 << 63;
    int64_t columns[MAX_COUNTED_LINE][SIMD_LINES];
    uint64_t keys[SIMD_LINES * MAX_COUNTED_LINE];
    load_sort_keys(sort.pass.format, sort.source, first_line * length, lines * length, keys);
    for (size_t lane = 0; lane < SIMD_LINES; lane++)
        for (size_t i = 0; i < length; i++)
            columns[i][lane] = lane < lines ? (int64_t)(keys[lane * length + i] ^ top_bit) : 0;
    for (size_t i = 0; i < length; i++) {
        size_t ranks[SIMD_LINES] = {0};
        for (size_t other = 0; other < i; other++)
#pragma omp simd
            for (size_t lane = 0; lane < SIMD_LINES; lane++)
                ranks[lane] -= columns[other][lane] > columns[i][lane];
        for (size_t other = i + 1; other < length; other++)
#pragma omp simd
            for (size_t lane = 0; lane < SIMD_LINES; lane++)
                ranks[lane] += columns[other][lane] < columns[i][lane];
        for (size_t lane = 0; lane < lines; lane++)
            write_rank(&sort, first_line + lane, i + ranks[lane], i, keys[lane * length + i]);
    }
}

// A line's keys and positions during a sort. If `positions` is NULL, each word holds a key in
// its high half and a position in its low half.
typedef struct {
    uint64_t *words, *positions;
} SortLineBuffer;

// The buffer that step number `step` of a radix sort writes, for a line at `slot` of the batch.
static SortLineBuffer buffer_of_step(const SortPassWithBuffers *sort, size_t slot, size_t step) {
    assert(sort->scratch);
    size_t array_words = radix_array_bytes(&sort->pass) / sizeof(uint64_t);
    uint64_t *words = (uint64_t *)sort->scratch + step % 2 * 2 * array_words;
    words += slot * sort->pass.length;
    return (SortLineBuffer){words, radix_is_wide(&sort->pass) ? words + array_words : NULL};
}

VECTORIZED static void read_part(const SortPassWithBuffers *sort, size_t line, IndexRange part,
                                 SortLineBuffer to) {
    for (size_t start = part.first; start < part.end; start += KEY_BLOCK) {
        size_t end = MIN(start + KEY_BLOCK, part.end);
        load_sort_keys(sort->pass.format, sort->source, line * sort->pass.length + start,
                       end - start, to.words + start);
        for (size_t i = start; i < end; i++) {
            if (to.positions)
                to.positions[i] = i;
            else
                to.words[i] = to.words[i] << 32 | i;
        }
    }
}

static void write_part(SortPassWithBuffers sort, size_t line, IndexRange part,
                       SortLineBuffer from) {
    for (size_t rank = sort.pass.first + part.first; rank < sort.pass.first + part.end; rank++) {
        uint64_t word = from.words[rank];
        write_rank(&sort, line, rank, from.positions ? from.positions[rank] : (uint32_t)word,
                   from.positions ? word : word >> 32);
    }
}

static SortLineBuffer buffer_from(SortLineBuffer buffer, size_t first) {
    return (SortLineBuffer){buffer.words + first,
                            buffer.positions ? buffer.positions + first : NULL};
}

// An insertion sort from one buffer into another.
static void insert_all(SortLineBuffer from, SortLineBuffer to, size_t length) {
    for (size_t i = 0; i < length; i++) {
        uint64_t word = from.words[i];
        size_t slot = i;
        for (; slot > 0 && to.words[slot - 1] > word; slot--) {
            to.words[slot] = to.words[slot - 1];
            if (from.positions)
                to.positions[slot] = to.positions[slot - 1];
        }
        to.words[slot] = word;
        if (from.positions)
            to.positions[slot] = from.positions[i];
    }
}

// Sorts `line` in place, by spreading its keys over buckets of equal width between the least key
// and the greatest. A bucket's keys span at least 5 bits fewer, which bounds the recursion.
// NOLINTNEXTLINE(misc-no-recursion)
VECTORIZED static void bucket_sort(SortLineBuffer line, SortLineBuffer spare, size_t length) {
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < length; i++)
        low = MIN(low, line.words[i]), high = MAX(high, line.words[i]);
    if (!((low ^ high) >> (line.positions ? 0 : 32)))
        return;
    int bits = MIN(65 - __builtin_clzll(length), MAX_BUCKET_BITS);
    int shift = MAX(64 - __builtin_clzll(high - low) - bits, 0);
    size_t buckets = ((high - low) >> shift) + 1;
    uint32_t next[1 << MAX_BUCKET_BITS], total = 0, fullest = 0;
    memset(next, 0, buckets * sizeof *next);
    for (size_t i = 0; i < length; i++)
        next[(line.words[i] - low) >> shift]++;
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        uint32_t count = next[bucket];
        next[bucket] = total;
        total += count;
        fullest = MAX(fullest, count);
    }
    for (size_t i = 0; i < length; i++) {
        size_t slot = next[(line.words[i] - low) >> shift]++;
        spare.words[slot] = line.words[i];
        if (line.positions)
            spare.positions[slot] = line.positions[i];
    }
    for (size_t bucket = 0, first = 0; fullest > MAX_INSERTED_BUCKET && bucket < buckets;
         first = next[bucket++])
        if (next[bucket] - first > MAX_INSERTED_BUCKET)
            bucket_sort(buffer_from(spare, first), buffer_from(line, first), next[bucket] - first);
    insert_all(spare, line, length);
}

static void order_by_buckets(const SortPassWithBuffers *sort, size_t line, SortLineBuffer buffer,
                             SortLineBuffer spare) {
    read_part(sort, line, (IndexRange){0, sort->pass.length}, buffer);
    bucket_sort(buffer, spare, sort->pass.length);
    write_part(*sort, line, (IndexRange){0, sort->pass.count}, buffer);
}

static void order_short_line(const SortPassWithBuffers *sort, size_t line) {
    uint64_t words[2][MAX_SHORT_LINE], positions[2][MAX_SHORT_LINE];
    bool is_wide = radix_is_wide(&sort->pass);
    order_by_buckets(sort, line, (SortLineBuffer){words[0], is_wide ? positions[0] : NULL},
                     (SortLineBuffer){words[1], is_wide ? positions[1] : NULL});
}

void sort_order_short_lines(const SortPassWithBuffers *sort, const GraphOpInvocation *call) {
    IndexRange share = range_of_slice(call, sort->pass.lines);
    bool is_counted = sort->pass.length <= MAX_COUNTED_LINE;
    size_t at_once = is_counted ? SIMD_LINES : 1;
#pragma omp parallel for if ((share.end - share.first) * sort->pass.length > MIN_VALUES_PER_THREAD)
    for (size_t line = share.first; line < share.end; line += at_once) {
        if (is_counted)
            order_by_counting(sort, line, MIN(SIMD_LINES, share.end - line));
        else
            order_short_line(sort, line);
    }
}

// Sorts a line stably by one byte of its keys.
static void sort_by_byte(SortLineBuffer from, SortLineBuffer to, size_t length, size_t byte,
                         size_t parts) {
    size_t shift = 8 * byte + (from.positions ? 0 : 32), next[MAX_LINE_PARTS][RADIX];
    memset(next, 0, parts * sizeof *next);
#pragma omp parallel for if (parts > 1)
    for (size_t part = 0; part < parts; part++) {
        IndexRange range = range_part(length, part, parts);
        for (size_t i = range.first; i < range.end; i++)
            next[part][from.words[i] >> shift & (RADIX - 1)]++;
    }
    for (size_t digit = 0, total = 0; digit < RADIX; digit++) {
        for (size_t part = 0; part < parts; part++) {
            size_t count = next[part][digit];
            next[part][digit] = total;
            total += count;
        }
    }
#pragma omp parallel for if (parts > 1) firstprivate(from, to, shift)
    for (size_t part = 0; part < parts; part++) {
        IndexRange range = range_part(length, part, parts);
        for (size_t i = range.first; i < range.end; i++) {
            uint64_t word = from.words[i];
            size_t slot = next[part][word >> shift & (RADIX - 1)]++;
            to.words[slot] = word;
            if (from.positions)
                to.positions[slot] = from.positions[i];
        }
    }
}

static void run_step(const SortPassWithBuffers *sort, size_t line, size_t step, size_t parts) {
    const SortNodeAttributes *pass = &sort->pass;
    SortLineBuffer to = buffer_of_step(sort, 0, step);
    SortLineBuffer from = buffer_of_step(sort, 0, step + 1);
    if (step > 0 && step + 1 < radix_cpu_steps(pass)) {
        sort_by_byte(from, to, pass->length, step - 1, parts);
        return;
    }
#pragma omp parallel for if (parts > 1)
    for (size_t part = 0; part < parts; part++) {
        if (step == 0)
            read_part(sort, line, range_part(pass->length, part, parts), to);
        else
            write_part(*sort, line, range_part(pass->count, part, parts), from);
    }
}

void sort_order_long_lines(const SortPassWithBuffers *sort, const GraphOpInvocation *call) {
    const SortNodeAttributes *pass = &sort->pass;
    size_t steps = radix_cpu_steps(pass);
    if (pass->length > MAX_UNSLICED_CPU_LINE) {
        IndexRange share = range_of_slice(call, pass->lines * steps);
        for (size_t i = share.first; i < share.end; i++)
            run_step(sort, i / steps, i % steps, parts_per_line(1, pass->length));
        return;
    }
    IndexRange share = range_of_slice(call, pass->lines);
    size_t lines = share.end - share.first, parts = parts_per_line(lines, pass->length);
    if (parts >= MIN_RADIX_THREADS) {
        for (size_t i = share.first * steps; i < share.end * steps; i++)
            run_step(sort, i / steps, i % steps, parts);
        return;
    }
    // Each thread sorts a run of lines, in a slot of the scratch memory that is its own.
    size_t slots = MIN(MIN(lines, pass->batch_lines), (size_t)omp_get_max_threads());
#pragma omp parallel for if (slots > 1)
    for (size_t slot = 0; slot < slots; slot++) {
        IndexRange run = range_part(lines, slot, slots);
        for (size_t i = run.first; i < run.end; i++)
            order_by_buckets(sort, share.first + i, buffer_of_step(sort, slot, 0),
                             buffer_of_step(sort, slot, 1));
    }
}
