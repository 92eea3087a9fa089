// Makes, compares and describes Python values.
#include "jobs/compute/python/value.h"

#include "base/size.h"

// Values are walked by recursion, so their nesting is bounded.
enum { MAX_CONTAINER_DEPTH = 32 };

static PyObjectIdentity *new_identity(ArrayIrBuilder *ir) {
    return NEW(ir->workspace, PyObjectIdentity, 1);
}

PyValue py_ndarray(ArrayIrBuilder *ir, ArrayExpr *array) {
    return (PyValue){.kind = PY_ARRAY, .array = array, .identity = new_identity(ir)};
}

PyValue py_array(ArrayIrBuilder *ir, ArrayExpr *array) {
    return array->shape.rank ? py_ndarray(ir, array) : (PyValue){.kind = PY_ARRAY, .array = array};
}

PyValue py_view(ArrayIrBuilder *ir, PyValue base, ArrayExpr *array) {
    return base.kind == PY_ARRAY && base.identity
               ? (PyValue){.kind = PY_ARRAY, .array = array, .identity = base.identity}
               : py_array(ir, array);
}

PyValue py_number(ArrayIrBuilder *ir, ArrayExpr *array) {
    bool is_bool = array->dtype == DTYPE_BOOL;
    if (array->kind == EXPR_NUMBER)
        return is_float(array->dtype) ? py_float(array->number.real)
               : is_bool              ? py_bool(array->number.whole)
                                      : py_int(element_to_whole(array->dtype, array->number));
    if (array->dtype == DTYPE_UINT64)
        ir_check(ir, ir_with_number(ir, FN_AT_LEAST, array, 0x1p63), INT_OVERFLOW_MESSAGE);
    Dtype dtype = is_float(array->dtype) ? DTYPE_FLOAT64 : is_bool ? DTYPE_BOOL : DTYPE_INT64;
    return (PyValue){.kind = PY_COMPUTED_NUMBER, .array = ir_cast(ir, array, dtype)};
}

PyValue py_container(ArrayIrBuilder *ir, PyValueKind kind, const PyValue *items, int count) {
    PyValue *copies = NEW(ir->workspace, PyValue, count);
    PyValue container = {kind, count, .items = copies};
    for (int i = 0; i < count; i++) {
        copies[i] = items[i];
        container.depth = MAX(container.depth, items[i].depth + 1);
    }
    if (container.depth > MAX_CONTAINER_DEPTH)
        ir_refuse(ir, "Lists and tuples may nest at most %d deep.", MAX_CONTAINER_DEPTH);
    container.identity = kind == PY_LIST || kind == PY_DICT ? new_identity(ir) : NULL;
    return container;
}

static const char *format_list(ArrayIrBuilder *ir, const char *format, va_list arguments) {
    char text[sizeof ir->workspace->error->detail];
    vsnprintf(text, sizeof text, format, arguments);
    return memcpy(allocate(ir->workspace, strlen(text) + 1, 1), text, strlen(text) + 1);
}

const char *py_format(ArrayIrBuilder *ir, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_list(ir, format, arguments);
    va_end(arguments);
    return text;
}

PyValue py_unusable(ArrayIrBuilder *ir, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_list(ir, format, arguments);
    va_end(arguments);
    return (PyValue){.kind = PY_UNUSABLE, .reason = text};
}

void py_check_usable(ArrayIrBuilder *ir, PyValue value) {
    if (value.kind == PY_UNUSABLE)
        refuse_at(ir->workspace, value.blamed.line ? value.blamed : ir->workspace->location, "%s",
                  value.reason);
}

bool py_same_but_for_items(PyValue a, PyValue b) {
    if (a.kind != b.kind || a.count != b.count)
        return false;
    for (int i = 0; a.kind == PY_DICT && i < a.count; i++)
        if (!same_name(a.keys[i], b.keys[i]))
            return false;
    switch (a.kind) {
    case PY_BOOL:
    case PY_INT: return a.whole == b.whole;
    case PY_FLOAT:
        return signbit(a.real) == signbit(b.real) &&
               (a.real == b.real || (isnan(a.real) && isnan(b.real)));
    case PY_COMPUTED_NUMBER:
    case PY_ARRAY: return a.array == b.array;
    case PY_STRING: return same_name(a.text, b.text);
    case PY_DTYPE:
    case PY_TYPE_LIMITS: return a.dtype == b.dtype;
    case PY_MODULE: return a.module == b.module;
    case PY_BUILTIN: return a.builtin == b.builtin;
    case PY_FUNCTION: return a.definition == b.definition && a.scope == b.scope;
    default: return true;
    }
}

bool py_identical(ArrayIrBuilder *ir, PyValue a, PyValue b) {
    charge_work(ir->workspace, 1);
    if (!py_same_but_for_items(a, b) || a.identity != b.identity)
        return false;
    for (int i = 0; i < a.count && a.items != b.items; i++)
        if (!py_identical(ir, a.items[i], b.items[i]))
            return false;
    return true;
}

const char *py_describe(ArrayIrBuilder *ir, PyValue value) {
    static const char *const names[] = {[PY_UNBOUND] = "nothing",
                                        [PY_UNUSABLE] = "nothing",
                                        [PY_NONE] = "None",
                                        [PY_ELLIPSIS] = "...",
                                        [PY_BOOL] = "a Python bool",
                                        [PY_INT] = "a Python int",
                                        [PY_FLOAT] = "a Python float",
                                        [PY_STRING] = "a string",
                                        [PY_DTYPE] = "a type",
                                        [PY_MODULE] = "a module",
                                        [PY_BUILTIN] = "a function",
                                        [PY_TUPLE] = "a tuple",
                                        [PY_LIST] = "a list",
                                        [PY_DICT] = "a dict",
                                        [PY_SLICE] = "a slice",
                                        [PY_RANGE] = "a range",
                                        [PY_ZIP] = "an iterator",
                                        [PY_FUNCTION] = "a function",
                                        [PY_TYPE_LIMITS] = "a type's limits"};
    if (py_is_list_or_tuple(value))
        return py_format(ir, "%s of %d", names[value.kind], value.count);
    if (value.kind != PY_ARRAY && value.kind != PY_COMPUTED_NUMBER)
        return names[value.kind];
    Dtype dtype = value.array->dtype;
    if (value.kind == PY_COMPUTED_NUMBER)
        return names[dtype == DTYPE_BOOL ? PY_BOOL : dtype == DTYPE_INT64 ? PY_INT : PY_FLOAT];
    const char *article = dtype_kind(dtype) == 'i' ? "an" : "a";
    return value.array->shape.rank
               ? py_format(ir, "%s %s array of shape %s", article, dtype_names[dtype],
                           shape_text(&value.array->shape).text)
               : py_format(ir, "%s %s number", article, dtype_names[dtype]);
}
