// Merges the variables of paths that meet. A value that differs between the paths becomes a
// variable of the IR, which each path sets just before it jumps.
#include "jobs/compute/interpreter/interpreter.h"

// One path of control flow that reaches a ControlFlowJoin.
struct IncomingControlPath {
    IncomingControlPath *next;
    ChangedVariables changes; // what the path has changed since the join was opened
    PyValue result;
    ArrayIrStatement *moves;
    const ArrayIrStatement *end; // the program's last statement once the path had jumped
    bool leaves_loop;
    PyJoinIdentityMappingList objects;
};

ControlFlowJoin join_open(PyInterpreter *py) {
    return (ControlFlowJoin){py_mark(py), py->ir->loop, ir_new_label(py->ir)};
}

void join_jump(PyInterpreter *py, ControlFlowJoin *join, PyValue result) {
    if (!py->at.is_reachable)
        return;
    ArrayIrBuilder *ir = py->ir;
    IncomingControlPath *path = NEW(ir->workspace, IncomingControlPath, 1);
    *path = (IncomingControlPath){join->paths, py_changes_since(py, join->start), result,
                                  ir_add_moves(ir)};
    ir_jump(ir, join->label);
    path->end = ir->last;
    path->leaves_loop = ir->loop != join->loop;
    join->paths = path;
    py->at.is_reachable = false;
}

static Shape shape_of(PyValue value) {
    return value.kind == PY_ARRAY ? value.array->shape : (Shape){0};
}

bool py_have_same_type(PyValue a, PyValue b) {
    if (!py_is_numeric(a) || !py_is_numeric(b))
        return false;
    Shape of_a = shape_of(a), of_b = shape_of(b);
    return py_dtype_of(a) == py_dtype_of(b) && same_shape(&of_a, &of_b);
}

PyValue py_variable_like(ArrayIrBuilder *ir, PyValue value, bool is_carried) {
    ArrayExpr *variable = ir_variable(ir, py_dtype_of(value), shape_of(value), is_carried);
    return (PyValue){.kind = py_is_number(value) ? PY_COMPUTED_NUMBER : PY_ARRAY,
                     .array = variable};
}

PyValue py_conflict(ArrayIrBuilder *ir, StringView name, PyValue a, PyValue b) {
    if (a.kind == PY_UNUSABLE || b.kind == PY_UNUSABLE)
        return a.kind == PY_UNUSABLE ? a : b;
    const char *subject = name.size ? py_format(ir, "`%.*s`", SHOWN(name)) : "This";
    if (a.kind == PY_UNBOUND || b.kind == PY_UNBOUND)
        return py_unusable(
            ir,
            "%s may have no value here. Give it one before the loop or branch that assigns to it.",
            subject);
    if (a.kind == PY_LIST && b.kind == PY_LIST && a.count != b.count && name.size)
        return py_unusable(ir,
                           "The length of the list %s must be known before the job runs, but a "
                           "loop or branch changes it. Fill an array instead: %.*s = np.zeros(n) "
                           "before the loop, and %.*s[t] = ... in it.",
                           subject, SHOWN(name), SHOWN(name));
    return py_unusable(ir,
                       "%s is %s on one path and %s on another. Around a loop or branch that "
                       "depends on computed numbers, a value "
                       "must keep its shape and type: write 0.0 or np.float32(0) for 0, or use "
                       "np.zeros_like or .astype.",
                       subject, py_describe(ir, a), py_describe(ir, b));
}

// The merging of one name's values, or of the results, at a ControlFlowJoin.
typedef struct {
    ArrayIrBuilder *ir;
    IncomingControlPath **paths;
    int count;
    StringView name;
} VariableMergeAtJoin;

// A Python number and a NumPy scalar of the same type merge as the scalar.
static PyValue merge_numeric(const VariableMergeAtJoin *merge, const PyValue *values) {
    PyValue model = values[0];
    for (int i = 1; i < merge->count; i++) {
        if (!py_have_same_type(model, values[i]))
            return py_conflict(merge->ir, merge->name, values[i], model);
        model = values[i].kind == PY_ARRAY ? values[i] : model;
    }
    PyValue merged = py_variable_like(merge->ir, model, false);
    for (int i = 0; i < merge->count; i++)
        ir_move(merge->ir, merge->paths[i]->moves, merged.array, py_to_array(merge->ir, values[i]));
    return merged;
}

static PyValue merge_values(const VariableMergeAtJoin *merge, const PyValue *values);

