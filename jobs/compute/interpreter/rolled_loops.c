// Puts the body of a loop into the IR once, to run many times.
//
// Each name that an iteration changes is carried: it becomes a variable of the IR, which is set
// before the loop and again at the end of each iteration. Which names those are shows only when the
// body has been interpreted, so that is repeated until the set stops growing.
#include "base/size.h"
#include "graph/control.h"
#include "jobs/compute/interpreter/loop.h"

// A loop this short is unrolled if rolling it would squeeze Python's ints into 64 bits.
enum { MAX_ITERATIONS_FOR_EXACT_INTS = 200 };

// A name that the iterations of a rolled loop change.
typedef struct {
    PyVariable *variable;
    // PY_UNUSABLE if the name's value from before the loop is missing or of another type. An
    // iteration must then assign to the name before reading it.
    PyValue conflict;
    PyValue at_start; // the name's value at the start of every iteration
} LoopCarriedName;

// The state of the attempts to roll one loop.
typedef struct {
    PyInterpreter *py;
    InterpretedLoop *loop;
    bool is_entered; // the loop is certain to run at least one iteration
    LoopCarriedName *names;
    int count;
    int shared_objects; // how many carried objects had a second holder, in the last attempt
} LoopRollingState;

static void start_carrying(LoopRollingState *state, PyVariable *variable) {
    *APPEND(state->py->ir->workspace, state->names, state->count) = (LoopCarriedName){variable};
}

// Replaces the numbers and arrays within a value by variables of the IR, which `moves` set.
static PyValue carry(LoopRollingState *state, PyValue value, IrStatement *moves,
                     bool is_first_value) {
    ArrayProgram *ir = state->py->ir;
    // What an iteration sets to a known number is that number after the loop too.
    if (!is_first_value && value.kind < PY_COMPUTED_NUMBER)
        return value;
    if (!is_first_value && value.identity && !py_second_holder(state->py, value.identity, NULL))
        value.identity = NEW(ir->workspace, PyObjectIdentity, 1);
    if (py_is_numeric(value)) {
        PyValue carried = py_variable_like(ir, value, true);
        ir_move(ir, moves, carried.array, py_to_array(ir, value));
        return carried;
    }
    PyValue *items = NEW(ir->workspace, PyValue, value.count);
    for (int i = 0; i < value.count; i++)
        items[i] = carry(state, value.items[i], moves, is_first_value);
    value.items = items;
    return value;
}

// Moves an iteration's last value of a name into the variables that the next iteration starts with.
// Returns a PY_UNUSABLE if the value does not fit them.
static PyValue carry_back(LoopRollingState *state, StringView name, PyValue at_start,
                          PyValue at_end, IrStatement *moves) {
    ArrayProgram *ir = state->py->ir;
    bool is_numeric = py_is_numeric(at_start);
    if (is_numeric
            ? !py_have_same_type(at_start, at_end) || py_is_number(at_start) != py_is_number(at_end)
            : !py_same_but_for_items(at_start, at_end))
        return py_conflict(ir, name, at_start, at_end);
    if (is_numeric)
        ir_move(ir, moves, at_start.array, py_to_array(ir, at_end));
    if (py_second_holder(state->py, at_end.identity, NULL)) {
        py_unite(at_start.identity, at_end.identity);
        state->shared_objects++;
    }
    PyValue outcome = py_none();
    for (int i = 0; i < at_start.count && outcome.kind != PY_UNUSABLE; i++)
        outcome = carry_back(state, name, at_start.items[i], at_end.items[i], moves);
    return outcome;
}

static void bind_starting_values(LoopRollingState *state, IrStatement *moves) {
    for (LoopCarriedName *name = state->names; name < state->names + state->count; name++) {
        PyValue before = name->variable->value;
        if (before.kind == PY_UNBOUND || before.kind == PY_UNUSABLE)
            name->conflict = py_conflict(state->py->ir, name->variable->name, before, py_none());
        name->at_start =
            name->conflict.kind == PY_UNUSABLE ? name->conflict : carry(state, before, moves, true);
        py_set_variable(state->py, name->variable, name->at_start);
    }
}

// Returns whether the body has changed only names that are already carried.
static bool carries_all_changes(LoopRollingState *state, ChangeLogMark start) {
    ChangedVariables changes = py_changes_since(state->py, start);
    size_t visit = ++state->py->visits;
    int known = state->count;
    for (int i = 0; i < known; i++)
        state->names[i].variable->visit = visit;
    for (int i = 0; i < changes.count; i++)
        if (changes.bindings[i].variable->visit != visit)
            start_carrying(state, changes.bindings[i].variable);
    return state->count == known;
}

