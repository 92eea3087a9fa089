// Assignments to names, and changes to the arrays, lists and dicts that names hold.
#include "jobs/compute/interpreter/interpreter.h"
#include "jobs/compute/numpy/numpy.h"

typedef enum {
    CHANGE_ASSIGN,  // the item at the last index becomes the operand
    CHANGE_UPDATE,  // the target is combined with the operand, as by +=
    CHANGE_REPLACE, // the object that the target names takes the operand as its new contents
} PyObjectMutationKind;

// A statement's change to an object, which a variable holds directly or through indexes.
typedef struct {
    PyObjectMutationKind kind;
    PyValue operand;
    MathFunction function;
    PyValue *keys; // the indexes, from the variable inwards
    int key_count;
    PyObjectIdentity **objects; // the objects that the statement has changed
    int object_count;
} PyObjectMutation;

static PyValue updated(ArrayIrBuilder *ir, const PyObjectMutation *change, PyValue object) {
    if (object.kind == PY_ARRAY && object.identity)
        return np_in_place(ir, change->function, object, change->operand);
    // NumPy takes over `list += array`, which gives a new array.
    if (object.kind != PY_LIST || (change->operand.kind == PY_ARRAY && change->function == FN_ADD))
        return py_binary(ir, change->function, object, change->operand);
    PyValue operand = change->operand;
    if (change->function == FN_ADD) {
        operand = py_items(ir, operand);
        operand.kind = PY_LIST;
    }
    PyValue list = py_binary(ir, change->function, object, operand);
    list.identity = list.kind == PY_LIST ? object.identity : list.identity;
    return list;
}

// A tuple cannot change, but the objects in it can.
static PyValue with_changed_item(ArrayIrBuilder *ir, PyValue object, PyValue key, PyValue item) {
    if (object.kind != PY_TUPLE)
        return py_set_item(ir, object, key, item);
    PyValue list =
        py_set_item(ir, py_container(ir, PY_LIST, object.items, object.count), key, item);
    return py_container(ir, PY_TUPLE, list.items, list.count);
}

// The new value of `object`, which the variable and the first `depth` indexes lead to.
static PyValue after_change(ArrayIrBuilder *ir, PyObjectMutation *change, PyValue object,
                            int depth) {
    if (object.identity)
        *APPEND(ir->workspace, change->objects, change->object_count) = object.identity;
    if (depth == change->key_count)
        return change->kind == CHANGE_UPDATE ? updated(ir, change, object) : change->operand;
    PyValue key = change->keys[depth];
    bool is_last = depth + 1 == change->key_count;
    if (is_last && change->kind == CHANGE_ASSIGN)
        return py_set_item(ir, object, key, change->operand);
    if (is_last && change->kind == CHANGE_UPDATE && object.kind == PY_ARRAY && object.identity)
        return np_update_item(ir, change->function, object, key, change->operand);
    PyValue item = py_get_item(ir, object, key);
    if (object.kind == PY_ARRAY ? item.identity != object.identity : key.kind == PY_SLICE)
        ir_refuse(ir, "This would change only a copy. Put all the indexes in one pair of brackets, "
                      "as in x[i, j].");
    item = after_change(ir, change, item, depth + 1);
    if (is_last && change->kind == CHANGE_UPDATE)
        return py_set_item(ir, object, key, item);
    return with_changed_item(ir, object, key, item);
}

// Evaluates the target's indexes from left to right, and returns the variable before them. The
// variable's value is left held, so that a function that the statement calls cannot change it.
static PyVariable *read_path(PyInterpreter *py, const AstNode *target, PyObjectMutation *change) {
    if (target->kind == AST_NAME) {
        PyVariable *variable = py_variable_to_change(py, target->name);
        py_hold(py, variable->value);
        return variable;
    }
    if (target->kind != AST_INDEX)
        ir_refuse(py->ir, "Only a name, or an index into a name, can be changed in place.");
    PyVariable *variable = read_path(py, target->children[0], change);
    PyValue key = py_evaluate(py, target->children[1]);
    *APPEND(py->ir->workspace, change->keys, change->key_count) = key;
    return variable;
}

// `operand` is the expression that gives the change's operand, or NULL if the change has it.
static void change_target(PyInterpreter *py, const AstNode *target, PyObjectMutation change,
                          const AstNode *operand) {
    size_t held_count = py->at.held_count;
    py_hold(py, change.operand);
    PyVariable *variable = read_path(py, target, &change);
    if (operand)
        change.operand = py_evaluate(py, operand);
    py->at.held_count = held_count;
    py_set_variable(py, variable, after_change(py->ir, &change, variable->value, 0));
    for (int i = 0; i < change.object_count; i++)
        py_note_change(py, variable, change.objects[i]);
}

// Each item is held until it is assigned, since it may be a view of an array that an earlier target
// changes, as in x[0], x[1] = x[1], x[0].
static void unpack(PyInterpreter *py, const AstNode *targets, PyValue value) {
    PyValue items = py_items(py->ir, value);
    if (items.count != targets->count)
        ir_refuse(py->ir, "There are %d targets to assign to, but %d values.", targets->count,
                  items.count);
    for (int i = 0; i < items.count; i++) {
        size_t held_count = py->at.held_count;
        if (targets->children[i]->kind != AST_NAME)
            py_hold(py, (PyValue){PY_TUPLE, items.count - i - 1, items.depth, items.items + i + 1});
        py_assign(py, targets->children[i], items.items[i]);
        py->at.held_count = held_count;
    }
}

void py_assign(PyInterpreter *py, const AstNode *target, PyValue value) {
    if (target->kind == AST_NAME)
        py_bind(py, target->name, value);
    else if (target->kind == AST_LIST)
        unpack(py, target, value);
    else
        change_target(py, target, (PyObjectMutation){CHANGE_ASSIGN, value}, NULL);
}

void py_update(PyInterpreter *py, const AstNode *statement) {
    PyObjectMutation change = {CHANGE_UPDATE, .function = statement->function};
    change_target(py, statement->children[0], change, statement->children[1]);
}

void py_replace(PyInterpreter *py, const AstNode *target, PyValue changed) {
    change_target(py, target, (PyObjectMutation){CHANGE_REPLACE, changed}, NULL);
}
