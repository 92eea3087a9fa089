// Interprets `for` and `while` loops, and decides how many of their iterations to unroll.
//
// An iteration is first interpreted with all that is known about it. If it computes nothing on the
// device, it stands. Otherwise it is taken back, and the rest of the loop is rolled: its body goes
// into the IR once. Rolling fails if the body needs to know its counter, or if a name changes its
// shape or type. The first iterations are often the only ones that differ, as when a sum starts at
// 0, so rolling is tried again after each. If it still fails, the whole loop is unrolled.
#include "jobs/compute/interpreter/loop.h"

enum {
    MIN_ROLLED_ITERATIONS = 4,
    MAX_ROLL_ATTEMPTS = 3,
    MAX_UNROLLED_ITERATIONS = 5000, // for one loop that computes on the device
    MAX_PLAIN_ITERATIONS = 20000,   // for all the loops that do not
};

InterpreterCheckpoint loop_checkpoint(PyInterpreter *py, PyLoopTracingState *loop) {
    InterpreterCheckpoint checkpoint = {*py->ir, py->at, py_mark(py)};
    for (int i = 0; i < 2; i++) {
        ControlFlowJoin *join = i && py->at.return_to ? py->at.return_to : &loop->exit;
        checkpoint.exits[i].join = join;
        checkpoint.exits[i].paths = join->paths;
        checkpoint.exits[i].jumps = join->label->jumps;
    }
    return checkpoint;
}

void loop_roll_back(PyInterpreter *py, const InterpreterCheckpoint *checkpoint) {
    ir_roll_back(py->ir, &checkpoint->ir);
    py_undo(py, checkpoint->mark);
    py->at = checkpoint->at;
    for (int i = 0; i < 2; i++) {
        checkpoint->exits[i].join->paths = checkpoint->exits[i].paths;
        checkpoint->exits[i].join->label->jumps = checkpoint->exits[i].jumps;
    }
}

void loop_branch(PyInterpreter *py, const PyLoopTracingState *loop, PyValue position, bool when,
                 ArrayIrLabel *label) {
    py->ir->workspace->location = loop->node->location;
    if (loop->node->kind == AST_WHILE)
        py_branch_if(py, loop->node->children[0], when, label);
    else
        py_branch_on(py, py_number_binary(py->ir, FN_LESS, position, loop->length), when, label);
}

// What a `for` loop goes through, as its body has left it.
static PyValue present_sequence(PyInterpreter *py, const PyLoopTracingState *loop) {
    if (!loop->rereads_sequence)
        return loop->sequence;
    size_t held_count = py->at.held_count;
    PyValue sequence = py_evaluate(py, loop->node->children[1]);
    py->at.held_count = held_count;
    if (!py_identical(py->ir, py_length(py->ir, sequence), loop->length))
        ir_refuse(py->ir, "This loop changes the length of the list that it goes through. Go "
                          "through a copy, made with list(...).");
    return sequence;
}

void loop_run_body(PyInterpreter *py, PyLoopTracingState *loop, PyValue position) {
    PyScopeAndJumpTargets outside = py->at;
    ControlFlowJoin end = join_open(py);
    if (loop->node->kind == AST_FOR)
        py_assign(py, loop->node->children[0],
                  py_item(py->ir, present_sequence(py, loop), position));
    py->at.break_to = &loop->exit;
    py->at.continue_to = &end;
    py_run(py, last_child(loop->node));
    join_close(py, &end, py_none());
    py->at.break_to = outside.break_to;
    py->at.continue_to = outside.continue_to;
    py->ir->workspace->location = loop->node->location;
    if (py->at.is_reachable)
        present_sequence(py, loop); // checks the length after the last iteration too
}

// Interprets the loop's next test and iteration. Returns whether the test is known to be true.
static bool unroll_iteration(PyInterpreter *py, PyLoopTracingState *loop) {
    ArrayIrLabel *body = ir_new_label(py->ir);
    loop_branch(py, loop, py_int(loop->iteration), true, body);
    bool is_entered = !py->at.is_reachable;
    join_jump(py, &loop->exit, py_none());
    py_place_label(py, body);
    if (py->at.is_reachable)
        loop_run_body(py, loop, py_int(loop->iteration));
    return is_entered;
}

