// The groups' extremes and the radix selection on the CPU.
#include "kernels/sort/cpu/passes.h"

// A shorter line is searched by bytes, since clearing and reading larger histograms would take
// longer than reading the line.
enum { MIN_LENGTH_FOR_WIDE_DIGITS = 1 << 14 };

VECTORIZED static uint64_t group_extreme(const SortPassWithBuffers *sort, size_t line,
                                         size_t group) {
    const SortNodeAttributes *pass = &sort->pass;
    size_t first = line * pass->length + (group << pass->group_shift);
    size_t length = group_length(pass, group);
    uint64_t keys[KEY_BLOCK], flip = pass->is_from_end ? UINT64_MAX : 0, least = UINT64_MAX;
    for (size_t start = 0; start < length; start += KEY_BLOCK) {
        size_t count = MIN(KEY_BLOCK, length - start);
        load_sort_keys(pass->format, sort->source, first + start, count, keys);
        for (size_t i = 0; i < count; i++)
            least = MIN(least, keys[i] ^ flip);
    }
    return least ^ flip;
}

void sort_find_group_extremes(const SortPassWithBuffers *sort, const GraphOpInvocation *call) {
    const SortNodeAttributes *pass = &sort->pass;
    size_t groups = groups_per_line(pass);
    IndexRange share = range_of_slice(call, pass->lines * groups);
#pragma omp parallel for if ((share.end - share.first) << pass->group_shift > MIN_VALUES_PER_THREAD)
    for (size_t i = share.first; i < share.end; i++)
        store_bits(sort->values, pass->format.bytes, i,
                   group_extreme(sort, i / groups, i % groups));
}

// The radix selection of one line, which is cut into parts for threads.
typedef struct {
    const SortPassWithBuffers *sort;
    SelectionCandidates candidates;
    RadixSelection search;
    size_t parts;
} CpuLineRadixSelectState;

// The blocks of KEY_BLOCK candidates that make up a part of the line.
static IndexRange blocks_of_part(const CpuLineRadixSelectState *line, size_t part) {
    return range_part(divide_up(line->candidates.length, KEY_BLOCK), part, line->parts);
}

// Makes the keys of a block of candidates, and returns their number.
VECTORIZED static size_t load_block(const CpuLineRadixSelectState *line, size_t block,
                                    uint64_t *keys) {
    const SortNodeAttributes *pass = &line->sort->pass;
    size_t count = MIN(KEY_BLOCK, line->candidates.length - block * KEY_BLOCK);
    load_sort_keys(pass->format, line->candidates.values,
                   candidate_position(pass, &line->candidates, block * KEY_BLOCK), count, keys);
    return count;
}

VECTORIZED static RadixSelectKeyCounts tally_keys(RadixSelection search, const uint64_t *keys,
                                                  size_t count) {
    RadixSelectKeyCounts tally = {0};
    for (size_t i = 0; i < count; i++)
        tally = tally_add(tally, search_tally(&search, keys[i]));
    return tally;
}

static void count_digits(const CpuLineRadixSelectState *line, size_t part, uint64_t *histograms) {
    const RadixSelection search = line->search;
    IndexRange blocks = blocks_of_part(line, part);
    for (size_t block = blocks.first; block < blocks.end; block++) {
        uint64_t keys[KEY_BLOCK];
        size_t count = load_block(line, block, keys), matches = 0;
        // Moving the matching keys to the front first avoids a branch that cannot be predicted.
        for (size_t i = 0; i < count; i++) {
            uint64_t prefix = keys[i] & search.known_mask;
            keys[matches] = keys[i];
            matches += (prefix == search.prefix[0]) | (prefix == search.prefix[1]);
        }
        for (size_t i = 0; i < matches; i++)
            histograms[search_bin(&search, keys[i])]++;
    }
}

static void find_next_digits(CpuLineRadixSelectState *line) {
    RadixSelection *search = &line->search;
    uint64_t histograms[2 * SEARCH_BINS];
    size_t bin_count = (size_t)2 << search->digit_bits;
    memset(histograms, 0, bin_count * sizeof *histograms);
    if (line->parts == 1) {
        count_digits(line, 0, histograms);
    } else {
#pragma omp parallel for reduction(+ : histograms[:bin_count])
        for (size_t part = 0; part < line->parts; part++)
            count_digits(line, part, histograms);
    }
    BoundaryBin bins[2];
    for (int boundary = 0; boundary < 2; boundary++) {
        const uint64_t *histogram = histograms + search_first_bin(search, boundary);
        size_t digit = 0, before = 0;
        while (before + histogram[digit] <= search->rank[boundary])
            before += histogram[digit++];
        bins[boundary] = (BoundaryBin){digit, before, histogram[digit]};
    }
    search_advance(search, bins);
}

// Returns `tally` with the keys of a part added. If `writes`, then `tally` must cover the parts
// before, and the part's wanted candidates are written.
static RadixSelectKeyCounts tally_part(const CpuLineRadixSelectState *line, size_t part,
                                       RadixSelectKeyCounts tally, bool writes) {
    const RadixSelection *search = &line->search;
    IndexRange blocks = blocks_of_part(line, part);
    for (size_t block = blocks.first; block < blocks.end; block++) {
        uint64_t keys[KEY_BLOCK];
        size_t count = load_block(line, block, keys);
        RadixSelectKeyCounts after = tally_add(tally, tally_keys(*search, keys, count));
        if (writes && search_selected(search, after) > search_selected(search, tally))
            for (size_t i = 0; i < count; i++)
                select_candidate(line->sort, &line->candidates, search, block * KEY_BLOCK + i,
                                 keys[i], &tally);
        tally = after;
    }
    return tally;
}

static void select_from_line(const SortPassWithBuffers *sort, size_t number, size_t parts) {
    CpuLineRadixSelectState line = {sort, selection_candidates(sort, number), .parts = parts};
    int digit_bits = line.candidates.length < MIN_LENGTH_FOR_WIDE_DIGITS ? 8 : SEARCH_DIGIT_BITS;
    line.search =
        search_start(sort->pass.format.bytes, digit_bits, line.candidates.first, sort->pass.count);
    while (!line.search.is_done)
        find_next_digits(&line);
    if (parts == 1) {
        tally_part(&line, 0, (RadixSelectKeyCounts){0}, true);
        return;
    }
    RadixSelectKeyCounts before[MAX_LINE_PARTS + 1] = {0};
#pragma omp parallel for
    for (size_t part = 0; part < parts; part++)
        before[part + 1] = tally_part(&line, part, (RadixSelectKeyCounts){0}, false);
    for (size_t part = 0; part < parts; part++)
        before[part + 1] = tally_add(before[part], before[part + 1]);
#pragma omp parallel for
    for (size_t part = 0; part < parts; part++)
        if (search_selected(&line.search, before[part + 1]) >
            search_selected(&line.search, before[part]))
            tally_part(&line, part, before[part], true);
}

void sort_select(const SortPassWithBuffers *sort, const GraphOpInvocation *call) {
    IndexRange share = range_of_slice(call, sort->pass.lines);
    size_t lines = share.end - share.first, length = values_read_per_line(&sort->pass);
    size_t parts = parts_per_line(lines, length);
    if (parts > 1) {
        for (size_t line = share.first; line < share.end; line++)
            select_from_line(sort, line, parts);
        return;
    }
#pragma omp parallel for if (lines > 1 && lines * length > MIN_VALUES_PER_THREAD)
    for (size_t line = share.first; line < share.end; line++)
        select_from_line(sort, line, 1);
}
