// A sort is a chain of up to four graph nodes, each of which is one pass over lines. This file is
// compiled for both the CPU and the GPU.
//
// - A whole sort is one ordering pass.
// - For a few ranks, a selection pass first picks their values (search.h), and only those are
//   ordered.
// - The first k values of a line lie in the k groups of neighbours that have the smallest minima,
//   and likewise the last k. So for ranks near an end, one pass finds each group's extreme, a
//   selection picks k groups, and a second selection reads only those groups. That reads the line
//   once, whatever the order of its values.
#pragma once

#include "kernels/index_range.h"
#include "kernels/sort/keys.h"
#include "kernels/sort/search.h"

enum {
    MAX_SHORT_LINE = 512,   // up to this length, a value's rank is found by comparing it with all
    MIN_GROUP_LENGTH = 256, // the length of a group is a power of two
    // On a GPU several blocks share a line's selection only within these bounds.
    MIN_SHARED_SELECTION_LENGTH = 1 << 15,
    MAX_SHARED_SELECTION_LINES = 512,
    // The CPU cuts the radix sort of a longer line into a slice for each step.
    MAX_UNSLICED_CPU_LINE = 1 << 22,
};

// What one graph node of a sort does.
typedef enum {
    SORT_PASS_GROUP_EXTREMES, // writes the least or the greatest key of each group as `values`
    SORT_PASS_SELECT,         // writes the wanted ranks in order of position, and never negates
    SORT_PASS_ORDER,          // writes the wanted ranks in order of rank
} SortPassKind;

// The attributes of one graph node of a sort.
typedef struct {
    SortPassKind kind;
    SortKeyFormat format;
    size_t lines, length;
    size_t first, count; // the wanted ranks
    int group_shift;     // the base-2 logarithm of a group's length
    bool is_from_end;    // the groups' extremes are maxima, not minima
    size_t kept_groups;  // how many groups of a line a selection reads, or 0 for the whole line
    size_t batch_lines;  // how many lines the scratch memory of a radix sort holds
} SortNodeAttributes;

enum { SORT_SOURCE, SORT_ORIGINS, SORT_INPUTS };
enum { SORT_VALUES, SORT_INDICES, SORT_SCRATCH, SORT_OUTPUTS };

// A pass of a sort, with the addresses of its tensors. Those that are absent are NULL.
typedef struct {
    SortNodeAttributes pass;
    const void *source;
    // The `indices` of the selection before this pass. For a selection they are the numbers of the
    // groups to read, and for an ordering the position that each source value first had.
    const int64_t *origins;
    void *values;
    int64_t *indices;
    void *scratch;
} SortPassWithBuffers;

static inline SortPassWithBuffers sort_operands(const GraphOpInvocation *call) {
    SortPassWithBuffers operands = {*(const SortNodeAttributes *)node_attributes(call->node),
                                    call_input(call, SORT_SOURCE),
                                    (const int64_t *)call_input(call, SORT_ORIGINS),
                                    call_output(call, SORT_VALUES),
                                    (int64_t *)call_output(call, SORT_INDICES),
                                    call_output(call, SORT_SCRATCH)};
    return operands;
}

PORTABLE size_t groups_per_line(const SortNodeAttributes *pass) {
    return ((pass->length - 1) >> pass->group_shift) + 1;
}

// The length of a group, which is short if the group is the last of its line.
PORTABLE size_t group_length(const SortNodeAttributes *pass, size_t group) {
    return MIN((size_t)1 << pass->group_shift, pass->length - (group << pass->group_shift));
}

// How many values of each line the pass reads, at most.
static inline size_t values_read_per_line(const SortNodeAttributes *pass) {
    return pass->kept_groups ? pass->kept_groups << pass->group_shift : pass->length;
}

