// Keeps track of which names may reach the same array, list or dict.
//
// A change gives a new value to one variable only. Any other variable that may reach the object is
// then out of date, and becomes PY_UNUSABLE, so the formula is refused if it reads that variable.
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

static void note_items(PyInterpreter *py, const PyValue *container, int first) {
    charge_work(py->ir->workspace, 2 * (size_t)(container->count - first));
    for (int i = first; i < container->count; i++) {
        const PyValue *item = &container->items[i];
        if (item->kind == PY_ZIP)
            py_refuse_kept_iterator(py->ir);
        if (item->identity)
            item->identity->may_be_shared = true;
        note_items(py, item, 0);
    }
}

void py_note_holder(PyInterpreter *py, const PyVariable *variable, PyValue value) {
    if (value.kind == PY_ZIP)
        py_refuse_kept_iterator(py->ir);
    if (value.identity) {
        PyObjectIdentity *object = value.identity;
        object->may_be_shared |= object->holder && object->holder != variable;
        object->holder = variable;
    }
    bool has_same_items = value.items == variable->value.items;
    note_items(py, &value, has_same_items ? MIN(variable->value.count, value.count) : 0);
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

// A search for the holders of an object.
typedef struct {
    PyInterpreter *py;
    const PyObjectIdentity *object;
    bool counts_aliases;
    PyVariable **holders; // the variables found so far
    int holder_count;
} HolderSearch;

// How many times the object occurs in a value.
static int count_places(const HolderSearch *search, const PyValue *value) {
    charge_work(search->py->ir->workspace, 2);
    int count = search->counts_aliases && value->identity
                    ? are_aliases(search->py, value->identity, search->object)
                    : value->identity == search->object;
    for (int i = 0; i < value->count; i++)
        count += count_places(search, &value->items[i]);
    return count;
}

static bool is_held_without_name(const HolderSearch *search) {
    for (size_t i = 0; i < search->py->at.held_count; i++)
        if (count_places(search, &search->py->held[i]))
            return true;
    return false;
}

static void find_holders(HolderSearch *search) {
    CompilerMemory *workspace = search->py->ir->workspace;
    const LiveScopeList *lists[] = {search->py->at.active, search->py->at.captured};
    for (size_t i = 0; i < LENGTH(lists); i++) {
        for (const LiveScopeList *live = lists[i]; live; live = live->next) {
            charge_work(workspace, 1);
            for (PyVariable *other = live->scope->variables; other; other = other->next_in_scope)
                if (count_places(search, &other->value))
                    *APPEND(workspace, search->holders, search->holder_count) = other;
        }
    }
}

static noreturn void refuse_change(ArrayProgram *ir, StringView name, const char *sharer) {
    ir_refuse(ir,
              "`%.*s` cannot be changed in place, since it shares memory with %s. Make one of them "
              "a .copy(), or assign a new array, as in x = x + 1.",
              SHOWN(name), sharer);
}

void py_note_change(PyInterpreter *py, const PyVariable *variable, PyObjectIdentity *object) {
    ArrayProgram *ir = py->ir;
    HolderSearch search = {py, object, .counts_aliases = true};
    if (is_held_without_name(&search))
        refuse_change(ir, variable->name, "a value that a statement or a loop is still reading");
    if (!object->may_be_shared && !object->alias_count)
        return;
    if (count_places(&search, &variable->value) > 1)
        refuse_change(ir, variable->name, "another of its own items");
    find_holders(&search);
    for (int i = 0; i < search.holder_count; i++) {
        PyVariable *other = search.holders[i];
        if (other == variable)
            continue;
        PyValue stale = py_unusable(
            ir,
            "`%.*s` cannot be read here, since it shares memory with `%.*s`, which line %d changes "
            "in place. Make one of them a .copy(), or assign a new array, as in x = x + 1 or "
            "x = f(x).",
            SHOWN(other->name), SHOWN(variable->name), ir->workspace->location.line);
        py_set_variable(py, other, stale);
    }
}

static bool is_held(PyInterpreter *py, const PyObjectIdentity *object) {
    HolderSearch search = {py, object};
    if (is_held_without_name(&search))
        return true;
    if (!object->may_be_shared)
        return object->holder && object->holder->value.identity == object;
    find_holders(&search);
    return search.holder_count > 0;
}

void py_add_successor(ArrayProgram *ir, ObjectSuccessions *path, PyObjectIdentity *object,
                      PyObjectIdentity *successor) {
    if (object && successor)
        *APPEND(ir->workspace, path->pairs, path->count) = (ObjectSuccession){object, successor};
}

// Lists what `successor` is an alias of, given that it takes over an object that may be `object`.
static void find_aliases(PyInterpreter *py, PyObjectIdentity *object, PyObjectIdentity *successor,
                         ObjectSuccessions *found) {
    if (is_held(py, object))
        py_add_successor(py->ir, found, object, successor);
    for (const ObjectSuccession *other = object->successions; other; other = other->next)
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

bool py_pass_on_aliases(PyInterpreter *py, ObjectSuccessions path) {
    ObjectSuccessions found = {0};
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