static bool can_unroll_all(const PyLoopTracingState *loop, bool is_entered) {
    return loop->length.kind == PY_INT ? loop->length.whole <= MAX_UNROLLED_ITERATIONS
                                       : is_entered && loop->iteration < MAX_UNROLLED_ITERATIONS;
}

static bool should_try_rolling(PyInterpreter *py, const PyLoopTracingState *loop, bool is_plain,
                               bool is_entered) {
    bool is_nearly_over =
        loop->length.kind == PY_INT && loop->length.whole - loop->iteration < MIN_ROLLED_ITERATIONS;
    if (!py->at.is_reachable || is_nearly_over || py_is_list_or_tuple(loop->sequence))
        return false;
    if (is_plain && py->plain_iterations++ < MAX_PLAIN_ITERATIONS)
        return false;
    if (!can_unroll_all(loop, is_entered))
        return true;
    bool can_end = loop->length.kind == PY_INT || !loop->exit.paths;
    return loop->failed_rolls < MAX_ROLL_ATTEMPTS && !(py->prefers_unrolling && can_end);
}

static void run_iterations(PyInterpreter *py, PyLoopTracingState *loop) {
    for (; py->at.is_reachable; loop->iteration++) {
        InterpreterCheckpoint before = loop_checkpoint(py, loop);
        bool is_entered = unroll_iteration(py, loop);
        bool is_plain = py->ir->device_steps == before.ir.device_steps;
        if (!should_try_rolling(py, loop, is_plain, is_entered))
            continue;
        ChangedVariables changes = py_changes_since(py, before.mark);
        loop_roll_back(py, &before);
        if (loop_try_rolling(py, loop, changes, is_entered))
            return;
        if (++loop->failed_rolls >= MAX_ROLL_ATTEMPTS && !can_unroll_all(loop, is_entered)) {
            if (is_entered)
                error_append(
                    py->ir->workspace->error,
                    " A loop of at most %d iterations would be unrolled, which allows this.",
                    MAX_UNROLLED_ITERATIONS);
            abort_compilation(py->ir->workspace);
        }
        unroll_iteration(py, loop);
    }
}

// Whether an expression only reads names that the present scope lacks, and perhaps zips them.
static bool only_reads_outer_names(PyInterpreter *py, const AstNode *node) {
    if (node->kind == AST_NAME)
        return !py_is_declared(py, node->name);
    if (node->kind != AST_CALL_OF || node->children[0]->kind != AST_NAME)
        return false;
    for (int i = 0; i < node->count; i++)
        if (!only_reads_outer_names(py, node->children[i]))
            return false;
    return py_zips(py_read(py, node->children[0]->name));
}

// Whether a `for` loop's sequence is the same object whenever it is evaluated during the loop.
static bool can_reread_sequence(PyInterpreter *py, const PyLoopTracingState *loop) {
    PyScopeAndJumpTargets outside = py->at;
    py_enter_scope(py, outside.scope);
    py_declare_names(py, loop->node);
    bool can_reread =
        loop->length.kind == PY_INT && only_reads_outer_names(py, loop->node->children[1]);
    py_leave_scope(py, outside);
    return can_reread;
}

void py_run_loop(PyInterpreter *py, const AstNode *node) {
    PyLoopTracingState loop = {node};
    if (node->kind == AST_FOR) {
        size_t held_count = py->at.held_count;
        loop.sequence = py_evaluate(py, node->children[1]);
        loop.length = py_length(py->ir, loop.sequence);
        loop.rereads_sequence = can_reread_sequence(py, &loop);
        if (loop.rereads_sequence)
            py->at.held_count = held_count;
    }
    loop.exit = join_open(py);
    run_iterations(py, &loop);
    join_close(py, &loop.exit, py_none());
    py->ir->workspace->location = node->location;
}
