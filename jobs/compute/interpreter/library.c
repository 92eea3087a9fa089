// The modules that array formulas can use, and the attributes of modules, arrays and lists.
#include "base/size.h"
#include "jobs/compute/interpreter/interpreter.h"
#include "jobs/compute/numpy/numpy.h"
#include "jobs/compute/scipy/scipy.h"

#define TABLES(...) ((const PyBuiltinFunctionEntry *const[]){__VA_ARGS__, NULL})

static const PyBuiltinFunctionEntry no_functions[] = {{0}};

static const PyModuleFunctionTables numpy = {
    "np", TABLES(item_functions, reduction_functions, shape_functions, creation_functions,
                 joining_functions, padding_functions, matmul_functions, sorting_functions,
                 quantile_functions, counting_functions, tiling_functions, type_limits_functions)};
static const PyModuleFunctionTables linalg = {"np.linalg", TABLES(linalg_functions)};
static const PyModuleFunctionTables np_random = {"np.random", TABLES(np_random_functions)};
static const PyModuleFunctionTables scipy = {"scipy", TABLES(no_functions)};
static const PyModuleFunctionTables ndimage = {"ndimage", TABLES(ndimage_functions)};
static const PyModuleFunctionTables signal_module = {"signal", TABLES(signal_functions)};
static const PyModuleFunctionTables builtins = {"builtins", TABLES(python_functions)};
static const PyModuleFunctionTables packages = {"import",
                                                TABLES(no_functions)}; // what `import` can find

// clang-format off
#define MODULE(name) {.kind = PY_MODULE, .module = &(name)}
#define NUMBER(value) {.kind = PY_FLOAT, .real = (value)}
#define TYPE(name) {.kind = PY_DTYPE, .dtype = DTYPE_##name}
// clang-format on

// The attributes of modules, other than their functions and the types in dtype_names.
static const struct {
    const PyModuleFunctionTables *module;
    const char *name;
    PyValue value;
} module_values[] = {
    {&builtins, "np", MODULE(numpy)},
    {&builtins, "ndimage", MODULE(ndimage)},
    {&builtins, "signal", MODULE(signal_module)},
    {&builtins, "rng", MODULE(rng_module)},
    {&packages, "numpy", MODULE(numpy)},
    {&packages, "scipy", MODULE(scipy)},
    {&scipy, "ndimage", MODULE(ndimage)},
    {&scipy, "signal", MODULE(signal_module)},
    {&numpy, "linalg", MODULE(linalg)},
    {&numpy, "random", MODULE(np_random)},
    {&numpy, "pi", NUMBER(M_PI)},
    {&numpy, "e", NUMBER(M_E)},
    {&numpy, "inf", NUMBER(INFINITY)},
    {&numpy, "nan", NUMBER(NAN)},
    {&numpy, "newaxis", {PY_NONE}},
    {&numpy, "bool_", TYPE(BOOL)},
    {&numpy, "intp", TYPE(INT64)},
    {&numpy, "int_", TYPE(INT64)},
    {&numpy, "half", TYPE(FLOAT16)},
    {&numpy, "single", TYPE(FLOAT32)},
    {&numpy, "double", TYPE(FLOAT64)},
};

// Whether `name` is `candidate`. If not, and `nearest` is set, the candidate is offered to it.
static bool matches(StringView name, const char *candidate, DidYouMeanSearch *nearest) {
    if (nearest)
        nearest_offer(nearest, text_of(candidate));
    return text_is(name, candidate);
}

static const PyBuiltinFunctionEntry *find_function(const PyBuiltinFunctionEntry *const *tables,
                                                   StringView name, bool only_methods,
                                                   DidYouMeanSearch *nearest) {
    for (; *tables; tables++)
        for (const PyBuiltinFunctionEntry *row = *tables; row->name; row++)
            if ((row->is_method || !only_methods) && matches(name, row->name, nearest))
                return row;
    return NULL;
}