// Adds the moves that end an iteration. Returns false if the body must be interpreted again,
// because a name does not keep its type, or because more objects share memory than it took for
// granted.
static bool move_ending_values(LoopRollingState *state, IrStatement *moves) {
    int shared_before = state->shared_objects;
    bool keep_types = true;
    state->shared_objects = 0;
    for (LoopCarriedName *name = state->names; name < state->names + state->count; name++) {
        PyVariable *variable = name->variable;
        if (name->conflict.kind == PY_UNUSABLE) {
            name->at_start =
                state->is_entered ? carry(state, variable->value, moves, false) : name->conflict;
            continue;
        }
        name->conflict = carry_back(state, variable->name, name->at_start, variable->value, moves);
        keep_types &= name->conflict.kind != PY_UNUSABLE;
        // Once an iteration is unrolled, the types may be found to agree at the loop's exit.
        if (!keep_types && !state->is_entered && !state->loop->failed_rolls)
            ir_refuse(state->py->ir, "%s", name->conflict.text.data);
    }
    bool is_settled = keep_types && state->shared_objects <= shared_before;
    state->shared_objects = MAX(state->shared_objects, shared_before);
    return is_settled;
}

static size_t count_iterations(PyInterpreter *py, const InterpretedLoop *loop) {
    if (loop->length.kind != PY_INT)
        return UNCOUNTED_LOOP;
    py->at.iterations *= (double)loop->length.whole;
    if (py->at.iterations > MAX_LOOP_ITERATIONS) {
        error_set_too_large(
            py->ir->workspace->error, MAX_LOOP_ITERATIONS,
            "The loop in line %d would run %.0f times, and a job's loops may run %d.",
            loop->node->location.line, py->at.iterations, MAX_LOOP_ITERATIONS);
        abort_compilation(py->ir->workspace);
    }
    return (size_t)loop->length.whole - loop->iteration;
}

static PyValue make_counter(ArrayProgram *ir, size_t first, size_t count, IrStatement *moves) {
    PyValue counter = py_variable_like(ir, py_int(0), true);
    counter.array->bounds =
        (IntegerBounds){(double)first, (double)(first + MIN(count - 1, MAX_LOOP_ITERATIONS))};
    ir_move(ir, moves, counter.array, ir_whole(ir, DTYPE_INT64, first));
    return counter;
}

// Returns false if the attempt must be taken back and repeated.
static bool roll_once(LoopRollingState *state) {
    PyInterpreter *py = state->py;
    ArrayProgram *ir = py->ir;
    double outer_iterations = py->at.iterations;
    size_t count = count_iterations(py, state->loop);
    IrStatement *entry = ir_add_moves(ir);
    IrLabel *done = ir_new_label(ir);
    ir_begin_loop(ir, count);
    PyValue counter = make_counter(ir, state->loop->iteration, count, entry);
    bind_starting_values(state, entry);
    ChangeLogMark start = py_mark(py);
    if (count == UNCOUNTED_LOOP)
        loop_branch(py, state->loop, counter, false, done);
    loop_run_body(py, state->loop, counter);
    ArrayExpr *next = ir_with_number(ir, FN_ADD, counter.array, 1);
    IrStatement *back = ir_add_moves(ir);
    ir_move(ir, back, counter.array, next);
    if (!carries_all_changes(state, start) || !move_ending_values(state, back))
        return false;
    ir_end_loop(ir, back);
    py_undo(py, start);
    for (int i = 0; i < state->count; i++)
        py_set_variable(py, state->names[i].variable, state->names[i].at_start);
    py->at.iterations = outer_iterations;
    py->at.is_reachable = count != UNCOUNTED_LOOP;
    py_place_label(py, done);
    return true;
}

static void roll(LoopRollingState *state, const InterpreterCheckpoint *before) {
    ArrayProgram *ir = state->py->ir;
    do {
        loop_roll_back(state->py, before);
        ir->risks_overflow = false;
        ir->workspace->location = state->loop->node->location;
    } while (!roll_once(state));
    PyValue length = state->loop->length;
    if (ir->risks_overflow && length.kind == PY_INT &&
        length.whole <= MAX_ITERATIONS_FOR_EXACT_INTS)
        ir_refuse(ir, INT_OVERFLOW_MESSAGE);
    ir->risks_overflow |= before->ir.risks_overflow;
}

// Catches a refusal of the formula, which would otherwise end the compilation.
static bool try_roll(LoopRollingState *state, const InterpreterCheckpoint *before) {
    CompilerMemory *workspace = state->py->ir->workspace;
    jmp_buf outer;
    memcpy(outer, workspace->abort_target, sizeof outer);
    if (setjmp(workspace->abort_target)) {
        memcpy(workspace->abort_target, outer, sizeof outer);
        if (workspace->error->code != ERROR_FORMULA)
            abort_compilation(workspace);
        return false;
    }
    roll(state, before);
    memcpy(workspace->abort_target, outer, sizeof outer);
    return true;
}

bool loop_try_rolling(PyInterpreter *py, InterpretedLoop *loop, ChangedVariables changes,
                      bool is_entered) {
    InterpreterCheckpoint before = loop_checkpoint(py, loop);
    LoopRollingState state = {py, loop, is_entered};
    for (int i = 0; i < changes.count; i++)
        start_carrying(&state, changes.bindings[i].variable);
    if (try_roll(&state, &before))
        return py->has_rolled_loop = true;
    loop_roll_back(py, &before);
    return false;
}
