// Tests jumps, loops and checks, and how the executor cuts a graph into tasks.
//
// Plain products do all the arithmetic, so that the GPU's tests also run on the fake CUDA runtime.
// A number x is the row [x, 1]. A bool is the low byte of a float64 in [2^52, 2^53), which counts
// in ones.
#include "graph/control.h"
#include "kernels/matmul/node.h"
#include "tests/unit/operands.h"
#include "tests/unit/suites.h"

#define COUNTS_IN_LOW_BYTE 0x1p52

static const Shape ONE_NUMBER = {2, {1, 2}};

static Tensor constant(Rig *rig, double value) {
    return builder_add_constant_array(&rig->plan.graph,
                                      &(Array){DTYPE_FLOAT64, ONE_NUMBER, (double[]){value, 1}});
}

static Tensor constant_bool(Rig *rig, bool value) {
    return builder_add_constant_array(&rig->plan.graph, &(Array){DTYPE_BOOL, {0}, &value});
}

static Tensor temporary(Rig *rig) {
    return builder_add_temporary(&rig->plan.graph, DTYPE_FLOAT64, ONE_NUMBER);
}

// Adds the node target = source + addend.
static void add_sum(Rig *rig, Tensor target, Tensor source, double addend) {
    Array shift = {DTYPE_FLOAT64, {2, {2, 2}}, (double[]){1, 0, addend, 1}};
    MatmulOperands sum = {source, builder_add_constant_array(&rig->plan.graph, &shift),
                          .result = target, .alpha = 1};
    matmul_add_node(&rig->plan.graph, &sum);
}

static void add_to(Rig *rig, Tensor variable, double addend) {
    Tensor sum = temporary(rig);
    add_sum(rig, sum, variable, addend);
    add_sum(rig, variable, sum, 0);
}

// Opens the rig, and returns its one output, which starts as 0.
static Tensor open_with_total(Rig *rig, int backend) {
    rig_open(rig, NULL, (ComputeBackend)backend);
    Tensor total = operand_output(rig, "total", DTYPE_FLOAT64, ONE_NUMBER);
    add_sum(rig, total, constant(rig, 0), 0);
    return total;
}

static void check_total(Rig *rig, double expected) {
    rig_run(rig);
    ck_assert_double_eq(*(const double *)operand_result(rig, 0), expected);
    rig_close(rig);
}

static void check_value_error(Rig *rig, int line, const char *words) {
    Error error;
    ck_assert(!rig_try(rig, &error));
    ck_assert_int_eq(error.code, ERROR_VALUE);
    ck_assert_uint_eq(error.figures[FIGURE_LINE], line);
    ck_assert_ptr_nonnull(strstr(error.detail, words));
    rig_close(rig);
}

// The counts lie around those at which a GPU starts to replay, and at which a task ends.
START_TEST(a_counted_loop_runs_its_count) {
    const size_t counts[] = {1, 2, 8, 9, 12, 41, 497, 498, 499, 5003};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        Rig rig;
        Tensor total = open_with_total(&rig, _i);
        builder_begin_loop(&rig.plan.graph, counts[i], 1);
        add_to(&rig, total, 3);
        builder_end_loop(&rig.plan.graph);
        check_total(&rig, 3.0 * (double)counts[i]);
    }
}

START_TEST(nested_loops_give_way_and_report_even_progress) {
    Rig rig;
    Tensor total = open_with_total(&rig, _i);
    builder_begin_loop(&rig.plan.graph, 70, 1);
    add_to(&rig, total, 1000);
    builder_begin_loop(&rig.plan.graph, 90, 2);
    add_to(&rig, total, 1);
    builder_end_loop(&rig.plan.graph);
    builder_end_loop(&rig.plan.graph);
    rig_run(&rig);
    ck_assert_double_eq(*(const double *)operand_result(&rig, 0), 70 * (1000 + 90));
    ck_assert_uint_ge(rig.tasks, 12);
    ck_assert_double_lt(rig.largest_progress_step, 0.1);
    rig_close(&rig);
}

