// The ordering pass on the CPU: ranks by counting for short lines, and a radix sort for long lines.
#include <assert.h>

#include "kernels/sort/cpu/passes.h"

enum { SIMD_LINES = 8, RADIX = 256 };

// Orders up to SIMD_LINES short lines at once, with a line in each lane of a vector.
VECTORIZED static void order_by_counting(const SortOperands *operands, size_t first_line,
                                         size_t lines) {
    const SortOperands sort = *operands;
    size_t length = sort.pass.length;
    // The keys' top bits are flipped, since AVX2 compares only signed integers.
    const uint64_t top_bit = (uint64_t)1 << 63;
    int64_t columns[MAX_SHORT_LINE][SIMD_LINES];
    uint64_t keys[SIMD_LINES * MAX_SHORT_LINE];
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

void sort_order_short_lines(const SortOperands *sort, const GraphOpInvocation *call) {
    IndexRange share = range_of_slice(call, sort->pass.lines);
#pragma omp parallel for if ((share.end - share.first) * sort->pass.length > MIN_VALUES_PER_THREAD)
    for (size_t line = share.first; line < share.end; line += SIMD_LINES)
        order_by_counting(sort, line, MIN(SIMD_LINES, share.end - line));
}

// A line's keys and positions during a radix sort. If `positions` is NULL, each word holds a key in
// its high half and a position in its low half.
typedef struct {
    uint64_t *words, *positions;
} RadixSortBuffer;

// The buffer that step number `step` of a radix sort writes, for a line at `slot` of the batch.
static RadixSortBuffer buffer_of_step(const SortOperands *sort, size_t slot, size_t step) {
    assert(sort->scratch);
    size_t array_words = radix_array_bytes(&sort->pass) / sizeof(uint64_t);
    uint64_t *words = (uint64_t *)sort->scratch + step % 2 * 2 * array_words;
    words += slot * sort->pass.length;
    return (RadixSortBuffer){words, radix_is_wide(&sort->pass) ? words + array_words : NULL};
}

VECTORIZED static void read_part(const SortOperands *sort, size_t line, IndexRange part,
                                 RadixSortBuffer to) {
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

static void write_part(SortOperands sort, size_t line, IndexRange part, RadixSortBuffer from) {
    for (size_t rank = sort.pass.first + part.first; rank < sort.pass.first + part.end; rank++) {
        uint64_t word = from.words[rank];
        write_rank(&sort, line, rank, from.positions ? from.positions[rank] : (uint32_t)word,
                   from.positions ? word : word >> 32);
    }
}

// Sorts a line stably by one byte of its keys.
static void sort_by_byte(RadixSortBuffer from, RadixSortBuffer to, size_t length, size_t byte,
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

static void run_step(const SortOperands *sort, size_t line, size_t slot, size_t step,
                     size_t parts) {
    const SortPass *pass = &sort->pass;
    RadixSortBuffer to = buffer_of_step(sort, slot, step);
    RadixSortBuffer from = buffer_of_step(sort, slot, step + 1);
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

void sort_order_long_lines(const SortOperands *sort, const GraphOpInvocation *call) {
    const SortPass *pass = &sort->pass;
    size_t steps = radix_cpu_steps(pass);
    if (pass->length > MAX_UNSLICED_CPU_LINE) {
        IndexRange share = range_of_slice(call, pass->lines * steps);
        for (size_t i = share.first; i < share.end; i++)
            run_step(sort, i / steps, 0, i % steps, parts_per_line(1, pass->length));
        return;
    }
    IndexRange share = range_of_slice(call, pass->lines);
    size_t lines = share.end - share.first, parts = parts_per_line(lines, pass->length);
    if (parts > 1) {
        for (size_t i = share.first * steps; i < share.end * steps; i++)
            run_step(sort, i / steps, 0, i % steps, parts);
        return;
    }
    // Each thread sorts a run of lines, in a slot of the scratch memory that is its own.
    size_t slots = MIN(MIN(lines, pass->batch_lines), (size_t)omp_get_max_threads());
#pragma omp parallel for if (slots > 1)
    for (size_t slot = 0; slot < slots; slot++) {
        IndexRange run = range_part(lines, slot, slots);
        for (size_t i = run.first * steps; i < run.end * steps; i++)
            run_step(sort, share.first + i / steps, slot, i % steps, 1);
    }
}
