// The scopes and variables of an array formula, with the log by which changes are taken back.
#include "base/size.h"
#include "jobs/compute/interpreter/interpreter.h"

enum { MIN_BUCKETS = 8 };

void py_enter_scope(PyInterpreter *py, PyScope *outer) {
    py->at.scope = NEW(py->ir->workspace, PyScope, 1);
    py->at.scope->outer = outer;
    py->at.scope->serial = py->scope_count++;
}

void py_leave_scope(PyInterpreter *py, PyScopeAndJumpTargets caller) {
    py->at.scope->has_ended = !py->at.scope->is_captured;
    py->at = caller;
}

static PyVariable **bucket_of(const PyScope *scope, StringView name) {
    unsigned hash = 0;
    for (size_t i = 0; i < name.size; i++)
        hash = hash * 131 + (unsigned char)name.data[i];
    return &scope->buckets[hash % scope->bucket_count];
}

static PyVariable *find_in(PyInterpreter *py, const PyScope *scope, StringView name) {
    size_t work = 1 + name.size / 4;
    charge_work(py->ir->workspace, work);
    PyVariable *variable = scope->buckets ? *bucket_of(scope, name) : NULL;
    for (; variable && !same_name(variable->name, name); variable = variable->next_in_bucket)
        charge_work(py->ir->workspace, work);
    return variable;
}

static PyVariable *find_visible(PyInterpreter *py, StringView name) {
    PyVariable *variable = NULL;
    for (const PyScope *scope = py->at.scope; scope && !variable; scope = scope->outer)
        variable = find_in(py, scope, name);
    return variable;
}

static void add_to_bucket(PyVariable *variable) {
    PyVariable **bucket = bucket_of(variable->scope, variable->name);
    variable->next_in_bucket = *bucket;
    *bucket = variable;
}

static PyVariable *declare(PyInterpreter *py, StringView name) {
    PyScope *scope = py->at.scope;
    PyVariable *variable = find_in(py, scope, name);
    if (variable)
        return variable;
    if (scope->variable_count++ == scope->bucket_count) {
        scope->bucket_count = MAX(2 * scope->bucket_count, MIN_BUCKETS);
        scope->buckets = NEW(py->ir->workspace, PyVariable *, scope->bucket_count);
        for (PyVariable *known = scope->variables; known; known = known->next_in_scope)
            add_to_bucket(known);
    }
    variable = NEW(py->ir->workspace, PyVariable, 1);
    *variable = (PyVariable){name, .scope = scope, .next_in_scope = scope->variables};
    scope->variables = variable;
    add_to_bucket(variable);
    return variable;
}

static void declare_target(PyInterpreter *py, const AstNode *target) {
    charge_work(py->ir->workspace, 1);
    if (target->kind == AST_NAME)
        declare(py, target->name);
    for (int i = 0; target->kind == AST_LIST && i < target->count; i++)
        declare_target(py, target->children[i]);
}

void py_declare_names(PyInterpreter *py, const AstNode *node) {
    charge_work(py->ir->workspace, 2);
    switch (node->kind) {
    case AST_DEF:
    case AST_IMPORT: declare(py, node->name); break;
    case AST_ASSIGN:
        for (int i = 0; i < node->count - 1; i++)
            declare_target(py, node->children[i]);
        break;
    case AST_UPDATE:
    case AST_FOR_CLAUSE: declare_target(py, node->children[0]); break;
    case AST_FOR:
        declare_target(py, node->children[0]);
        py_declare_names(py, last_child(node));
        break;
    case AST_BODY:
    case AST_IF:
    case AST_WHILE:
        for (int i = 0; i < node->count; i++)
            py_declare_names(py, node->children[i]);
        break;
    default: break;
    }
}

bool py_is_declared(PyInterpreter *py, StringView name) {
    return find_in(py, py->at.scope, name) != NULL;
}

void py_set_variable(PyInterpreter *py, PyVariable *variable, PyValue value) {
    if (py->log_length == py->log_capacity)
        (void)APPEND(py->ir->workspace, py->log, py->log_capacity);
    py->log[py->log_length++] = (PyVariableBinding){variable, variable->value};
    py_store(py, variable, value);
}

void py_bind(PyInterpreter *py, StringView name, PyValue value) {
    py_set_variable(py, declare(py, name), value);
}

static noreturn void refuse_unknown_name(PyInterpreter *py, StringView name) {
    DidYouMeanSearch nearest = {.word = name};
    for (const PyScope *scope = py->at.scope; scope; scope = scope->outer)
        for (const PyVariable *known = scope->variables; known; known = known->next_in_scope)
            if (known->value.kind != PY_UNBOUND)
                nearest_offer(&nearest, known->name);
    py_builtin_name(name, &nearest);
    py_refuse_unknown_name(py->ir, &nearest);
}

PyValue py_read(PyInterpreter *py, StringView name) {
    const PyVariable *variable = find_visible(py, name);
    if (variable)
        py_check_usable(py->ir, variable->value);
    if (variable && variable->value.kind != PY_UNBOUND)
        return variable->value;
    if (variable && variable->scope->outer)
        ir_refuse(py->ir,
                  "`%.*s` has no value here. A name that a function assigns to belongs to that "
                  "function throughout, so pass the value in, and return the new one.",
                  SHOWN(name));
    PyValue builtin = py_builtin_name(name, NULL);
    if (builtin.kind == PY_UNBOUND)
        refuse_unknown_name(py, name);
    return builtin;
}

PyVariable *py_variable_to_change(PyInterpreter *py, StringView name) {
    py_read(py, name);
    PyVariable *variable = find_visible(py, name);
    if (!variable || variable->value.kind == PY_UNBOUND)
        ir_refuse(py->ir, "`%.*s` is built in, and cannot be changed.", SHOWN(name));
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
    while (py->log_length > mark.log_length) {
        PyVariableBinding before = py->log[--py->log_length];
        py_store(py, before.variable, before.value);
    }
}
