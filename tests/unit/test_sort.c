// Tests the sort op on both back ends, against qsort on the values as long doubles.
#include <omp.h>

#include "base/cleanup.h"
#include "kernels/sort/node.h"
#include "kernels/sort/pass.h"
#include "tests/unit/operands.h"
#include "tests/unit/suites.h"

// The lines to sort, and the ranks to write.
typedef struct {
    size_t lines, length, first, count;
} SortCase;

enum { LONG_LINE = MAX_UNSLICED_CPU_LINE + 3 };

static const SortCase cases[] = {
    // nothing to write
    {0, 700, 0, 700},
    {3, 0, 0, 0},
    {2, 700, 5, 0},
    // short lines
    {1, 1, 0, 1},
    {7001, 3, 1, 1},
    {333, 30, 14, 2},
    {50, 33, 0, 33},
    {9, 257, 0, 257},
    {5, 512, 500, 12},
    // long lines, with sorts of many lines together and of each line alone
    {37, 513, 0, 513},
    {3, 5000, 1000, 3000},
    {1, 70001, 0, 70001},
    {2, 33333, 1, 33332},
    // selections by one block, and by several
    {41, 513, 256, 1},
    {9, 1000, 0, 10},
    {3, 9000, 4499, 2},
    {2, 9000, 3000, 1100},
    {1, 100003, 50001, 1},
    {3, 40000, 19999, 2},
    {1, 90000, 100, 9000},
    // selections from groups, with a short last group and with many groups kept
    {9, 1025, 0, 1},
    {9, 1025, 1024, 1},
    {3, 20481, 0, 10},
    {3, 20481, 20471, 10},
    {2, 30000, 7, 3},
    {2, 30000, 29980, 5},
    {1, 140003, 0, 130},
    {1, 140003, 139873, 130},
    // a line that the CPU sorts in several slices
    {1, LONG_LINE, 0, LONG_LINE},
};

// How the values of a trial are made.
typedef enum { ANY_BITS, FEW_VALUES, RISING, FALLING, CONSTANT_VALUE, PATTERN_COUNT } ValuePattern;

// Any bits include NaNs with payloads. The few values include both zeros and NaN of both signs.
static void fill(void *data, Dtype dtype, size_t count, ValuePattern pattern) {
    const double few[] = {0.0, -0.0, NAN, -NAN, INFINITY, -INFINITY, 1, -1};
    size_t bytes = dtype_size(dtype);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = pattern == RISING           ? i
                        : pattern == FALLING        ? count - i
                        : pattern == CONSTANT_VALUE ? 0
                        : pattern == FEW_VALUES     ? random_bits() % 3 - 1
                                                    : random_bits();
        if (pattern == FEW_VALUES && dtype_kind(dtype) == 'f')
            dtype_store(dtype, few[random_bits() % LENGTH(few)], &bits);
        bits &= dtype == DTYPE_BOOL ? 1 : UINT64_MAX;
        memcpy((char *)data + i * bytes, &bits, bytes);
    }
}

// A value of a line, as the reference sorts it.
typedef struct {
    long double value;
    size_t position;
} ReferenceItem;