// The inner loop leaves at its 200th iteration, and must start afresh each time.
START_TEST(a_jump_leaves_an_uncounted_loop) {
    Rig rig;
    Tensor total = open_with_total(&rig, _i), left = temporary(&rig);
    GraphBuilder *graph = &rig.plan.graph;
    builder_begin_loop(graph, 9, 1);
    add_sum(&rig, left, constant(&rig, COUNTS_IN_LOW_BYTE), 200);
    int done = builder_new_label(graph);
    builder_begin_loop(graph, UNCOUNTED_LOOP, 2);
    builder_add_jump_unless(graph, tensor_dense(left.buffer, DTYPE_BOOL, (Shape){0}), done);
    add_to(&rig, left, -1);
    add_to(&rig, total, 1);
    builder_end_loop(graph);
    builder_place_label(graph, done);
    builder_end_loop(graph);
    check_total(&rig, 9 * 200);
}

START_TEST(jumps_choose_a_branch_and_skip_the_rest_of_an_iteration) {
    for (int condition = 0; condition < 2; condition++) {
        Rig rig;
        Tensor total = open_with_total(&rig, _i);
        GraphBuilder *graph = &rig.plan.graph;
        int otherwise = builder_new_label(graph), next = builder_new_label(graph);
        builder_begin_loop(graph, 30, 1);
        builder_add_jump_unless(graph, constant_bool(&rig, condition), otherwise);
        add_to(&rig, total, 100);
        builder_add_jump(graph, next);
        builder_place_label(graph, otherwise);
        add_to(&rig, total, 1);
        builder_add_jump(graph, next);
        add_to(&rig, total, 1e6);
        builder_place_label(graph, next);
        builder_end_loop(graph);
        check_total(&rig, condition ? 3000 : 30);
    }
}

START_TEST(a_check_fails_with_its_line_and_message) {
    Rig rig;
    open_with_total(&rig, _i);
    builder_add_check(&rig.plan.graph, constant_bool(&rig, false), 3, "This passes.");
    builder_add_check(&rig.plan.graph, constant_bool(&rig, true), 4, "100%s wrong.");
    check_value_error(&rig, 4, "100%s wrong.");
}

START_TEST(loops_end_at_the_limit_on_iterations) {
    Rig rig;
    open_with_total(&rig, _i);
    builder_begin_loop(&rig.plan.graph, MAX_LOOP_ITERATIONS, 1);
    builder_end_loop(&rig.plan.graph);
    check_total(&rig, 0);

    open_with_total(&rig, _i);
    builder_begin_loop(&rig.plan.graph, UNCOUNTED_LOOP, 7);
    builder_end_loop(&rig.plan.graph);
    check_value_error(&rig, 7, "10000000 iterations");
}

START_TEST(a_graph_that_runs_no_op_finishes) {
    for (int has_nodes = 0; has_nodes < 2; has_nodes++) {
        Rig rig;
        rig_open(&rig, NULL, (ComputeBackend)_i);
        operand_output(&rig, "empty", DTYPE_FLOAT64, (Shape){1, {0}});
        int end = builder_new_label(&rig.plan.graph);
        if (has_nodes) {
            builder_add_jump(&rig.plan.graph, end);
            builder_add_check(&rig.plan.graph, constant_bool(&rig, true), 1, "Not skipped.");
        }
        builder_place_label(&rig.plan.graph, end);
        rig_run(&rig);
        ck_assert_uint_eq(rig.tasks, 1);
        rig_close(&rig);
    }
}

START_TEST(small_products_share_a_task_up_to_their_launch_price) {
    for (size_t tasks = 1; tasks <= 3; tasks++) {
        Rig rig;
        Tensor total = open_with_total(&rig, _i);
        for (size_t i = 0; i < 450 * tasks; i++)
            add_to(&rig, total, 1);
        rig_run(&rig);
        ck_assert_uint_eq(rig.tasks, tasks);
        rig_close(&rig);
    }
}

static void add_tests(TCase *tests, int backend) {
    const TTest *all[] = {a_counted_loop_runs_its_count,
                          nested_loops_give_way_and_report_even_progress,
                          a_jump_leaves_an_uncounted_loop,
                          jumps_choose_a_branch_and_skip_the_rest_of_an_iteration,
                          a_check_fails_with_its_line_and_message,
                          loops_end_at_the_limit_on_iterations,
                          a_graph_that_runs_no_op_finishes,
                          small_products_share_a_task_up_to_their_launch_price,
                          NULL};
    for (size_t i = 0; all[i]; i++)
        tcase_add_loop_test(tests, all[i], backend, backend + 1);
}

void add_control_tests(TCase *tests) {
    add_tests(tests, BACKEND_CPU);
}

void add_control_on_gpu_tests(TCase *tests) {
    if (rig_has(BACKEND_CUDA))
        add_tests(tests, BACKEND_CUDA);
}