static PyValue find_in_module(const PyModuleFunctionTables *module, StringView name,
                              DidYouMeanSearch *nearest) {
    for (size_t i = 0; i < LENGTH(module_values); i++)
        if (module_values[i].module == module && matches(name, module_values[i].name, nearest))
            return module_values[i].value;
    for (Dtype dtype = 0; module == &numpy && dtype < DTYPE_COUNT; dtype++)
        if (dtype != DTYPE_BFLOAT16 && matches(name, dtype_names[dtype], nearest))
            return (PyValue){.kind = PY_DTYPE, .dtype = dtype};
    const PyBuiltinFunctionEntry *function = find_function(module->tables, name, false, nearest);
    return (PyValue){.kind = function ? PY_BUILTIN : PY_UNBOUND, .builtin = function};
}

PyValue py_builtin_name(StringView name, DidYouMeanSearch *nearest) {
    return find_in_module(&builtins, name, nearest);
}

static PyValue method_of(ArrayIrBuilder *ir, PyValue object, const PyBuiltinFunctionEntry *method) {
    PyValue bound = py_container(ir, method ? PY_BUILTIN : PY_UNBOUND, &object, 1);
    bound.builtin = method;
    return bound;
}

static PyValue find_in_array(ArrayIrBuilder *ir, PyValue object, StringView name,
                             DidYouMeanSearch *nearest) {
    ArrayExpr *array = object.array;
    if (matches(name, "shape", nearest))
        return np_shape_as_tuple(ir, &array->shape);
    if (matches(name, "ndim", nearest))
        return py_int(array->shape.rank);
    if (matches(name, "size", nearest))
        return py_int(count_values(array));
    if (matches(name, "dtype", nearest))
        return (PyValue){.kind = PY_DTYPE, .dtype = array->dtype};
    if (matches(name, "T", nearest))
        return py_view(ir, object, np_reverse_axes(ir, array));
    const PyBuiltinFunctionEntry *method =
        find_function(TABLES(array_methods), name, false, nearest);
    return method_of(ir, object,
                     method ? method : find_function(numpy.tables, name, true, nearest));
}

static PyValue find_attribute(ArrayIrBuilder *ir, PyValue object, StringView name,
                              DidYouMeanSearch *nearest) {
    if (object.kind == PY_MODULE)
        return find_in_module(object.module, name, nearest);
    if (object.kind == PY_TYPE_LIMITS)
        return np_type_limit(ir, object.dtype, name);
    if (object.kind == PY_ARRAY)
        return find_in_array(ir, object, name, nearest);
    return method_of(
        ir, object,
        object.kind == PY_LIST ? find_function(TABLES(list_methods), name, false, nearest) : NULL);
}

static const char *advice_for(ArrayIrBuilder *ir, PyValue object, StringView name) {
    if (object.kind == PY_MODULE && object.module == &np_random &&
        find_function(rng_module.tables, name, false, NULL))
        return py_format(ir, "Write rng.%.*s.", SHOWN(name));
    if (object.kind == PY_ARRAY && find_function(numpy.tables, name, false, NULL))
        return py_format(ir, "Write np.%.*s(x).", SHOWN(name));
    DidYouMeanSearch nearest = {.word = name};
    find_attribute(ir, object, name, &nearest);
    return py_advice_for_attribute(ir, &nearest);
}

PyValue py_attribute(ArrayIrBuilder *ir, PyValue object, StringView name) {
    PyValue found = find_attribute(ir, object, name, NULL);
    if (found.kind == PY_UNBOUND)
        ir_refuse(ir, "There is no `%.*s` in %s here. %s", SHOWN(name),
                  object.kind == PY_MODULE ? object.module->name : py_describe(ir, object),
                  advice_for(ir, object, name));
    return found;
}

PyValue py_import(ArrayIrBuilder *ir, const AstNode *import) {
    PyValue value = find_in_module(&packages, import->children[0]->name, NULL);
    if (value.kind == PY_UNBOUND)
        ir_refuse(ir,
                  "`%.*s` cannot be imported. There are only NumPy, as `np`, and SciPy's `ndimage` "
                  "and `signal`.",
                  SHOWN(import->children[0]->name));
    for (int i = 1; i < import->count; i++)
        value = py_attribute(ir, value, import->children[i]->name);
    return value;
}
