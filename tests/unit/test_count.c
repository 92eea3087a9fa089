// Tests the count op on both back ends, against a loop over the items.
#include <float.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "kernels/count/node.h"
#include "tests/unit/operands.h"
#include "tests/unit/suites.h"

// The items and bins of a trial.
typedef struct {
    Dtype dtype;
    size_t items, bins;
    int percent_in_one_bin;
} CountCase;

static const CountCase cases[] = {
    {DTYPE_INT64, 0, 5},           {DTYPE_INT64, 100, 0},         {DTYPE_INT32, 1, 1},
    {DTYPE_BOOL, 5000, 2},         {DTYPE_INT8, 3000, 300},       {DTYPE_UINT8, 100003, 200},
    {DTYPE_INT16, 70000, 2048},    {DTYPE_UINT16, 70000, 4097},   {DTYPE_UINT32, 200001, 100000},
    {DTYPE_INT32, 150000, 30, 99}, {DTYPE_UINT64, 9000, 1000000}, {DTYPE_INT64, 150000, 70000, 90},
};

// What the reference finds of one bin.
typedef struct {
    int64_t count, last_position_plus_one;
    long double sum, sum_of_magnitudes;
} ReferenceBin;

// A bin's weights have a magnitude of their own, from subnormal to nearly the greatest. Some bins
// get weights that are not finite.
static double draw_weight(size_t bin) {
    if (bin % 7 == 6 && lrand48() % 4 == 0)
        return (double[]){INFINITY, -INFINITY, NAN}[lrand48() % (1 + bin / 7 % 3)];
    return ldexp(drand48() - 0.4, (int)(bin * 677 % 2060) - 1060 - (int)(lrand48() % 20));
}

// Some items name bins on either side of the target.
static void draw_items(CountCase sizes, char *bins, double *weights, ReferenceBin *reference) {
    size_t bytes = dtype_size(sizes.dtype);
    for (size_t i = 0; i < sizes.items; i++) {
        uint64_t bits = lrand48() % 100 < sizes.percent_in_one_bin
                            ? sizes.bins / 2
                            : random_bits() % (sizes.bins + 6) - 3;
        bits &= sizes.dtype == DTYPE_BOOL ? 1 : UINT64_MAX;
        memcpy(bins + i * bytes, &bits, bytes);
        double bin = dtype_load(sizes.dtype, bins + i * bytes);
        bool is_inside = bin >= 0 && bin < (double)sizes.bins;
        weights[i] = is_inside ? draw_weight((size_t)bin) : NAN;
        if (!is_inside)
            continue;
        ReferenceBin *total = &reference[(size_t)bin];
        *total = (ReferenceBin){total->count + 1, (int64_t)i + 1, total->sum + weights[i],
                                total->sum_of_magnitudes + fabs(weights[i])};
    }
}

static bool is_right_sum(double sum, const ReferenceBin *bin) {
    if (!isfinite(bin->sum))
        return isnan(bin->sum) ? isnan(sum) : sum == bin->sum;
    return fabsl(sum - bin->sum) <= DBL_EPSILON * bin->sum_of_magnitudes;
}

static void run_trial(CountCase sizes, ComputeBackend backend, bool is_cut) {
    Rig rig;
    rig_open(&rig, NULL, backend);
    Shape items = {1, {sizes.items}}, shape = {1, {sizes.bins}};
    TestOperand bins = operand_input(&rig, sizes.dtype, items);
    TestOperand weights = operand_input(&rig, DTYPE_FLOAT64, items);
    AUTO_FREE ReferenceBin *reference = calloc(sizes.bins + 1, sizeof *reference);
    draw_items(sizes, bins.data, weights.data, reference);
    GraphBuilder *graph = &rig.plan.graph;
    count_add_node(graph, BIN_COUNT, bins.tensor, (Tensor){0},
                   operand_output(&rig, "counts", DTYPE_INT64, shape));
    count_add_node(graph, BIN_LAST_POSITION, bins.tensor, (Tensor){0},
                   operand_output(&rig, "positions", DTYPE_INT64, shape));
    count_add_node(graph, BIN_SUM_OF_WEIGHTS, bins.tensor, weights.tensor,
                   operand_output(&rig, "sums", DTYPE_FLOAT64, shape));
    rig.adjust = is_cut ? cut_nodes_in_three : NULL;
    rig_run(&rig);
    const int64_t *counts = operand_result(&rig, 0), *positions = operand_result(&rig, 1);
    const double *sums = operand_result(&rig, 2);
    for (size_t bin = 0; bin < sizes.bins; bin++) {
        const ReferenceBin *expected = &reference[bin];
        if (counts[bin] != expected->count ||
            positions[bin] != expected->last_position_plus_one - 1 ||
            !is_right_sum(sums[bin], expected))
            ck_abort_msg("bin %zu has %ld, %ld and %a, not %ld, %ld and %a", bin, counts[bin],
                         positions[bin], sums[bin], expected->count,
                         expected->last_position_plus_one - 1, (double)expected->sum);
    }
    rig_close(&rig);
}

static void run_case(int index, ComputeBackend backend) {
    srand48(index);
    run_trial(cases[index], backend, false);
    run_trial(cases[index], backend, true);
}

START_TEST(bins_match_a_loop) {
    run_case(_i, BACKEND_CPU);
}

START_TEST(bins_match_a_loop_on_gpu) {
    run_case(_i, BACKEND_CUDA);
}

void add_count_tests(TCase *tests) {
    tcase_add_loop_test(tests, bins_match_a_loop, 0, LENGTH(cases));
}

void add_count_on_gpu_tests(TCase *tests) {
    if (rig_has(BACKEND_CUDA))
        tcase_add_loop_test(tests, bins_match_a_loop_on_gpu, 0, LENGTH(cases));
}
