// The interpreter that runs an array formula while compiling it. It carries out at once whatever is
// known, such as calls, tuples and arithmetic on shapes, and adds to the IR (ir/ir.h) whatever
// depends on the values of arrays.
//
// These things always hold:
// - The only mutable state is the variables' values, and every change to one is logged. So the
//   interpreter can take back a branch or a loop's body, and can tell what it changed.
// - Changing an array or a list binds a new value to one variable. Any other variable that could
//   see the change becomes PY_UNUSABLE, and so values need no sharing to act as Python's do.
// - Where paths that depend on computed values meet, a name keeps its shape and type, or else
//   becomes PY_UNUSABLE.
#pragma once

#include "formula/syntax.h"
#include "jobs/compute/python/value.h"

typedef struct PyScope PyScope;
typedef struct PyVariable PyVariable;

// A name in one scope of an array formula.
struct PyVariable {
    StringView name;
    PyValue value;
    const PyScope *scope;
    PyVariable *next_in_bucket, *next_in_scope;
    // A walk over variables sets `visit` to a number of its own, and may then use `slot`.
    size_t visit;
    int slot;
};

// The variables of the formula's top level, of one call or of one comprehension.
struct PyScope {
    PyScope *outer; // where names that this scope lacks are looked up
    size_t serial;  // scopes are numbered in the order in which they are made
    PyVariable *variables;
    PyVariable **buckets; // a hash table of the variables, which grows with their count
    size_t variable_count, bucket_count;
    bool is_captured; // a function was defined in the scope, and may outlive the scope's call
    bool has_ended;   // nothing can read the scope's variables any more
};

// A variable with a value that it has or had.
typedef struct {
    PyVariable *variable;
    PyValue value;
} PyVariableBinding;

// The variables that have changed since some moment, with their values.
typedef struct {
    PyVariableBinding *bindings;
    int count;
} ChangedVariables;

// A moment in the interpreter's log of changes to variables.
typedef struct {
    size_t log_length, scope_count;
} ChangeLogMark;

typedef struct IncomingControlPath IncomingControlPath;

// A place where paths of control flow meet: the end of an `if`, of a loop, of a loop's body or of a
// function.
typedef struct {
    ChangeLogMark start; // the moment before the paths parted
    const ArrayIrLoop *loop;
    ArrayIrLabel *label;
    IncomingControlPath *paths; // the paths that have jumped here so far
} ControlFlowJoin;

// Where in an array formula the interpreter is.
typedef struct {
    PyScope *scope;
    size_t held_count; // how many of the interpreter's `held` values are in use
    ControlFlowJoin *break_to, *continue_to, *return_to;
    bool is_reachable;
    int depth;         // how deeply expressions, statements and calls nest here
    double iterations; // how many times the enclosing counted loops run this place
} PyScopeAndJumpTargets;

// The state of interpreting one array formula.
typedef struct {
    ArrayIrBuilder *ir;
    PyScopeAndJumpTargets at;
    PyVariableBinding *log; // for each change to a variable, the value that it had before
    size_t log_length, log_capacity, scope_count, visits;
    PyValue *held; // a stack of the values with no name that unfinished statements will still read
    size_t held_capacity;
    // How many loop iterations the compiler has unrolled that added no work to the IR.
    size_t plain_iterations;
    bool prefers_unrolling, has_rolled_loop;
} PyInterpreter;

// Variables (variables.c)

// Makes a new scope the present one.
void py_enter_scope(PyInterpreter *py, PyScope *outer);
// Ends the call or the comprehension that the present scope belongs to.
void py_leave_scope(PyInterpreter *py, PyScopeAndJumpTargets caller);
// Gives the present scope a variable with no value for each name that a statement or a clause
// assigns to. As in Python, such a name hides any outer name throughout the scope.
void py_declare_names(PyInterpreter *py, const AstNode *node);
// Whether the present scope itself has a variable of that name.
bool py_is_declared(PyInterpreter *py, StringView name);

void py_bind(PyInterpreter *py, StringView name, PyValue value);
void py_set_variable(PyInterpreter *py, PyVariable *variable, PyValue value);
// The value of a variable or of a built-in name.
PyValue py_read(PyInterpreter *py, StringView name);
// The variable whose object a statement is about to change.
PyVariable *py_variable_to_change(PyInterpreter *py, StringView name);

ChangeLogMark py_mark(const PyInterpreter *py);
// Only variables of the scopes that existed at the mark count.
ChangedVariables py_changes_since(PyInterpreter *py, ChangeLogMark mark);
void py_undo(PyInterpreter *py, ChangeLogMark mark);

// Objects that several names may reach (aliases.c)

// Counts a value with no name as a holder of its objects, until `at.held_count` is restored.
void py_hold(PyInterpreter *py, PyValue value);
// Gives a variable a value, without logging the change.
void py_store(PyInterpreter *py, PyVariable *variable, PyValue value);
// Must be called once an object within the variable has been changed. Makes the object's other
// holders unusable, or refuses the formula.
void py_note_change(PyInterpreter *py, const PyVariable *variable, PyObjectIdentity *object);

