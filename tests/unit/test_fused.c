// Tests fused nodes on both back ends against fused_reference.c.
#include <float.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "tests/unit/fused_cases.h"
#include "tests/unit/fused_reference.h"
#include "tests/unit/rig.h"
#include "tests/unit/suites.h"

static size_t below(size_t bound) {
    return (size_t)lrand48() % bound;
}

static long double random_value(TestProgramKind program, bool is_float) {
    static const double floats[] = {0, -0.0, 1, -1, 0.5, -2.5, 3, 300, INFINITY, -INFINITY, NAN};
    static const double large[] = {65519, 65520, 3e9,  -3e9,
                                   1e19,  1e30,  3e-6, 1 + 0x1p-11 + 0x1p-40};
    static const long double wholes[] = {0,  1,  -1,     2,       7,       8,       31,         32,
                                         63, 64, -0x1p7, -0x1p15, -0x1p31, -0x1p63, 0x1p63L - 1};
    if (program == PROGRAM_CANCEL || program == PROGRAM_BRANCHES)
        return drand48();
    if (program != PROGRAM_FUNCTIONS && program != PROGRAM_CASTS && program != PROGRAM_SPECIAL)
        return below(3) ? (long double)below(19) - 9 : 0;
    if (!is_float)
        return below(2) ? wholes[below(LENGTH(wholes))]
                        : (long double)mrand48() * (long double)below(INT32_MAX);
    if (program == PROGRAM_CASTS && below(3) == 0)
        return large[below(LENGTH(large))];
    return below(2) ? floats[below(LENGTH(floats))]
                    : ldexp(drand48() - 0.5, (int)below(5)) + 0x1p-3;
}

// Gives each input of the node a buffer of random values.
static void add_inputs(Rig *rig, TestProgramKind program, FusedTestNode *node, void **buffers) {
    for (int i = 0; i < node->spec.input_count; i++) {
        Tensor *input = &node->inputs[i];
        if (input->buffer == NO_BUFFER)
            continue;
        Array array = {input->dtype, {1, {node->input_sizes[i]}}};
        ck_assert(array_allocate(&array, &rig->lease, &(Error){0}));
        bool is_float = dtype_kind(array.dtype) == 'f';
        for (size_t k = 0; k < node->input_sizes[i]; k++)
            store_converted(array.dtype, random_value(program, is_float), is_float, array.data,
                            (ptrdiff_t)k);
        buffers[i] = array.data;
        input->buffer = builder_add_array(&rig->plan.graph, ROLE_INPUT, &array).buffer;
    }
}

static bool agrees(long double value, ExpectedValue expected) {
    if (!isfinite(expected.value))
        return value == expected.value || (isnan(value) && isnan(expected.value));
    return fabsl(value - expected.value) <= expected.tolerance;
}

// Checks the target's values, and that the rest of its buffer is as it was `before`.
static void check_target(const FusedTestNode *node, void *const *buffers, char *result,
                         const char *before) {
    Dtype dtype = node->spec.target.dtype;
    size_t size = dtype_size(dtype);
    ck_assert(before);
    for (size_t kept = 0; kept < shape_count(&node->spec.target.shape); kept++) {
        ExpectedValue expected = fused_reference(&node->spec, buffers, kept);
        long double value = load_exactly(dtype, result, expected.index);
        if (!agrees(value, expected))
            ck_abort_msg("%s value %zu of %s is %.20Lg, not %.20Lg", dtype_names[dtype], kept,
                         shape_text(&node->spec.shape).text, value, expected.value);
        memcpy(result + (size_t)expected.index * size, before + (size_t)expected.index * size,
               size);
    }
    ck_assert_msg(!memcmp(result, before, node->target_size * size),
                  "a value beside the target was written");
}

static void check_case(ComputeBackend backend, const FusedTestCase *test) {
    Rig rig;
    rig_open(&rig, NULL, backend);
    FusedTestNode node;
    make_fused_test_node(test, &node);
    void *buffers[MAX_TEST_INPUTS] = {0};
    add_inputs(&rig, test->program, &node, buffers);
    Tensor whole, *target = &node.spec.target, x = node.inputs[0];
    ck_assert(plan_output(&rig.plan, "result", target->dtype, (Shape){1, {node.target_size}},
                          &whole, &(Error){0}));
    target->buffer = whole.buffer;
    bool is_in_place = test->program == PROGRAM_IN_PLACE;
    if (is_in_place) {
        fused_add_copy(&rig.plan.graph, tensor_dense(x.buffer, x.dtype, whole.shape), whole);
        node.inputs[0] = *target;
    }
    fused_add_node(&rig.plan.graph, &node.spec);
    rig_run(&rig);
    AUTO_FREE char *unwritten = memset(malloc(tensor_bytes(&whole)), 0xFF, tensor_bytes(&whole));
    check_target(&node, buffers, rig.plan.outputs[0].array.data,
                 is_in_place ? buffers[0] : unwritten);
    rig_close(&rig);
}

