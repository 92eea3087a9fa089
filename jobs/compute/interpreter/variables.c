// The scopes and variables of an array formula, with the log by which changes are taken back.
#include "base/size.h"
#include "jobs/compute/interpreter/interpreter.h"

const LiveScopeList *py_with_scope(PyInterpreter *py, const LiveScopeList *list,
                                   const PyScope *scope) {
    LiveScopeList *longer = NEW(py->ir->workspace, LiveScopeList, 1);
    *longer = (LiveScopeList){scope, list};
    return longer;
}

void py_enter_scope(PyInterpreter *py, PyScope *outer) {
    py->at.scope = NEW(py->ir->workspace, PyScope, 1);
    py->at.scope->outer = outer;
    py->at.scope->serial = py->scope_count++;
    py->at.active = py_with_scope(py, py->at.active, py->at.scope);
}

void py_hold(PyInterpreter *py, PyValue value) {
    PyScope *scope = py->at.scope;
    py_enter_scope(py, NULL);
    py_bind(py, text_of(""), value);
    py->at.scope = scope;
}

static PyVariable **bucket_of(PyScope *scope, StringView name) {
    unsigned hash = 0;
    for (size_t i = 0; i < name.size; i++)
        hash = hash * 33 + (unsigned char)name.data[i];
    return &scope->buckets[hash % SCOPE_BUCKETS];
}

static PyVariable *find_in(PyInterpreter *py, PyScope *scope, StringView name) {
    PyVariable *variable = *bucket_of(scope, name);
    for (; variable && !same_name(variable->name, name); variable = variable->next_in_bucket)
        charge_work(py->ir->workspace, 1);
    return variable;
}

void py_set_variable(PyInterpreter *py, PyVariable *variable, PyValue value) {
    if (py->log_length == py->log_capacity)
        (void)APPEND(py->ir->workspace, py->log, py->log_capacity);
    py->log[py->log_length++] = (PyVariableBinding){variable, variable->value};
    variable->value = value;
}

void py_bind(PyInterpreter *py, StringView name, PyValue value) {
    if (value.kind == PY_ZIP && name.size)
        ir_refuse(py->ir, "An iterator can be read only once, so it cannot have a name. Write "
                          "list(...) around it.");
    PyScope *scope = py->at.scope;
    PyVariable *variable = find_in(py, scope, name), **bucket = bucket_of(scope, name);
    if (!variable) {
        variable = NEW(py->ir->workspace, PyVariable, 1);
        *variable = (PyVariable){name, .scope = scope, *bucket, scope->variables};
        *bucket = scope->variables = variable;
    }
    py_set_variable(py, variable, value);
}

static noreturn void refuse_unknown_name(PyInterpreter *py, StringView name) {
    DidYouMeanSearch nearest = {.word = name};
    for (const PyScope *scope = py->at.scope; scope; scope = scope->outer)
        for (const PyVariable *known = scope->variables; known; known = known->next_in_scope)
            if (known->value.kind != PY_UNBOUND)
                nearest_offer(&nearest, known->name);
    py_builtin_name(name, &nearest);
    ArrayProgram *ir = py->ir;
    ir_refuse(ir,
              "`%.*s` has no value. %sSend it as an input, or assign to it first. NumPy's "
              "functions start with `np.`.",
              SHOWN(name),
              nearest_is_close(&nearest)
                  ? py_format(ir, "Did you mean `%.*s`? ", SHOWN(nearest.best))
                  : "");
}

PyValue py_read(PyInterpreter *py, StringView name) {
    for (PyScope *scope = py->at.scope; scope; scope = scope->outer) {
        const PyVariable *variable = find_in(py, scope, name);
        if (variable && variable->value.kind == PY_UNUSABLE)
            ir_refuse(py->ir, "%s", variable->value.text.data);
        if (variable && variable->value.kind != PY_UNBOUND)
            return variable->value;
    }
    PyValue builtin = py_builtin_name(name, NULL);
    if (builtin.kind == PY_UNBOUND)
        refuse_unknown_name(py, name);
    return builtin;
}

PyVariable *py_variable_to_change(PyInterpreter *py, StringView name) {
    py_read(py, name);
    PyVariable *variable = find_in(py, py->at.scope, name);
    if (!variable || variable->value.kind == PY_UNBOUND)
        ir_refuse(py->ir,
                  "`%.*s` belongs outside this block, and cannot be changed here. Return a new "
                  "value from the function.",
                  SHOWN(name));
    return variable;
}

ChangeLogMark py_mark(const PyInterpreter *py) {
    return (ChangeLogMark){py->log_length, py->scope_count};
}

ChangedVariables py_changes_since(PyInterpreter *py, ChangeLogMark mark) {
    ChangedVariables changes = {0};
    size_t visit = ++py->visits;
    charge_work(py->ir->workspace, py->log_length - mark.log_length);
    for (size_t i = mark.log_length; i < py->log_length; i++) {
        PyVariable *variable = py->log[i].variable;
        if (variable->visit == visit || variable->scope->serial >= mark.scope_count)
            continue;
        variable->visit = visit;
        if (!py_identical(py->ir, variable->value, py->log[i].value))
            *APPEND(py->ir->workspace, changes.bindings, changes.count) =
                (PyVariableBinding){variable, variable->value};
    }
    return changes;
}

void py_undo(PyInterpreter *py, ChangeLogMark mark) {
    for (; py->log_length > mark.log_length; py->log_length--)
        py->log[py->log_length - 1].variable->value = py->log[py->log_length - 1].value;
}

static int count_places(PyInterpreter *py, const PyValue *value, PyObjectIdentity *identity) {
    charge_work(py->ir->workspace, 1);
    int count = py_may_be_same_object(value->identity, identity);
    for (int i = 0; i < value->count; i++)
        count += count_places(py, &value->items[i], identity);
    return count;
}

const PyVariable *py_second_holder(PyInterpreter *py, PyObjectIdentity *identity,
                                   const PyVariable *known_holder) {
    const LiveScopeList *lists[] = {py->at.active, py->at.captured};
    const PyVariable *holder = known_holder;
    int places = 0;
    for (size_t i = 0; i < LENGTH(lists) && identity; i++) {
        for (const LiveScopeList *live = lists[i]; live; live = live->next) {
            for (const PyVariable *variable = live->scope->variables; variable;
                 variable = variable->next_in_scope) {
                int count = count_places(py, &variable->value, identity);
                holder = count && variable != known_holder ? variable : holder;
                places += count;
            }
        }
    }
    return places > 1 ? holder : NULL;
}