// An object on one path of control flow, and the new identity that it has where paths meet.
typedef struct PyObjectIdentityAtJoin {
    PyObjectIdentity *object, *successor;
    const struct PyObjectIdentityAtJoin *next; // the next succession of the same object
} PyObjectIdentityAtJoin;

// The objects that one path of control flow passes on.
typedef struct {
    PyObjectIdentityAtJoin *pairs;
    int count;
} PyJoinIdentityMappingList;

void py_add_successor(ArrayIrBuilder *ir, PyJoinIdentityMappingList *path, PyObjectIdentity *object,
                      PyObjectIdentity *successor);
// Makes each successor an alias of all that may be its object on this path. The variables that the
// successors go to must have no value meanwhile. Returns whether any alias is new.
bool py_pass_on_aliases(PyInterpreter *py, PyJoinIdentityMappingList path);

// Modules and built-in names (library.c, builtins.c, missing_names.c)

// Returns PY_UNBOUND if there is no such name. Offers every built-in name to `nearest`.
PyValue py_builtin_name(StringView name, DidYouMeanSearch *nearest);
PyValue py_attribute(ArrayIrBuilder *ir, PyValue object, StringView name);
PyValue py_import(ArrayIrBuilder *ir, const AstNode *import);
// For these two, `nearest` has the missing name, and has been offered all the names that exist.
const char *py_advice_for_attribute(ArrayIrBuilder *ir, const DidYouMeanSearch *nearest);
noreturn void py_refuse_unknown_name(ArrayIrBuilder *ir, const DidYouMeanSearch *nearest);
extern const PyBuiltinFunctionEntry python_functions[], list_methods[];
// Whether a function reads all of an iterator at once, so that a list can stand in for a generator.
bool py_consumes_iterator(PyValue function);
// Whether a function is zip or enumerate.
bool py_zips(PyValue function);
noreturn void py_refuse_kept_iterator(ArrayIrBuilder *ir);

// Operators on any values (operators.c)

PyValue py_unary(ArrayIrBuilder *ir, MathFunction function, PyValue a);
PyValue py_binary(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b);
PyValue py_get_item(ArrayIrBuilder *ir, PyValue object, PyValue key);
// The object after `object[key] = value`.
PyValue py_set_item(ArrayIrBuilder *ir, PyValue object, PyValue key, PyValue value);

// Expressions and calls (expressions.c, calls.c)

// Makes `node` the place that errors point to, one level deeper. The caller lowers `at.depth`
// again.
void py_descend(PyInterpreter *py, const AstNode *node);
// The value stays held (py_hold) until the expression or statement around the node is finished.
PyValue py_evaluate(PyInterpreter *py, const AstNode *node);
// The same for a value that is at once read to its end, and so may be a generator.
PyValue py_evaluate_iterable(PyInterpreter *py, const AstNode *node);
// `is_statement` allows a method that changes its object, such as list.append.
PyValue py_evaluate_call(PyInterpreter *py, const AstNode *call, bool is_statement);
void py_define(PyInterpreter *py, const AstNode *definition);

// Statements (statements.c, assign.c, loops.c)

void py_run(PyInterpreter *py, const AstNode *statement);
// Refuses the formula if no path leads on from here, because a loop never ends.
void py_check_reachable(PyInterpreter *py);
void py_assign(PyInterpreter *py, const AstNode *target, PyValue value);
// Runs `target += operand`, or the like with another operator.
void py_update(PyInterpreter *py, const AstNode *statement);
// Gives `target` the value that a method such as list.append has changed it to.
void py_replace(PyInterpreter *py, const AstNode *target, PyValue changed);
void py_run_loop(PyInterpreter *py, const AstNode *loop);

// Branches and joins (branches.c, joins.c)

// These jump to the label if the truth of a test, or of a value, is `when`.
void py_branch_if(PyInterpreter *py, const AstNode *test, bool when, ArrayIrLabel *label);
void py_branch_on(PyInterpreter *py, PyValue value, bool when, ArrayIrLabel *label);
void py_place_label(PyInterpreter *py, ArrayIrLabel *label);
// Runs an `if` statement, or evaluates `a if test else b`.
PyValue py_choose(PyInterpreter *py, const AstNode *node);
// Evaluates `and`, `or` or a chain of comparisons.
PyValue py_short_circuit(PyInterpreter *py, const AstNode *node);

ControlFlowJoin join_open(PyInterpreter *py);
// Takes the present path to the join, if the present place is reachable. `result` is the value
// that the path gives to the expression or the call that the join ends.
void join_jump(PyInterpreter *py, ControlFlowJoin *join, PyValue result);
// Merges the variables of all the paths, the present one included, and returns their result.
PyValue join_close(PyInterpreter *py, ControlFlowJoin *join, PyValue result);

// Whether one variable of the IR could hold either of two numbers or arrays.
bool py_have_same_type(PyValue a, PyValue b);
// A variable of the IR that has the type of a number or an array, and as yet no identity.
PyValue py_variable_like(ArrayIrBuilder *ir, PyValue value, bool is_carried);
// The PY_UNUSABLE for a name, or with no name an expression, that is `a` or `b` by the path taken.
PyValue py_conflict(ArrayIrBuilder *ir, StringView name, PyValue a, PyValue b);