START_TEST(the_cases_match_the_reference) {
    for (int i = 0; i < fused_case_count; i++) {
        srand48(i);
        check_case((ComputeBackend)_i, &fused_cases[i]);
    }
}

static FusedTestCase random_case(void) {
    static const TestProgramKind programs[] = {PROGRAM_ARITHMETIC, PROGRAM_COPY, PROGRAM_GATHER};
    static const TestViewKind targets[] = {VIEW_DENSE, VIEW_SHIFTED, VIEW_TRANSPOSED, VIEW_FLIPPED};
    FusedTestCase test = {programs[below(LENGTH(programs))],
                          (Dtype)below(DTYPE_COUNT),
                          {(int)below(5)},
                          (TestViewKind)below(VIEW_KIND_COUNT),
                          (TestViewKind)below(VIEW_KIND_COUNT),
                          targets[below(LENGTH(targets))],
                          below(3) ? (ReductionKind)below(REDUCE_ARGMAX + 1) : REDUCE_NONE};
    size_t room = 40000;
    for (int axis = 0; axis < test.shape.rank; room /= test.shape.axes[axis++]) {
        size_t bound = ((size_t[]){3, 8, 70, 3000})[below(4)];
        test.shape.axes[axis] = 1 + below(MIN(room, bound));
    }
    if (test.reduction == REDUCE_PRODUCT && dtype_kind(test.dtype) == 'f')
        test.reduction = REDUCE_SUM;
    if (test.reduction == REDUCE_SUM && test.dtype == DTYPE_BOOL)
        test.reduction = REDUCE_MAX;
    test.reduced_rank = test.reduction ? (int)below((size_t)test.shape.rank + 1) : 0;
    return test;
}

START_TEST(random_views_match_the_reference) {
    srand48(1);
    for (int trial = 0; trial < 1000; trial++) {
        FusedTestCase test = random_case();
        check_case((ComputeBackend)_i, &test);
    }
}

// Reduces a program that reads no memory over the last axis of `shape`, and returns the last
// result.
static long double reduce_generated(ComputeBackend backend, FusedInstruction value, Shape shape,
                                    ReductionKind reduction) {
    Rig rig;
    rig_open(&rig, NULL, backend);
    Tensor positions = tensor_dense(NO_BUFFER, DTYPE_INT64, shape);
    FusedNodeSpec spec = {&value, 1,         shape, &positions,
                          1,      reduction, 1,     .target_offset = NO_OPERAND};
    shape.rank--;
    ck_assert(plan_output(&rig.plan, "result", value.dtype, shape, &spec.target, &(Error){0}));
    fused_add_node(&rig.plan.graph, &spec);
    rig_run(&rig);
    long double last = load_exactly(value.dtype, rig.plan.outputs[0].array.data,
                                    (ptrdiff_t)shape_count(&shape) - 1);
    rig_close(&rig);
    return last;
}

START_TEST(long_float_sums_stay_accurate) {
    FusedInstruction one = {FUSED_NUMBER, DTYPE_FLOAT32, .number.real = 1};
    FusedInstruction tenth = {FUSED_NUMBER, DTYPE_FLOAT64, .number.real = 0.1};
    Shape line = {1, {1 << 25}}, rows = {2, {1 << 10, 1 << 16}};
    ck_assert(reduce_generated((ComputeBackend)_i, one, line, REDUCE_SUM) == 0x1p25);
    for (int i = 0; i < 2; i++) {
        long double mean =
            reduce_generated((ComputeBackend)_i, tenth, i ? rows : line, REDUCE_SUM) /
            (i ? 0x1p16 : 0x1p25);
        ck_assert(fabsl(mean / 0.1 - 1) <= 4 * DBL_EPSILON);
    }
}

// The node takes several slices on the CPU.
START_TEST(positions_pass_32_bits) {
    size_t count = ((size_t)1 << 32) + 5;
    FusedInstruction position = {FUSED_INDEX, DTYPE_INT64};
    ck_assert(reduce_generated((ComputeBackend)_i, position, (Shape){1, {count}}, REDUCE_MAX) ==
              (long double)count - 1);
}

static void add_tests(TCase *tests, ComputeBackend backend) {
    tcase_add_loop_test(tests, the_cases_match_the_reference, (int)backend, (int)backend + 1);
    tcase_add_loop_test(tests, long_float_sums_stay_accurate, (int)backend, (int)backend + 1);
    tcase_add_loop_test(tests, positions_pass_32_bits, (int)backend, (int)backend + 1);
}

void add_fused_tests(TCase *tests) {
    add_tests(tests, BACKEND_CPU);
    tcase_add_loop_test(tests, random_views_match_the_reference, BACKEND_CPU, BACKEND_CPU + 1);
}

void add_fused_on_gpu_tests(TCase *tests) {
    if (rig_has(BACKEND_CUDA))
        add_tests(tests, BACKEND_CUDA);
}