static PyValue merge_items(const VariableMergeAtJoin *merge, const PyValue *values) {
    PyValue merged = values[0];
    for (int i = 1; i < merge->count; i++) {
        if (!py_same_but_for_items(merged, values[i]))
            return py_conflict(merge->ir, merge->name, values[i], merged);
    }
    PyValue *items = NEW(merge->ir->workspace, PyValue, merged.count);
    PyValue *column = NEW(merge->ir->workspace, PyValue, merge->count);
    for (int item = 0; item < merged.count; item++) {
        for (int i = 0; i < merge->count; i++)
            column[i] = values[i].items[item];
        if ((items[item] = merge_values(merge, column)).kind == PY_UNUSABLE)
            return items[item];
    }
    merged.items = items;
    return merged;
}

// An array made inside a loop may not be read outside it, so a path that leaves a loop must move
// it.
static bool needs_variable(const VariableMergeAtJoin *merge, const PyValue *values) {
    for (int i = 0; i < merge->count; i++) {
        if (!py_same_but_for_items(values[0], values[i]))
            return true;
        bool is_computed =
            values[i].kind >= PY_COMPUTED_NUMBER && values[i].array->kind != EXPR_NUMBER;
        if (is_computed && merge->paths[i]->leaves_loop)
            return true;
    }
    return false;
}

// A merged object gets a new identity, so that names that swap their objects do not seem to share.
static PyValue merge_values(const VariableMergeAtJoin *merge, const PyValue *values) {
    charge_work(merge->ir->workspace, 4 * (size_t)merge->count);
    PyValue merged = values[0];
    if (!py_is_numeric(merged))
        merged = merge_items(merge, values);
    else if (needs_variable(merge, values))
        merged = merge_numeric(merge, values);
    merged.identity = NULL;
    for (int i = 0; i < merge->count && merged.kind != PY_UNUSABLE; i++) {
        if (values[i].identity && !merged.identity)
            merged.identity = NEW(merge->ir->workspace, PyObjectIdentity, 1);
        py_add_successor(merge->ir, &merge->paths[i]->objects, values[i].identity, merged.identity);
    }
    return merged;
}

// A variable that some path has changed.
typedef struct {
    PyVariable *variable;
    PyValue *values; // the variable's value on each path
    PyValue merged;
} VariableOnEachPath;

// The variables that any of the paths to a ControlFlowJoin have changed.
typedef struct {
    VariableOnEachPath *variables;
    int count;
} VariablesToMerge;

// The variables must be as they were when the join was opened.
static VariablesToMerge find_changed_variables(PyInterpreter *py,
                                               const VariableMergeAtJoin *merge) {
    CompilerMemory *workspace = py->ir->workspace;
    VariablesToMerge changed = {0};
    size_t visit = ++py->visits;
    for (int path = 0; path < merge->count; path++) {
        ChangedVariables changes = merge->paths[path]->changes;
        for (int i = 0; i < changes.count; i++) {
            PyVariable *variable = changes.bindings[i].variable;
            if (!changed.variables || variable->visit != visit) {
                PyValue *values = NEW(workspace, PyValue, merge->count);
                for (int other = 0; other < merge->count; other++)
                    values[other] = variable->value;
                variable->visit = visit;
                variable->slot = changed.count;
                *APPEND(workspace, changed.variables, changed.count) =
                    (VariableOnEachPath){variable, values};
            }
            changed.variables[variable->slot].values[path] = changes.bindings[i].value;
        }
    }
    return changed;
}

// Merges the paths' variables, and returns their merged result.
static PyValue merge_paths(PyInterpreter *py, VariableMergeAtJoin merge) {
    PyValue *results = NEW(py->ir->workspace, PyValue, merge.count);
    for (int i = 0; i < merge.count; i++)
        results[i] = merge.paths[i]->result;
    PyValue result = merge_values(&merge, results);
    VariablesToMerge changed = find_changed_variables(py, &merge);
    for (int i = 0; i < changed.count; i++) {
        VariableOnEachPath *name = &changed.variables[i];
        merge.name = name->variable->name;
        name->merged = merge_values(&merge, name->values);
        py_set_variable(py, name->variable, (PyValue){PY_UNBOUND});
    }
    for (int i = 0; i < merge.count; i++)
        py_pass_on_aliases(py, merge.paths[i]->objects);
    for (int i = 0; i < changed.count; i++)
        py_set_variable(py, changed.variables[i].variable, changed.variables[i].merged);
    return result;
}

PyValue join_close(PyInterpreter *py, ControlFlowJoin *join, PyValue result) {
    ArrayIrBuilder *ir = py->ir;
    if (!join->paths)
        return result;
    join_jump(py, join, result);
    bool is_only_path = !join->paths->next && join->paths->end == ir->last;
    py_place_label(py, join->label);
    if (is_only_path)
        return join->paths->result;
    VariableMergeAtJoin merge = {ir};
    for (IncomingControlPath *path = join->paths; path; path = path->next)
        *APPEND(ir->workspace, merge.paths, merge.count) = path;
    py_undo(py, join->start);
    return merge_paths(py, merge);
}
