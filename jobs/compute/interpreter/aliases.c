// Keeps track of which names may reach the same array, list or dict.
//
// A change gives a new value to one variable only. Any other variable that may reach the object is
// then out of date, and becomes PY_UNUSABLE, so the change is refused if the formula reads that
// variable.
//
// Where paths meet, a name's object gets a new identity. That is an alias of whatever still holds
// the object on any of the paths. The relation is not transitive: `x if c else y` is an alias of
// both `x` and `y`, which stay apart.
#include "base/size.h"
#include "jobs/compute/interpreter/interpreter.h"

void py_hold(PyInterpreter *py, PyValue value) {
    if (!value.identity && !value.count)
        return;
    if (py->at.held_count == py->held_capacity)
        (void)APPEND(py->ir->workspace, py->held, py->held_capacity);
    py->held[py->at.held_count++] = value;
}

// A variable in the list of an object's holders.
typedef struct PyObjectHolderVariable {
    PyVariable *variable;
    struct PyObjectHolderVariable *next;
} PyObjectHolderVariable;

// Adds the variable to the holders of a value, and of its items from `first_item` on.
static void add_holder(ArrayIrBuilder *ir, PyVariable *variable, const PyValue *value,
                       int first_item) {
    charge_work(ir->workspace, 2);
    if (value->kind == PY_ZIP)
        py_refuse_kept_iterator(ir);
    PyObjectIdentity *object = value->identity;
    if (object && !(object->holders && object->holders->variable == variable)) {
        PyObjectHolderVariable *holder = NEW(ir->workspace, PyObjectHolderVariable, 1);
        *holder = (PyObjectHolderVariable){variable, object->holders};
        object->holders = holder;
    }
    for (int i = first_item; i < value->count; i++)
        add_holder(ir, variable, &value->items[i], 0);
}

void py_store(PyInterpreter *py, PyVariable *variable, PyValue value) {
    bool has_same_items = value.items == variable->value.items;
    add_holder(py->ir, variable, &value, has_same_items ? variable->value.count : 0);
    variable->value = value;
}

static bool are_aliases(PyInterpreter *py, const PyObjectIdentity *a, const PyObjectIdentity *b) {
    if (a->alias_count > b->alias_count)
        return are_aliases(py, b, a);
    charge_work(py->ir->workspace, (size_t)a->alias_count);
    for (int i = 0; i < a->alias_count; i++)
        if (a->aliases[i] == b)
            return true;
    return a == b;
}

// How many times an identity occurs in a value, with or without its aliases.
static int count_places(PyInterpreter *py, const PyValue *value, const PyObjectIdentity *object,
                        bool counts_aliases) {
    charge_work(py->ir->workspace, 2);
    int count = counts_aliases && value->identity ? are_aliases(py, value->identity, object)
                                                  : value->identity == object;
    for (int i = 0; i < value->count; i++)
        count += count_places(py, &value->items[i], object, counts_aliases);
    return count;
}

static bool is_held_without_name(PyInterpreter *py, const PyObjectIdentity *object,
                                 bool counts_aliases) {
    for (size_t i = 0; i < py->at.held_count; i++)
        if (count_places(py, &py->held[i], object, counts_aliases))
            return true;
    return false;
}

// A variable other than `ignored` that holds this very identity, or NULL. Variables that do not
// hold it are dropped from its list on the way.
static PyVariable *find_holder(PyInterpreter *py, PyObjectIdentity *object,
                               const PyVariable *ignored) {
    bool has_met_ignored = false;
    for (PyObjectHolderVariable **link = &object->holders; *link;) {
        PyVariable *variable = (*link)->variable;
        if (variable != ignored && !variable->scope->has_ended &&
            count_places(py, &variable->value, object, false))
            return variable;
        if (variable == ignored && !has_met_ignored)
            link = &(*link)->next;
        else
            *link = (*link)->next;
        has_met_ignored |= variable == ignored;
    }
    return NULL;
}

