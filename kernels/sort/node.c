#include "kernels/sort/node.h"

#include <assert.h>

#include "kernels/sort/pass.h"

enum {
    MIN_LINE_PER_SELECTED = 8, // a selection pays if it drops all but one value in this many
    MIN_GROUPS_PER_KEPT = 4,   // and groups pay if all but one in this many are dropped
    MAX_GROUP_LENGTH = 1 << 16,
    MAX_BATCH_VALUES = 1 << 25, // a radix sort takes this many values at once, or else one line
};

// How many values each kind of pass reads in a slice.
static const double values_per_slice[][BACKEND_COUNT] = {
    [SORT_PASS_GROUP_EXTREMES] = {[BACKEND_CUDA] = 0x1p31, [BACKEND_CPU] = 0x1p26},
    [SORT_PASS_SELECT] = {[BACKEND_CUDA] = 0x1p29, [BACKEND_CPU] = 0x1p23},
    [SORT_PASS_ORDER] = {[BACKEND_CUDA] = 0x1p26, [BACKEND_CPU] = 0x1p22},
};

static SortKeyFormat key_format(Dtype dtype, bool is_negated) {
    static const uint64_t infinities[DTYPE_COUNT] = {[DTYPE_FLOAT16] = 0x7C00,
                                                     [DTYPE_BFLOAT16] = 0x7F80,
                                                     [DTYPE_FLOAT32] = 0x7F800000,
                                                     [DTYPE_FLOAT64] = 0x7FF0000000000000};
    int bytes = (int)dtype_size(dtype);
    bool is_signed = infinities[dtype] || dtype_kind(dtype) == 'i';
    uint64_t sign = (uint64_t)is_signed << (8 * bytes - 1);
    return (SortKeyFormat){bytes, sign, infinities[dtype], is_negated ? sign : 0};
}

static Dtype key_dtype(const SortKeyFormat *format) {
    return (Dtype[]){
        [1] = DTYPE_UINT8, [2] = DTYPE_UINT16, [4] = DTYPE_UINT32, [8] = DTYPE_UINT64}[format
                                                                                           ->bytes];
}

static double pass_cost(const SortNodeAttributes *pass, ComputeBackend backend) {
    double lines = (double)pass->lines;
    double cost =
        lines * (double)values_read_per_line(pass) / values_per_slice[pass->kind][backend];
    if (pass->kind == SORT_PASS_GROUP_EXTREMES)
        return cost;
    if (pass->kind == SORT_PASS_ORDER && pass->length <= MAX_SHORT_LINE)
        return cost * (double)(pass->length + 16) / 256;
    if (pass->kind == SORT_PASS_ORDER && backend == BACKEND_CPU &&
        pass->length > MAX_UNSLICED_CPU_LINE)
        return lines * (double)radix_cpu_steps(pass);
    return fmin(cost, lines);
}

static size_t scratch_bytes(const SortNodeAttributes *pass) {
    if (pass->kind == SORT_PASS_SELECT && values_read_per_line(pass) >= MIN_SHARED_SELECTION_LENGTH)
        return MIN(pass->lines, MAX_SHARED_SELECTION_LINES) * sizeof(MultiBlockRadixSelection);
    if (pass->kind != SORT_PASS_ORDER || pass->length <= MAX_SHORT_LINE)
        return 0;
    // CUB's own storage follows the four arrays. Only a GPU can tell its size, which is 1 KiB for
    // each tile of some thousands of values, and a little more.
    size_t for_cub = size_add(pass->length, 256 * KIB);
    return size_add(size_multiply(radix_array_bytes(pass), 4), for_cub);
}

static void add_pass(GraphBuilder *builder, SortNodeAttributes pass, Tensor source, Tensor origins,
                     Tensor values, Tensor indices) {
    Tensor inputs[SORT_INPUTS] = {source, origins}, outputs[SORT_OUTPUTS] = {values, indices};
    size_t bytes = scratch_bytes(&pass);
    if (bytes)
        outputs[SORT_SCRATCH] = builder_add_temporary(builder, DTYPE_UINT8, (Shape){1, {bytes}});
    GraphNodeSpec spec = {OP_ID_sort,   inputs, outputs,    SORT_INPUTS,
                          SORT_OUTPUTS, &pass,  sizeof pass};
    for (ComputeBackend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        spec.cost[backend] = pass_cost(&pass, backend);
    builder_add_node(builder, &spec);
}

// If the wanted ranks are near an end of the line, adds the passes that find the groups which hold
// them, sets up `selection` to read only those groups, and returns the groups' numbers.
static Tensor add_group_passes(GraphBuilder *builder, SortNodeAttributes *selection,
                               Tensor source) {
    size_t from_start = selection->first + selection->count;
    size_t from_end = selection->length - selection->first, kept = MIN(from_start, from_end);
    // This length of a group gives the two selections about equal work.
    size_t balanced =
        floor_power_of_two((size_t)(2 * sqrt((double)selection->length / (double)kept)));
    size_t length = MIN(MAX(balanced, MIN_GROUP_LENGTH), MAX_GROUP_LENGTH);
    if (selection->length / length / MIN_GROUPS_PER_KEPT < kept)
        return (Tensor){0};
    selection->group_shift = __builtin_ctzll(length);
    selection->is_from_end = from_end < from_start;

    SortNodeAttributes finding = *selection;
    finding.kind = SORT_PASS_GROUP_EXTREMES;
    size_t lines = selection->lines, groups = groups_per_line(selection);
    Tensor extremes =
        builder_add_temporary(builder, key_dtype(&finding.format), (Shape){2, {lines, groups}});
    add_pass(builder, finding, source, (Tensor){0}, extremes, (Tensor){0});

    SortNodeAttributes keeping = {
        SORT_PASS_SELECT, key_format(extremes.dtype, false),          lines,
        groups,           selection->is_from_end ? groups - kept : 0, kept};
    Tensor numbers = builder_add_temporary(builder, DTYPE_INT64, (Shape){2, {lines, kept}});
    add_pass(builder, keeping, extremes, (Tensor){0}, (Tensor){0}, numbers);
    selection->kept_groups = kept;
    return numbers;
}

void sort_add_node(GraphBuilder *builder, const SortNodeSpec *spec) {
    Tensor source = spec->source, origins = {0};
    assert(source.shape.rank > 0 && tensor_is_dense(&source));
    assert(!spec->is_negated || dtype_kind(source.dtype) == 'f');
    size_t length = source.shape.axes[source.shape.rank - 1], count = spec->count;
    assert(count <= length && spec->first <= length - count);
    size_t lines = count ? shape_count(&source.shape) / length : 0;
    SortNodeAttributes pass = {SORT_PASS_ORDER, key_format(source.dtype, spec->is_negated),
                               lines,           lines ? length : 0,
                               spec->first,     count};
    if (pass.length > MAX_SHORT_LINE && count <= length / MIN_LINE_PER_SELECTED) {
        SortNodeAttributes selection = pass;
        selection.kind = SORT_PASS_SELECT;
        Tensor groups = add_group_passes(builder, &selection, source);
        Shape shape = {2, {lines, count}};
        source = builder_add_temporary(builder, source.dtype, shape);
        if (spec->indices.buffer != NO_BUFFER)
            origins = builder_add_temporary(builder, DTYPE_INT64, shape);
        add_pass(builder, selection, spec->source, groups, source, origins);
        pass.length = count;
        pass.first = 0;
    }
    pass.batch_lines = MIN(lines, MAX(MAX_BATCH_VALUES / MAX(pass.length, 1), 1));
    add_pass(builder, pass, source, origins, spec->values, spec->indices);
}