static int compare_items(const void *left, const void *right) {
    const ReferenceItem *a = left, *b = right;
    bool a_is_nan = isnan(a->value), b_is_nan = isnan(b->value);
    int order =
        a_is_nan || b_is_nan ? a_is_nan - b_is_nan : (a->value > b->value) - (a->value < b->value);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static long double exact_value(Dtype dtype, const void *value) {
    return dtype == DTYPE_INT64    ? (long double)*(const int64_t *)value
           : dtype == DTYPE_UINT64 ? (long double)*(const uint64_t *)value
                                   : dtype_load(dtype, value);
}

static void check_line(const Rig *rig, const SortNodeSpec *spec, const char *source, size_t line) {
    Dtype dtype = spec->source.dtype;
    size_t length = spec->source.shape.axes[1], bytes = dtype_size(dtype);
    source += line * length * bytes;
    AUTO_FREE ReferenceItem *items = calloc(length, sizeof *items);
    for (size_t i = 0; i < length; i++)
        items[i] = (ReferenceItem){
            (spec->is_negated ? -1 : 1) * exact_value(dtype, source + i * bytes), i};
    qsort(items, length, sizeof *items, compare_items);
    const char *values = spec->values.buffer ? operand_result(rig, 0) : NULL;
    const int64_t *indices = spec->indices.buffer ? operand_result(rig, values != NULL) : NULL;
    for (size_t i = 0; i < spec->count; i++) {
        size_t position = items[spec->first + i].position, at = line * spec->count + i;
        uint64_t expected = 0;
        memcpy(&expected, source + position * bytes, bytes);
        expected ^= (uint64_t)spec->is_negated << (8 * bytes - 1);
        if ((indices && indices[at] != (int64_t)position) ||
            (values && memcmp(values + at * bytes, &expected, bytes) != 0))
            ck_abort_msg("%s, negated %d, line %zu: rank %zu should be the value at %zu",
                         dtype_names[dtype], spec->is_negated, line, spec->first + i, position);
    }
}

static void run_trial(SortCase sizes, ComputeBackend backend, Dtype dtype, ValuePattern pattern) {
    Rig rig;
    rig_open(&rig, NULL, backend);
    TestOperand source = operand_input(&rig, dtype, (Shape){2, {sizes.lines, sizes.length}});
    fill(source.data, dtype, sizes.lines * sizes.length, pattern);
    SortNodeSpec spec = {source.tensor, dtype_kind(dtype) == 'f' && lrand48() % 2, sizes.first,
                         sizes.count};
    Shape shape = {2, {sizes.lines, sizes.count}};
    long outputs = 1 + lrand48() % 3;
    if (outputs & 1)
        spec.values = operand_output(&rig, "values", dtype, shape);
    if (outputs & 2)
        spec.indices = operand_output(&rig, "indices", DTYPE_INT64, shape);
    sort_add_node(&rig.plan.graph, &spec);
    rig.adjust = lrand48() % 3 ? NULL : cut_nodes_in_three;
    rig_run(&rig);
    for (size_t line = 0; sizes.count && line < sizes.lines; line++)
        check_line(&rig, &spec, source.data, line);
    rig_close(&rig);
}

// Every type gets any bits or few values, and float32 gets every pattern.
static void run_case(int index, ComputeBackend backend) {
    srand48(index);
    if (cases[index].length == LONG_LINE) {
        run_trial(cases[index], backend, DTYPE_INT16, ANY_BITS);
        return;
    }
    for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++)
        run_trial(cases[index], backend, dtype, (dtype + index) % 2 ? FEW_VALUES : ANY_BITS);
    for (ValuePattern pattern = 0; pattern < PATTERN_COUNT; pattern++)
        run_trial(cases[index], backend, DTYPE_FLOAT32, pattern);
}

START_TEST(ranks_match_a_stable_sort) {
    run_case(_i, BACKEND_CPU);
}

// The number of threads decides between a bucket sort and a radix sort.
START_TEST(a_long_line_is_sorted_alike_by_few_threads_and_by_many) {
    omp_set_num_threads(_i ? 4 : 1);
    for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++)
        run_trial((SortCase){1, 70001, 0, 70001}, BACKEND_CPU, dtype, ANY_BITS);
}

START_TEST(ranks_match_a_stable_sort_on_gpu) {
    run_case(_i, BACKEND_CUDA);
}

START_TEST(a_few_ranks_need_little_memory) {
    const size_t length = (size_t)1 << 33, firsts[] = {0, length / 2, length - 10};
    GraphBuilder builder = {0};
    Tensor values = builder_add_temporary(&builder, DTYPE_FLOAT32, (Shape){1, {10}});
    Tensor source = tensor_dense(NO_BUFFER, DTYPE_FLOAT32, (Shape){1, {length}});
    sort_add_node(&builder, &(SortNodeSpec){source, false, firsts[_i], 10, values});
    ck_assert(builder_place(&builder, &(Error){0}));
    ck_assert_uint_lt(builder.scratch_bytes, 4 * MIB);
    builder_release(&builder);
}

void add_sort_tests(TCase *tests) {
    tcase_add_loop_test(tests, ranks_match_a_stable_sort, 0, LENGTH(cases));
    tcase_add_loop_test(tests, a_long_line_is_sorted_alike_by_few_threads_and_by_many, 0, 2);
    tcase_add_loop_test(tests, a_few_ranks_need_little_memory, 0, 3);
}

void add_sort_on_gpu_tests(TCase *tests) {
    if (rig_has(BACKEND_CUDA))
        tcase_add_loop_test(tests, ranks_match_a_stable_sort_on_gpu, 0, LENGTH(cases));
}
