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
    // The identities of the objects within `at_start`. They last from one attempt to the next, so
    // an attempt knows which objects an earlier attempt has found to be shared.
    PyObjectIdentity **identities;
    int identity_count, identities_used;
} LoopCarriedName;

// The state of the attempts to roll one loop.
typedef struct {
    PyInterpreter *py;
    PyLoopTracingState *loop;
    bool is_entered; // the loop is certain to run at least one iteration
    LoopCarriedName *names;
    int count;
    PyJoinIdentityMappingList
        objects; // those that the loop's entry, or an iteration's end, passes on
} LoopRollingState;

static void start_carrying(LoopRollingState *state, PyVariable *variable) {
    *APPEND(state->py->ir->workspace, state->names, state->count) = (LoopCarriedName){variable};
}

static PyObjectIdentity *next_identity(ArrayIrBuilder *ir, LoopCarriedName *name) {
    if (name->identities_used == name->identity_count)
        *APPEND(ir->workspace, name->identities, name->identity_count) =
            NEW(ir->workspace, PyObjectIdentity, 1);
    return name->identities[name->identities_used++];
}

// Replaces the numbers and arrays within a name's value by variables of the IR, which `moves` set.
static PyValue carry(LoopRollingState *state, LoopCarriedName *name, PyValue value,
                     ArrayIrStatement *moves) {
    ArrayIrBuilder *ir = state->py->ir;
    bool is_set_by_iteration = name->conflict.kind == PY_UNUSABLE;
    // What an iteration sets to a known number is that number after the loop too.
    if (is_set_by_iteration && value.kind < PY_COMPUTED_NUMBER)
        return value;
    charge_work(ir->workspace, 4);
    PyValue carried = value;
    if (py_is_numeric(value)) {
        carried = py_variable_like(ir, value, true);
        ir_move(ir, moves, carried.array, py_to_array(ir, value));
    }
    if (value.identity)
        carried.identity =
            is_set_by_iteration ? NEW(ir->workspace, PyObjectIdentity, 1) : next_identity(ir, name);
    py_add_successor(ir, &state->objects, value.identity, carried.identity);
    PyValue *items = NEW(ir->workspace, PyValue, value.count);
    for (int i = 0; i < value.count; i++)
        items[i] = carry(state, name, value.items[i], moves);
    carried.items = items;
    return carried;
}

// Whether what a name holds at the start of an iteration can take on the value at its end.
static bool can_carry_back(PyValue at_start, PyValue at_end) {
    if (!py_is_numeric(at_start))
        return py_same_but_for_items(at_start, at_end);
    return py_have_same_type(at_start, at_end) && py_is_number(at_start) == py_is_number(at_end) &&
           (at_start.identity || !at_end.identity);
}

// Moves an iteration's last value of a name into the variables that the next iteration starts with.
// Returns a PY_UNUSABLE if the value does not fit them.
static PyValue carry_back(LoopRollingState *state, StringView name, PyValue at_start,
                          PyValue at_end, ArrayIrStatement *moves) {
    ArrayIrBuilder *ir = state->py->ir;
    if (!can_carry_back(at_start, at_end))
        return py_conflict(ir, name, at_start, at_end);
    if (py_is_numeric(at_start))
        ir_move(ir, moves, at_start.array, py_to_array(ir, at_end));
    py_add_successor(ir, &state->objects, at_end.identity, at_start.identity);
    PyValue outcome = py_none();
    for (int i = 0; i < at_start.count && outcome.kind != PY_UNUSABLE; i++)
        outcome = carry_back(state, name, at_start.items[i], at_end.items[i], moves);
    return outcome;
}

static void unbind_carried_names(LoopRollingState *state) {
    for (int i = 0; i < state->count; i++)
        py_set_variable(state->py, state->names[i].variable, (PyValue){PY_UNBOUND});
}

static void bind_carried_names(LoopRollingState *state) {
    for (int i = 0; i < state->count; i++)
        py_set_variable(state->py, state->names[i].variable, state->names[i].at_start);
}

