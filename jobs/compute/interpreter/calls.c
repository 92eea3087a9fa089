// Defines and calls functions. Each call of a formula's own function runs its body anew.
#include "jobs/compute/interpreter/interpreter.h"

void py_define(PyInterpreter *py, const AstNode *definition) {
    int count = definition->count - 1;
    PyValue *defaults = NEW(py->ir->workspace, PyValue, count);
    for (int i = 0; i < count; i++)
        if (definition->children[i]->children[0]->kind != AST_OMITTED)
            defaults[i] = py_evaluate(py, definition->children[i]);
    PyValue function = py_container(py->ir, PY_FUNCTION, defaults, count);
    function.definition = definition;
    function.scope = py->at.scope;
    py->at.scope->is_captured = true;
    py_bind(py, definition->name, function);
}

static int find_parameter(PyInterpreter *py, const AstNode *definition, PyCallArguments arguments,
                          int argument) {
    StringView name = arguments.names[argument];
    int count = definition->count - 1, index = name.size ? 0 : argument;
    charge_work(py->ir->workspace, name.size ? (size_t)count : 0);
    while (name.size && index < count && !same_name(definition->children[index]->name, name))
        index++;
    if (index >= count && name.size)
        ir_refuse(py->ir, "`%.*s` has no parameter `%.*s`.", SHOWN(definition->name), SHOWN(name));
    if (index >= count)
        ir_refuse(py->ir, "`%.*s` has %d parameters, but is given more arguments.",
                  SHOWN(definition->name), count);
    return index;
}

static void bind_parameters(PyInterpreter *py, PyValue function, PyCallArguments arguments) {
    const AstNode *definition = function.definition;
    PyValue *values = NEW(py->ir->workspace, PyValue, function.count);
    for (int i = 0; i < arguments.count; i++) {
        int index = find_parameter(py, definition, arguments, i);
        if (values[index].kind != PY_UNBOUND)
            ir_refuse(py->ir, "`%.*s` is given `%.*s` twice.", SHOWN(definition->name),
                      SHOWN(arguments.names[i]));
        values[index] = arguments.values[i];
    }
    for (int i = 0; i < function.count; i++) {
        StringView name = definition->children[i]->name;
        if (values[i].kind == PY_UNBOUND && function.items[i].kind == PY_UNBOUND)
            ir_refuse(py->ir, "`%.*s` needs `%.*s`.", SHOWN(definition->name), SHOWN(name));
        py_bind(py, name, values[i].kind == PY_UNBOUND ? function.items[i] : values[i]);
    }
}

static PyValue call_own_function(PyInterpreter *py, PyValue function, PyCallArguments arguments) {
    PyScopeAndJumpTargets caller = py->at;
    ControlFlowJoin end = join_open(py);
    py_enter_scope(py, function.scope);
    py_declare_names(py, last_child(function.definition));
    bind_parameters(py, function, arguments);
    py->at.break_to = py->at.continue_to = NULL;
    py->at.return_to = &end;
    py_run(py, last_child(function.definition));
    PyValue result = join_close(py, &end, py_none());
    py_check_reachable(py);
    py_leave_scope(py, caller);
    return result;
}

// Calling a type converts to it, as in np.float32(0).
static PyValue call_type(ArrayIrBuilder *ir, Dtype dtype, PyCallArguments arguments) {
    if (arguments.count != 1 || arguments.names[0].size)
        ir_refuse(ir, "np.%s takes one argument.", dtype_names[dtype]);
    PyValue given = arguments.values[0];
    ArrayExpr *converted = py_to_array_of(ir, given, dtype);
    bool is_same_array =
        given.kind == PY_ARRAY && converted == given.array && converted->shape.rank;
    return is_same_array ? given : py_array(ir, converted);
}

// A method's object is its first argument.
static PyCallArguments evaluate_arguments(PyInterpreter *py, const AstNode *call,
                                          PyValue function) {
    int first = function.kind == PY_BUILTIN ? function.count : 0, count = first + call->count - 1;
    PyValue *values = NEW(py->ir->workspace, PyValue, count);
    StringView *names = NEW(py->ir->workspace, StringView, count);
    if (first)
        values[0] = function.items[0];
    for (int i = first; i < count; i++) {
        const AstNode *argument = call->children[1 + i - first];
        bool may_be_generator = !i && py_consumes_iterator(function);
        values[i] = (may_be_generator ? py_evaluate_iterable : py_evaluate)(py, argument);
        names[i] = argument->kind == AST_KEYED ? argument->name : names[i];
    }
    return (PyCallArguments){values, names, count};
}

PyValue py_evaluate_call(PyInterpreter *py, const AstNode *call, bool is_statement) {
    ArrayIrBuilder *ir = py->ir;
    const AstNode *callee = call->children[0];
    size_t held_count = py->at.held_count;
    PyValue function = py_evaluate(py, callee);
    PyCallArguments arguments = evaluate_arguments(py, call, function);
    py->at.held_count = held_count;
    if (function.kind == PY_FUNCTION) {
        py_hold(py, function); // its default values
        return call_own_function(py, function, arguments);
    }
    if (function.kind == PY_DTYPE)
        return call_type(ir, function.dtype, arguments);
    if (function.kind != PY_BUILTIN)
        ir_refuse(
            ir, "This is %s, which cannot be called. Write * for a product, and [ ] for an index.",
            py_describe(ir, function));
    if (!function.builtin->mutates)
        return py_call_builtin(ir, function.builtin, arguments);
    if (!is_statement || callee->kind != AST_ATTRIBUTE)
        ir_refuse(ir, "`%s` changes its object and gives nothing, so it needs a line of its own.",
                  function.builtin->name);
    py_replace(py, callee->children[0], py_call_builtin(ir, function.builtin, arguments));
    return py_none();
}