// The values of one line that a selection reads: the whole line, or its kept groups end to end.
typedef struct {
    const void *values;    // the whole line
    const int64_t *groups; // the kept groups in increasing order, or NULL
    size_t line, length;   // the line's number, and how many candidates it has
    size_t first;          // the first wanted rank among the candidates
} SelectionCandidates;

PORTABLE SelectionCandidates selection_candidates(const SortPassWithBuffers *sort, size_t line) {
    const SortNodeAttributes *pass = &sort->pass;
    SelectionCandidates candidates = {(const char *)sort->source +
                                          line * pass->length * pass->format.bytes,
                                      NULL, line, pass->length, pass->first};
    if (pass->kept_groups) {
        size_t last = pass->kept_groups - 1;
        candidates.groups = sort->origins + line * pass->kept_groups;
        candidates.length =
            (last << pass->group_shift) + group_length(pass, (size_t)candidates.groups[last]);
        candidates.first -= pass->is_from_end ? pass->length - candidates.length : 0;
    }
    return candidates;
}

// The position in its line of candidate number `index`.
PORTABLE size_t candidate_position(const SortNodeAttributes *pass,
                                   const SelectionCandidates *candidates, size_t index) {
    if (!candidates->groups)
        return index;
    size_t group = (size_t)candidates->groups[index >> pass->group_shift];
    return group << pass->group_shift | (index & (((size_t)1 << pass->group_shift) - 1));
}

// Adds candidate number `index` to `tally`, which must cover all the candidates before it, and
// writes the candidate to the selection's outputs if it is wanted.
PORTABLE void select_candidate(const SortPassWithBuffers *sort,
                               const SelectionCandidates *candidates, const RadixSelection *search,
                               size_t index, uint64_t key, RadixSelectKeyCounts *tally) {
    RadixSelectKeyCounts own = search_tally(search, key);
    if (!(own.low | own.between | own.high))
        return;
    size_t slot = search_selected(search, *tally);
    *tally = tally_add(*tally, own);
    if (search_selected(search, *tally) == slot)
        return;
    int bytes = sort->pass.format.bytes;
    size_t position = candidate_position(&sort->pass, candidates, index);
    slot += candidates->line * sort->pass.count;
    if (sort->values)
        store_bits(sort->values, bytes, slot, load_bits(candidates->values, bytes, position));
    if (sort->indices)
        sort->indices[slot] = (int64_t)position;
}

// Writes the value at `position` of a line to an ordering pass's outputs, if its rank is wanted.
PORTABLE void write_rank(const SortPassWithBuffers *sort, size_t line, size_t rank, size_t position,
                         uint64_t key) {
    const SortNodeAttributes *pass = &sort->pass;
    if (rank - pass->first >= pass->count)
        return;
    size_t from = line * pass->length + position, to = line * pass->count + rank - pass->first;
    if (sort->indices)
        sort->indices[to] = sort->origins ? sort->origins[from] : (int64_t)position;
    if (!sort->values)
        return;
    uint64_t bits;
    if (!sort_key_to_bits(&pass->format, key, &bits))
        bits = load_bits(sort->source, pass->format.bytes, from) ^ pass->format.negation;
    store_bits(sort->values, pass->format.bytes, to, bits);
}

// Whether a radix sort holds each key and each position in 64 bits, rather than 32.
static inline bool radix_is_wide(const SortNodeAttributes *pass) {
    return pass->format.bytes == 8 || pass->length > UINT32_MAX;
}

// The size of each of the four arrays at the start of a radix sort's scratch memory, which have a
// key or a position for each value of a batch of lines.
static inline size_t radix_array_bytes(const SortNodeAttributes *pass) {
    return round_up(size_multiply(pass->batch_lines * pass->length, radix_is_wide(pass) ? 8 : 4),
                    256);
}

// The steps of the CPU's radix sort of a line: reading, one for each byte of a key, and writing.
static inline size_t radix_cpu_steps(const SortNodeAttributes *pass) {
    return (size_t)pass->format.bytes + 2;
}
