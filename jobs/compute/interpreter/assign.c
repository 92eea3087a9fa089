// Assignments, and the rule that an object may change only while one variable can reach it.
#include "jobs/compute/interpreter/interpreter.h"
#include "jobs/compute/numpy/numpy.h"

typedef enum {
    CHANGE_ASSIGN,  // the item at the last index becomes the operand
    CHANGE_UPDATE,  // the target is combined with the operand, as by +=
    CHANGE_REPLACE, // the object that the target names takes the operand as its new contents
} ObjectChangeKind;

// A statement's change to an object, which a variable holds directly or through indexes.
typedef struct {
    ObjectChangeKind kind;
    PyValue operand;
    MathFunction function;
    const PyVariable *variable;
    PyValue *keys; // the indexes, from the variable inwards
    int key_count;
} ObjectChange;

static void check_one_holder(PyInterpreter *py, const ObjectChange *change, PyValue object) {
    const PyVariable *other = py_second_holder(py, object.identity, change->variable);
    if (!other)
        return;
    ArrayProgram *ir = py->ir;
    const char *sharer = !other->name.size           ? "what this statement or its loop is reading"
                         : other == change->variable ? "another of its own items"
                                                     : py_format(ir, "`%.*s`", SHOWN(other->name));
    ir_refuse(ir,
              "`%.*s` cannot be changed in place, since it shares memory with %s. Make one of them "
              "a .copy(), or assign a new array, as in x = x + 1.",
              SHOWN(change->variable->name), sharer);
}

static PyValue updated(ArrayProgram *ir, const ObjectChange *change, PyValue object) {
    if (object.kind == PY_ARRAY && object.identity)
        return np_in_place(ir, change->function, object, change->operand);
    if (object.kind != PY_LIST)
        return py_binary(ir, change->function, object, change->operand);
    PyValue operand = change->function == FN_ADD ? py_items(ir, change->operand) : change->operand;
    operand.kind = change->function == FN_ADD ? PY_LIST : operand.kind;
    PyValue list = py_binary(ir, change->function, object, operand);
    list.identity = list.kind == PY_LIST ? object.identity : list.identity;
    return list;
}

// The new value of `object`, which the variable and the first `depth` indexes lead to.
static PyValue after_change(PyInterpreter *py, const ObjectChange *change, PyValue object,
                            int depth) {
    ArrayProgram *ir = py->ir;
    check_one_holder(py, change, object);
    if (depth == change->key_count)
        return change->kind == CHANGE_UPDATE ? updated(ir, change, object) : change->operand;
    PyValue key = change->keys[depth];
    bool is_last = depth + 1 == change->key_count;
    if (is_last && change->kind == CHANGE_ASSIGN)
        return py_set_item(ir, object, key, change->operand);
    if (is_last && change->kind == CHANGE_UPDATE && object.kind == PY_ARRAY && object.identity)
        return np_update_item(ir, change->function, object, key, change->operand);
    PyValue item = py_get_item(ir, object, key);
    if (object.kind == PY_ARRAY && item.identity != object.identity)
        ir_refuse(ir, "This would change only a copy. Put all the indexes in one pair of brackets, "
                      "as in x[i, j].");
    return py_set_item(ir, object, key, after_change(py, change, item, depth + 1));
}

// Evaluates the target's indexes from left to right, and returns the name before them.
static StringView read_path(PyInterpreter *py, const AstNode *target, ObjectChange *change) {
    if (target->kind == AST_NAME)
        return target->name;
    if (target->kind != AST_INDEX)
        ir_refuse(py->ir, "Only a name, or an index into a name, can be changed in place.");
    StringView name = read_path(py, target->children[0], change);
    PyValue key = py_evaluate(py, target->children[1]);
    *APPEND(py->ir->workspace, change->keys, change->key_count) = key;
    return name;
}

static void change_target(PyInterpreter *py, const AstNode *target, ObjectChange change) {
    PyVariable *variable = py_variable_to_change(py, read_path(py, target, &change));
    change.variable = variable;
    py_set_variable(py, variable, after_change(py, &change, variable->value, 0));
}

// Each item is held until it is assigned, since it may be a view of an array that an earlier target
// changes, as in x[0], x[1] = x[1], x[0].
static void unpack(PyInterpreter *py, const AstNode *targets, PyValue value) {
    PyValue items = py_items(py->ir, value);
    if (items.count != targets->count)
        ir_refuse(py->ir, "There are %d targets to assign to, but %d values.", targets->count,
                  items.count);
    for (int i = 0; i < items.count; i++) {
        const LiveScopeList *active = py->at.active;
        if (targets->children[i]->kind != AST_NAME)
            py_hold(py, (PyValue){PY_TUPLE, items.count - i - 1, items.depth, items.items + i + 1});
        py_assign(py, targets->children[i], items.items[i]);
        py->at.active = active;
    }
}

void py_assign(PyInterpreter *py, const AstNode *target, PyValue value) {
    if (target->kind == AST_NAME)
        py_bind(py, target->name, value);
    else if (target->kind == AST_LIST)
        unpack(py, target, value);
    else
        change_target(py, target, (ObjectChange){CHANGE_ASSIGN, value});
}

void py_update(PyInterpreter *py, const AstNode *target, MathFunction function, PyValue operand) {
    change_target(py, target, (ObjectChange){CHANGE_UPDATE, operand, function});
}

void py_replace(PyInterpreter *py, const AstNode *target, PyValue changed) {
    change_target(py, target, (ObjectChange){CHANGE_REPLACE, changed});
}