static noreturn void refuse_change(ArrayIrBuilder *ir, StringView name, const char *sharer) {
    ir_refuse(ir,
              "`%.*s` cannot be changed in place, since it shares memory with %s. Make one of them "
              "a .copy(), or assign a new array, as in x = x + 1.",
              SHOWN(name), sharer);
}

static void make_others_unusable(PyInterpreter *py, const PyVariable *changed,
                                 PyObjectIdentity *object) {
    ArrayIrBuilder *ir = py->ir;
    charge_work(ir->workspace, 2);
    for (PyVariable *other; (other = find_holder(py, object, changed));) {
        PyValue stale = py_unusable(
            ir,
            "`%.*s` cannot be changed in place, since it shares memory with `%.*s`, which is read "
            "later. Make one of them a .copy(), or assign a new array, as in x = x + 1 or x = "
            "f(x).",
            SHOWN(changed->name), SHOWN(other->name));
        stale.blamed = ir->workspace->location;
        py_set_variable(py, other, stale);
    }
}

void py_note_change(PyInterpreter *py, const PyVariable *variable, PyObjectIdentity *object) {
    if (is_held_without_name(py, object, true))
        refuse_change(py->ir, variable->name,
                      "a value that a statement or a loop is still reading");
    if (count_places(py, &variable->value, object, true) > 1)
        refuse_change(py->ir, variable->name, "another of its own items");
    make_others_unusable(py, variable, object);
    for (int i = 0; i < object->alias_count; i++)
        make_others_unusable(py, variable, object->aliases[i]);
}

void py_add_successor(ArrayIrBuilder *ir, PyJoinIdentityMappingList *path, PyObjectIdentity *object,
                      PyObjectIdentity *successor) {
    if (object && successor)
        *APPEND(ir->workspace, path->pairs, path->count) =
            (PyObjectIdentityAtJoin){object, successor};
}

// Lists what `successor` is an alias of, given that it takes over an object that may be `object`.
static void find_aliases(PyInterpreter *py, PyObjectIdentity *object, PyObjectIdentity *successor,
                         PyJoinIdentityMappingList *found) {
    if (is_held_without_name(py, object, false) || find_holder(py, object, NULL))
        py_add_successor(py->ir, found, object, successor);
    for (const PyObjectIdentityAtJoin *other = object->successions; other; other = other->next)
        if (other->successor != successor)
            py_add_successor(py->ir, found, other->successor, successor);
    charge_work(py->ir->workspace, 2);
}

// Returns whether the two were not aliases before.
static bool make_aliases(PyInterpreter *py, PyObjectIdentity *a, PyObjectIdentity *b) {
    if (are_aliases(py, a, b))
        return false;
    *APPEND(py->ir->workspace, a->aliases, a->alias_count) = b;
    *APPEND(py->ir->workspace, b->aliases, b->alias_count) = a;
    return true;
}

bool py_pass_on_aliases(PyInterpreter *py, PyJoinIdentityMappingList path) {
    PyJoinIdentityMappingList found = {0};
    for (int i = 0; i < path.count; i++) {
        path.pairs[i].next = path.pairs[i].object->successions;
        path.pairs[i].object->successions = &path.pairs[i];
    }
    for (int i = 0; i < path.count; i++) {
        PyObjectIdentity *object = path.pairs[i].object;
        find_aliases(py, object, path.pairs[i].successor, &found);
        for (int alias = 0; alias < object->alias_count; alias++)
            find_aliases(py, object->aliases[alias], path.pairs[i].successor, &found);
    }
    for (int i = 0; i < path.count; i++)
        path.pairs[i].object->successions = NULL;
    bool has_news = false;
    for (int i = 0; i < found.count; i++)
        has_news |= make_aliases(py, found.pairs[i].object, found.pairs[i].successor);
    return has_news;
}