static void move_starting_values(LoopRollingState *state, ArrayIrStatement *moves) {
    state->objects = (PyJoinIdentityMappingList){0};
    for (LoopCarriedName *name = state->names; name < state->names + state->count; name++) {
        PyValue before = name->variable->value;
        if (before.kind == PY_UNBOUND || before.kind == PY_UNUSABLE)
            name->conflict = py_conflict(state->py->ir, name->variable->name, before, py_none());
        name->identities_used = 0;
        name->at_start =
            name->conflict.kind == PY_UNUSABLE ? name->conflict : carry(state, name, before, moves);
    }
    unbind_carried_names(state);
    py_pass_on_aliases(state->py, state->objects);
    bind_carried_names(state);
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

// Adds the moves for the names that the next iteration may read. Returns whether they all keep
// their types.
static bool carry_names_back(LoopRollingState *state, ArrayIrStatement *moves) {
    bool keep_types = true;
    for (LoopCarriedName *name = state->names; name < state->names + state->count; name++) {
        const PyVariable *variable = name->variable;
        if (name->conflict.kind == PY_UNUSABLE)
            continue;
        name->conflict = carry_back(state, variable->name, name->at_start, variable->value, moves);
        keep_types &= name->conflict.kind != PY_UNUSABLE;
        // Once an iteration is unrolled, the types may be found to agree at the loop's exit.
        if (!keep_types && !state->is_entered && !state->loop->failed_rolls)
            py_check_usable(state->py->ir, name->conflict);
    }
    return keep_types;
}

// Adds the moves that end an iteration. Returns false if the body must be interpreted again,
// because a name does not keep its type, or because more objects share memory than it took for
// granted.
static bool move_ending_values(LoopRollingState *state, ArrayIrStatement *moves,
                               ChangeLogMark start) {
    state->objects = (PyJoinIdentityMappingList){0};
    if (!carry_names_back(state, moves))
        return false;
    PyJoinIdentityMappingList to_next_iteration = state->objects;
    for (LoopCarriedName *name = state->names; name < state->names + state->count; name++)
        if (name->conflict.kind == PY_UNUSABLE && state->is_entered)
            name->at_start = carry(state, name, name->variable->value, moves);
    py_undo(state->py, start); // what the iteration's own calls hold ends with the iteration
    unbind_carried_names(state);
    if (py_pass_on_aliases(state->py, to_next_iteration))
        return false;
    py_pass_on_aliases(state->py, state->objects);
    return true;
}

// Whether a statement in a loop's body holds a `break` from that loop, or a `return`.
static bool may_leave_loop(PyInterpreter *py, const AstNode *node, bool is_in_inner_loop) {
    charge_work(py->ir->workspace, 1);
    if (node->kind == AST_RETURN || (node->kind == AST_BREAK && !is_in_inner_loop))
        return true;
    bool is_loop = node->kind == AST_FOR || node->kind == AST_WHILE;
    bool holds_statements = is_loop || node->kind == AST_BODY || node->kind == AST_IF;
    for (int i = 0; holds_statements && i < node->count; i++)
        if (may_leave_loop(py, node->children[i], is_in_inner_loop || is_loop))
            return true;
    return false;
}

// A loop that is sure to pass the limit on iterations is refused now. Others are counted as they
// run.
static size_t count_iterations(PyInterpreter *py, const PyLoopTracingState *loop) {
    if (loop->length.kind != PY_INT)
        return UNCOUNTED_LOOP;
    if (may_leave_loop(py, last_child(loop->node), false))
        return loop->length.whole > MAX_LOOP_ITERATIONS
                   ? UNCOUNTED_LOOP
                   : (size_t)loop->length.whole - loop->iteration;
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

static PyValue make_counter(ArrayIrBuilder *ir, size_t first, size_t count,
                            ArrayIrStatement *moves) {
    PyValue counter = py_variable_like(ir, py_int(0), true);
    counter.array->bounds =
        (IntegerBounds){(double)first, (double)(first + MIN(count - 1, MAX_LOOP_ITERATIONS))};
    ir_move(ir, moves, counter.array, ir_whole(ir, DTYPE_INT64, first));
    return counter;
}

// Returns false if the attempt must be taken back and repeated.
static bool roll_once(LoopRollingState *state) {
    PyInterpreter *py = state->py;
    ArrayIrBuilder *ir = py->ir;
    double outer_iterations = py->at.iterations;
    size_t count = count_iterations(py, state->loop);
    ArrayIrStatement *entry = ir_add_moves(ir);
    ArrayIrLabel *done = ir_new_label(ir);
    ir_begin_loop(ir, count);
    PyValue counter = make_counter(ir, state->loop->iteration, count, entry);
    move_starting_values(state, entry);
    ChangeLogMark start = py_mark(py);
    if (count == UNCOUNTED_LOOP)
        loop_branch(py, state->loop, counter, false, done);
    loop_run_body(py, state->loop, counter);
    ArrayExpr *next = ir_with_number(ir, FN_ADD, counter.array, 1);
    ArrayIrStatement *back = ir_add_moves(ir);
    ir_move(ir, back, counter.array, next);
    if (!carries_all_changes(state, start) || !move_ending_values(state, back, start))
        return false;
    ir_end_loop(ir, back, done);
    bind_carried_names(state);
    py->at.iterations = outer_iterations;
    py->at.is_reachable = count != UNCOUNTED_LOOP;
    py_place_label(py, done);
    return true;
}

static void roll(LoopRollingState *state, const InterpreterCheckpoint *before) {
    ArrayIrBuilder *ir = state->py->ir;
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

bool loop_try_rolling(PyInterpreter *py, PyLoopTracingState *loop, ChangedVariables changes,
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
