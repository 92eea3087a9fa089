// Tests the scan op on both back ends, against a running sum.
#include "base/size.h"
#include "kernels/scan/node.h"
#include "tests/unit/operands.h"
#include "tests/unit/suites.h"

// The axes of each source, which is scanned along the middle axis.
static const size_t cases[][3] = {
    {0, 5000, 1}, {2, 0, 3},     {2, 5000, 0},   {1, 1, 1},      {9001, 3, 1},
    {5, 15, 2},   {70, 16, 1},   {3, 2049, 1},   {2, 7000, 3},   {1, 300007, 1},
    {3, 129, 8},  {1, 17000, 9}, {2, 300, 1100}, {1, 3, 140000}, {4100, 130, 1},
};

static const Dtype dtypes[] = {DTYPE_INT64, DTYPE_UINT64, DTYPE_FLOAT32, DTYPE_FLOAT64};

// Integers have any bits, so their sums wrap. Floats are whole numbers whose sums are exact in
// float64, but not in float32. A line may start with -0.0, and a few values are not finite.
static void fill(void *data, Dtype dtype, size_t count) {
    for (size_t i = 0; i < count; i++) {
        double value = i < 2 ? -0.0 : (double)(lrand48() % 1000000);
        if (i > count / 2 && random_bits() % count < 4)
            value = lrand48() % 2 ? INFINITY : -INFINITY;
        if (dtype_is_long_integer(dtype))
            ((uint64_t *)data)[i] = random_bits();
        else
            dtype_store(dtype, value, (char *)data + i * dtype_size(dtype));
    }
}

static void check_line(Dtype dtype, const char *source, const char *result, size_t length,
                       size_t step) {
    uint64_t integer_sum = 0;
    double sum = -0.0;
    for (size_t at = 0; at < length * step; at += step) {
        bool is_right;
        if (dtype_is_long_integer(dtype)) {
            integer_sum += *(const uint64_t *)(source + at);
            is_right = *(const uint64_t *)(result + at) == integer_sum;
        } else {
            sum += dtype_load(dtype, source + at);
            double got = dtype_load(dtype, result + at);
            double expected = dtype == DTYPE_FLOAT32 ? (float)sum : sum;
            is_right = isnan(sum) ? isnan(got) : got == expected && !signbit(got) == !signbit(sum);
        }
        if (!is_right)
            ck_abort_msg("%s: sum number %zu of a line is wrong", dtype_names[dtype], at / step);
    }
}

static void run_trial(const size_t axes[3], ComputeBackend backend, Dtype dtype, bool is_cut) {
    Rig rig;
    rig_open(&rig, NULL, backend);
    Shape shape = {3, {axes[0], axes[1], axes[2]}};
    TestOperand source = operand_input(&rig, dtype, shape);
    fill(source.data, dtype, shape_count(&shape));
    scan_add_node(&rig.plan.graph, source.tensor, 1, operand_output(&rig, "sums", dtype, shape));
    rig.adjust = is_cut ? cut_nodes_in_three : NULL;
    rig_run(&rig);
    for (size_t line = 0; axes[1] && line < axes[0] * axes[2]; line++) {
        size_t offset = (line / axes[2] * axes[1] * axes[2] + line % axes[2]) * dtype_size(dtype);
        check_line(dtype, (char *)source.data + offset,
                   (const char *)operand_result(&rig, 0) + offset, axes[1],
                   axes[2] * dtype_size(dtype));
    }
    rig_close(&rig);
}

static void run_case(int index, ComputeBackend backend) {
    srand48(index);
    for (size_t i = 0; i < LENGTH(dtypes); i++)
        run_trial(cases[index], backend, dtypes[i], (i + index) % 2);
}

START_TEST(sums_match_a_running_sum) {
    run_case(_i, BACKEND_CPU);
}

START_TEST(sums_match_a_running_sum_on_gpu) {
    run_case(_i, BACKEND_CUDA);
}

void add_scan_tests(TCase *tests) {
    tcase_add_loop_test(tests, sums_match_a_running_sum, 0, LENGTH(cases));
}

void add_scan_on_gpu_tests(TCase *tests) {
    if (rig_has(BACKEND_CUDA))
        tcase_add_loop_test(tests, sums_match_a_running_sum_on_gpu, 0, LENGTH(cases));
}
