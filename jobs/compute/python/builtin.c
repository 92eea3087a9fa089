// Matches the arguments of a call to the parameters of a built-in function.
#include <assert.h>

#include "jobs/compute/python/value.h"

// One parameter of a built-in function, as read from its table row.
typedef struct {
    StringView name;
    bool is_optional, is_unsupported, takes_rest, must_be_named;
} BuiltinParameter;

static int read_parameters(const PyBuiltinFunctionEntry *builtin, BuiltinParameter *parameters) {
    int count = 0;
    bool is_after_star = false;
    for (StringView rest = text_of(builtin->parameters); rest.size;) {
        StringView word = text_split(&rest, text_of(" "));
        BuiltinParameter parameter = {.is_optional = word.data[word.size - 1] == '?',
                                      .is_unsupported = *word.data == '-',
                                      .takes_rest = *word.data == '*',
                                      .must_be_named = is_after_star};
        is_after_star |= parameter.takes_rest;
        parameter.name = text_after(word, parameter.is_unsupported || parameter.takes_rest);
        parameter.name.size -= parameter.is_optional;
        assert(count < MAX_BUILTIN_PARAMETERS);
        if (parameter.name.size)
            parameters[count++] = parameter;
    }
    return count;
}

// The parameters that Kiln has, for a message.
static const char *list_parameters(ArrayIrBuilder *ir, const BuiltinParameter *parameters,
                                   int count) {
    const char *list = "";
    for (int i = 0; i < count; i++)
        if (!parameters[i].is_unsupported)
            list = py_format(ir, "%s%s%.*s", list, *list ? ", " : "", SHOWN(parameters[i].name));
    return list;
}

static int find_parameter(const BuiltinParameter *parameters, int count, StringView name) {
    int index = 0;
    while (index < count && !same_name(parameters[index].name, name))
        index++;
    return index;
}

static void bind_named(PyBuiltinCall *call, const BuiltinParameter *parameters, int count,
                       StringView name, PyValue value) {
    int index = find_parameter(parameters, count, name);
    bool is_known = index < count && !parameters[index].takes_rest;
    if (is_known && call->arguments[index].kind != PY_UNBOUND)
        ir_refuse(call->ir, "`%s` is given `%.*s` twice.", call->builtin->name, SHOWN(name));
    if (!is_known || (parameters[index].is_unsupported && value.kind != PY_NONE))
        ir_refuse(call->ir, "`%s` takes no `%.*s` here. Its parameters are (%s).%s",
                  call->builtin->name, SHOWN(name), list_parameters(call->ir, parameters, count),
                  text_is(name, "out") ? " Assign its result with =." : "");
    call->arguments[index] = value;
}

// Returns how many arguments were given by position.
static int bind_positional(PyBuiltinCall *call, const BuiltinParameter *parameters, int count,
                           PyCallArguments arguments) {
    int given = 0, next = 0;
    while (given < arguments.count && !arguments.names[given].size)
        given++;
    for (int i = 0; i < count && !parameters[i].must_be_named; i++) {
        if (parameters[i].takes_rest) {
            call->arguments[i] =
                py_container(call->ir, PY_TUPLE, arguments.values + next, given - next);
            next = given;
        } else if (next < given) {
            bind_named(call, parameters, count, parameters[i].name, arguments.values[next++]);
        }
    }
    if (next < given)
        ir_refuse(call->ir, "`%s` is given too many arguments. Its parameters are (%s).",
                  call->builtin->name, list_parameters(call->ir, parameters, count));
    return given;
}

PyValue py_call_builtin(ArrayIrBuilder *ir, const PyBuiltinFunctionEntry *builtin,
                        PyCallArguments arguments) {
    BuiltinParameter parameters[MAX_BUILTIN_PARAMETERS];
    int count = read_parameters(builtin, parameters);
    PyBuiltinCall call = {ir, builtin};
    for (int i = bind_positional(&call, parameters, count, arguments); i < arguments.count; i++)
        bind_named(&call, parameters, count, arguments.names[i], arguments.values[i]);
    for (int i = 0; i < count; i++)
        if (call.arguments[i].kind == PY_UNBOUND && !parameters[i].is_optional &&
            !parameters[i].is_unsupported)
            ir_refuse(ir, "`%s` needs `%.*s`. Its parameters are (%s).", builtin->name,
                      SHOWN(parameters[i].name), list_parameters(ir, parameters, count));
    return builtin->call(&call);
}

PyValue py_argument(const PyBuiltinCall *call, const char *name) {
    BuiltinParameter parameters[MAX_BUILTIN_PARAMETERS];
    int count = read_parameters(call->builtin, parameters);
    int index = find_parameter(parameters, count, text_of(name));
    return index < count ? call->arguments[index] : (PyValue){PY_UNBOUND};
}

bool py_has_argument(const PyBuiltinCall *call, const char *name) {
    return py_is_given(py_argument(call, name));
}

static const char *quoted(const PyBuiltinCall *call, const char *name) {
    return py_format(call->ir, "`%s`", name);
}

ArrayExpr *py_array_argument(const PyBuiltinCall *call, const char *name) {
    return py_to_array(call->ir, py_argument(call, name));
}

int64_t py_integer_argument(const PyBuiltinCall *call, const char *name, int64_t fallback) {
    PyValue value = py_argument(call, name);
    return py_is_given(value) ? py_to_integer(call->ir, value, quoted(call, name)) : fallback;
}

double py_real_argument(const PyBuiltinCall *call, const char *name, double fallback) {
    PyValue value = py_argument(call, name);
    return py_is_given(value) ? py_to_real(call->ir, value, quoted(call, name)) : fallback;
}

bool py_flag_argument(const PyBuiltinCall *call, const char *name, bool fallback) {
    return py_real_argument(call, name, fallback) != 0;
}

size_t py_length_argument(const PyBuiltinCall *call, const char *name, size_t fallback) {
    PyValue value = py_argument(call, name);
    return py_is_given(value) ? py_to_length(call->ir, value, quoted(call, name)) : fallback;
}

Dtype py_dtype_argument(const PyBuiltinCall *call, Dtype fallback) {
    return py_to_dtype(call->ir, py_argument(call, "dtype"), fallback);
}

int py_choice_argument(const PyBuiltinCall *call, const char *name, const char *const *choices) {
    PyValue value = py_argument(call, name);
    return py_is_given(value) ? py_to_choice(call->ir, value, quoted(call, name), choices) : 0;
}
