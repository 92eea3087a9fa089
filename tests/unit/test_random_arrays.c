// Tests the random op on both back ends: its distributions, and which of its streams are the same.
#include "base/cleanup.h"
#include "kernels/random/node.h"
#include "kernels/random/streams.h"
#include "tests/unit/operands.h"
#include "tests/unit/suites.h"

// A random array to draw.
typedef struct {
    RandomArrayKind kind;
    Dtype dtype;
    size_t count;
    double mean; // of a Poisson distribution
} RandomCase;

enum { COUNT = 100001, TWO_BLOCKS = RANDOM_BLOCK_LENGTH + COUNT };

static const RandomCase cases[] = {
    {RANDOM_UNIFORM, DTYPE_FLOAT32, 0},          {RANDOM_NORMAL, DTYPE_FLOAT32, 1},
    {RANDOM_UNIFORM, DTYPE_FLOAT32, TWO_BLOCKS}, {RANDOM_UNIFORM, DTYPE_FLOAT64, COUNT},
    {RANDOM_NORMAL, DTYPE_FLOAT32, COUNT},       {RANDOM_NORMAL, DTYPE_FLOAT64, COUNT},
    {RANDOM_POISSON, DTYPE_INT64, 0, 1},         {RANDOM_POISSON, DTYPE_INT64, COUNT, 0},
    {RANDOM_POISSON, DTYPE_INT64, COUNT, 0.3},   {RANDOM_POISSON, DTYPE_INT64, COUNT, 29},
    {RANDOM_POISSON, DTYPE_INT64, COUNT, 31},    {RANDOM_POISSON, DTYPE_INT64, COUNT, 1e15},
};

// Returns the array's values, which the caller frees.
static double *draw(RandomCase array, ComputeBackend backend, uint64_t seed, uint32_t call,
                    bool is_cut) {
    Rig rig;
    rig_open(&rig, NULL, backend);
    Shape shape = {1, {array.count}};
    RandomNodeSpec spec = {array.kind, seed, call,
                           .target = operand_output(&rig, "values", array.dtype, shape)};
    if (array.kind == RANDOM_POISSON) {
        TestOperand means = operand_input(&rig, DTYPE_FLOAT64, shape);
        for (size_t i = 0; i < array.count; i++)
            ((double *)means.data)[i] = array.mean;
        spec.means = means.tensor;
    }
    random_add_node(&rig.plan.graph, &spec);
    rig.adjust = is_cut ? cut_nodes_in_three : NULL;
    rig_run(&rig);
    double *values = calloc(array.count + 1, sizeof *values);
    dtype_load_many(array.dtype, operand_result(&rig, 0), array.count, values);
    rig_close(&rig);
    return values;
}

static double standard_deviation(RandomCase array) {
    return sqrt(array.kind == RANDOM_UNIFORM  ? 1.0 / 12
                : array.kind == RANDOM_NORMAL ? 1
                                              : array.mean);
}

static double mean_of(RandomCase array) {
    return array.kind == RANDOM_UNIFORM ? 0.5 : array.mean;
}

// The probability of a value of at most `x`. A Poisson distribution with a huge mean is normal to
// far better than a test can tell.
static double probability_up_to(RandomCase array, double x) {
    if (array.kind == RANDOM_UNIFORM)
        return fmin(fmax(x, 0), 1);
    if (array.kind == RANDOM_NORMAL || array.mean > 1e9)
        return erfc((array.mean - x) / standard_deviation(array) / M_SQRT2) / 2;
    double sum = 0, mass = exp(-array.mean);
    for (int k = 0; k <= x; mass *= array.mean / ++k)
        sum += mass;
    return fmin(sum, 1);
}

// Each count of values up to a point must be within five standard errors of what is expected.
static void check_distribution(RandomCase array, const double *values) {
    for (size_t i = 0; i < array.count; i++)
        if (!isfinite(values[i]) || (array.kind != RANDOM_NORMAL && values[i] < 0) ||
            (array.kind == RANDOM_UNIFORM && values[i] >= 1))
            ck_abort_msg("value %zu is %g", i, values[i]);
    for (int step = -6; array.count >= COUNT && step <= 6; step++) {
        double x = mean_of(array) + step * standard_deviation(array) / 2;
        double p = probability_up_to(array, x), n = (double)array.count, seen = 0;
        for (size_t i = 0; i < array.count; i++)
            seen += values[i] <= x;
        ck_assert_double_le(fabs(seen - n * p), 5 * sqrt(n * p * (1 - p)));
    }
}

static void check_uncorrelated(RandomCase array, const double *a, const double *b) {
    double sum = 0;
    for (size_t i = 0; i < COUNT - 1; i++)
        sum += (a[i] - mean_of(array)) * (b[i] - mean_of(array));
    ck_assert_double_le(fabs(sum), 5 * sqrt(COUNT) * pow(standard_deviation(array), 2));
}

static void run_case(RandomCase array, ComputeBackend backend) {
    AUTO_FREE double *values = draw(array, backend, 7, 0, false);
    check_distribution(array, values);
    AUTO_FREE double *again = draw(array, backend, 7, 0, true);
    ck_assert(!memcmp(values, again, array.count * sizeof *values));
    if (array.count < COUNT)
        return;
    check_uncorrelated(array, values, values + 1);
    if (array.count == TWO_BLOCKS)
        check_uncorrelated(array, values, values + RANDOM_BLOCK_LENGTH);
    array.count = COUNT;
    AUTO_FREE double *of_other_seed = draw(array, backend, 8, 0, false);
    AUTO_FREE double *of_other_call = draw(array, backend, 7, 1, false);
    check_uncorrelated(array, values, of_other_seed);
    check_uncorrelated(array, values, of_other_call);
}

START_TEST(values_have_their_distribution_and_repeat) {
    run_case(cases[_i], BACKEND_CPU);
}

START_TEST(values_have_their_distribution_and_repeat_on_gpu) {
    run_case(cases[_i], BACKEND_CUDA);
}

START_TEST(each_iteration_has_its_own_key) {
    struct {
        GraphNode node;
        RandomNodeAttributes array;
    } drawn = {.array = {RANDOM_UNIFORM, .seed = 7, .count = 1}};
    GraphOpInvocation first = {.node = &drawn.node}, second = {.node = &drawn.node, .iteration = 1};
    ck_assert_uint_ne(random_block(&first, 0).key, random_block(&second, 0).key);
}

START_TEST(a_poisson_mean_out_of_range_gives_zero) {
    const double means[] = {NAN, INFINITY, -1, 2 * MAX_POISSON_MEAN};
    for (size_t i = 0; i < LENGTH(means); i++)
        ck_assert_int_eq(random_poisson(7, 0, means[i]), 0);
}

void add_random_arrays_tests(TCase *tests) {
    tcase_add_loop_test(tests, values_have_their_distribution_and_repeat, 0, LENGTH(cases));
    tcase_add_test(tests, each_iteration_has_its_own_key);
    tcase_add_test(tests, a_poisson_mean_out_of_range_gives_zero);
}

void add_random_arrays_on_gpu_tests(TCase *tests) {
    if (rig_has(BACKEND_CUDA))
        tcase_add_loop_test(tests, values_have_their_distribution_and_repeat_on_gpu, 0,
                            LENGTH(cases));
}
