// Python's own built-in functions, and the methods of lists.
#include "base/size.h"
#include "jobs/compute/interpreter/interpreter.h"
#include "jobs/compute/numpy/numpy.h"

static PyValue absolute(const PyBuiltinCall *call) {
    return py_unary(call->ir, FN_ABS, call->arguments[0]);
}

static PyValue length(const PyBuiltinCall *call) {
    PyValue object = call->arguments[0];
    if (object.kind == PY_ZIP)
        ir_refuse(call->ir, "An iterator has no length. Write list(...) around it.");
    return object.kind == PY_DICT ? py_int(object.count) : py_length(call->ir, object);
}

// The Python number that a number, or an array with no axes, holds.
static PyValue one_number(const PyBuiltinCall *call, PyValue value) {
    ArrayIrBuilder *ir = call->ir;
    if (py_is_number(value))
        return value;
    if (value.kind != PY_ARRAY || value.array->shape.rank)
        ir_refuse(ir,
                  "`%s` needs one number, but is given %s. For arrays there are .astype, np.round, "
                  "np.minimum and np.maximum.",
                  call->builtin->name, py_describe(ir, value));
    return py_number(ir, value.array);
}

// The variant rounds a float: FN_INT towards zero, or FN_ROUND to the nearest.
static PyValue to_int(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue number = one_number(call, call->arguments[0]);
    MathFunction rounding = (MathFunction)call->builtin->variant;
    if (py_dtype_of(number) != DTYPE_FLOAT64)
        return py_number_unary(ir, FN_FLOAT, number);
    if (number.kind == PY_FLOAT) {
        number = py_whole_float_to_int(py_float(function_value(rounding, number.real, 0, 0)));
        if (number.kind != PY_INT)
            ir_refuse(ir, "%g cannot become an int.", number.real);
        return number;
    }
    ArrayExpr *fits = ir_with_number(ir, FN_LESS, ir_unary(ir, FN_ABS, number.array), 0x1p63);
    ir_check(ir, ir_unary(ir, FN_NOT, fits),
             "A float that is NaN, infinite or past 2**63 cannot become an int.");
    return py_number(ir, ir_cast(ir, ir_unary(ir, rounding, number.array), DTYPE_INT64));
}

static PyValue to_float(const PyBuiltinCall *call) {
    static const double named[] = {INFINITY, -INFINITY, NAN};
    ArrayIrBuilder *ir = call->ir;
    PyValue value = call->arguments[0];
    if (value.kind == PY_STRING)
        return py_float(named[py_to_choice(ir, value, "A string for `float`",
                                           (const char *[]){"inf", "-inf", "nan", NULL})]);
    if (value.kind == PY_ARRAY)
        value.array = ir_cast(ir, value.array, DTYPE_FLOAT64);
    return py_number(ir, py_to_array_of(ir, one_number(call, value), DTYPE_FLOAT64));
}

static PyValue to_bool(const PyBuiltinCall *call) {
    return py_truth(call->ir, call->arguments[0]);
}

static PyValue bound_of_range(const PyBuiltinCall *call, PyValue given) {
    PyValue bound = py_whole_float_to_int(one_number(call, given));
    if (py_dtype_of(bound) == DTYPE_FLOAT64)
        ir_refuse(call->ir,
                  "`range` needs whole numbers. Write // for a whole quotient, or int(x).");
    return bound.kind == PY_INT || py_dtype_of(bound) == DTYPE_INT64
               ? bound
               : py_number_unary(call->ir, FN_FLOAT, bound);
}

static PyValue range(const PyBuiltinCall *call) {
    const PyValue *given = call->arguments;
    bool has_start = given[1].kind != PY_UNBOUND;
    PyValue bounds[] = {has_start ? bound_of_range(call, given[0]) : py_int(0),
                        bound_of_range(call, given[has_start]),
                        given[2].kind != PY_UNBOUND ? bound_of_range(call, given[2]) : py_int(1)};
    if (bounds[2].kind == PY_INT && !bounds[2].whole)
        ir_refuse(call->ir, "The step of a range cannot be 0.");
    return py_container(call->ir, PY_RANGE, bounds, 3);
}

static PyValue zip(const PyBuiltinCall *call) {
    return py_container(call->ir, PY_ZIP, call->arguments[0].items, call->arguments[0].count);
}

static PyValue enumerate(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue sequence = call->arguments[0], start = py_int(py_integer_argument(call, "start", 0));
    PyValue bounds[] = {start, py_number_binary(ir, FN_ADD, start, py_length(ir, sequence)),
                        py_int(1)};
    return py_container(ir, PY_ZIP, (PyValue[]){py_container(ir, PY_RANGE, bounds, 3), sequence},
                        2);
}

static PyValue reversed(const PyBuiltinCall *call) {
    PyValue backwards =
        py_container(call->ir, PY_SLICE, (PyValue[]){py_none(), py_none(), py_int(-1)}, 3);
    // The iterator holds the sequence too, so that a loop cannot change what it goes through.
    PyValue items[] = {py_get_item(call->ir, call->arguments[0], backwards), call->arguments[0]};
    PyValue iterator = py_container(call->ir, PY_ZIP, items, 2);
    iterator.whole = 1;
    return iterator;
}

// The variant is PY_TUPLE or PY_LIST.
static PyValue collect(const PyBuiltinCall *call) {
    PyValue items =
        py_is_given(call->arguments[0]) ? py_items(call->ir, call->arguments[0]) : py_none();
    return py_container(call->ir, (PyValueKind)call->builtin->variant, items.items, items.count);
}

// Gives `next` if it beats `best` by the comparison, and otherwise `best`. If the comparison is
// computed, the result has the type in which NumPy would combine the two.
static PyValue better_of(ArrayIrBuilder *ir, MathFunction comparison, PyValue next, PyValue best) {
    PyValue wins = py_truth(ir, py_binary(ir, comparison, next, best));
    if (wins.kind == PY_BOOL)
        return wins.whole ? next : best;
    ArrayExpr *chosen = np_where(ir, wins, next, best).array;
    return py_is_number(next) && py_is_number(best) ? py_number(ir, chosen) : py_array(ir, chosen);
}

// The variant is the comparison by which a later number beats the best so far.
static PyValue extreme(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue numbers = call->arguments[0].count == 1 ? py_items(ir, call->arguments[0].items[0])
                                                    : call->arguments[0];
    if (!numbers.count)
        ir_refuse(ir, "`%s` needs at least one number.", call->builtin->name);
    PyValue best = numbers.items[0];
    for (int i = 0; i < numbers.count; i++) {
        PyValue next = numbers.items[i];
        if (!py_is_numeric(next) || py_is_sequence(next))
            ir_refuse(ir,
                      "`%s` compares numbers, but is given %s. For arrays write np.%simum(a, b), "
                      "or x.%s().",
                      call->builtin->name, py_describe(ir, next), call->builtin->name,
                      call->builtin->name);
        best = i ? better_of(ir, (MathFunction)call->builtin->variant, next, best) : next;
    }
    return best;
}

static PyValue sum(const PyBuiltinCall *call) {
    PyValue terms = py_items(call->ir, call->arguments[0]);
    PyValue total = call->arguments[1].kind == PY_UNBOUND ? py_int(0) : call->arguments[1];
    for (int i = 0; i < terms.count; i++)
        total = py_binary(call->ir, FN_ADD, total, terms.items[i]);
    return total;
}

const PyBuiltinFunctionEntry python_functions[] = {
    {"abs", "x", absolute},
    {"len", "obj", length},
    {"int", "x", to_int, FN_INT},
    {"round", "number", to_int, FN_ROUND},
    {"float", "x", to_float},
    {"bool", "x", to_bool},
    {"range", "start stop? step?", range},
    {"zip", "*iterables", zip},
    {"enumerate", "iterable start?", enumerate},
    {"reversed", "sequence", reversed},
    {"tuple", "iterable?", collect, PY_TUPLE},
    {"list", "iterable?", collect, PY_LIST},
    {"min", "*numbers", extreme, FN_LESS},
    {"max", "*numbers", extreme, FN_GREATER},
    {"sum", "iterable start?", sum},
    {0},
};

bool py_consumes_iterator(PyValue function) {
    if (function.kind != PY_BUILTIN)
        return false;
    const PyBuiltinFunctionEntry *builtin = function.builtin;
    return builtin->call == sum || builtin->call == extreme || builtin->call == collect;
}

bool py_zips(PyValue function) {
    return function.kind == PY_BUILTIN &&
           (function.builtin->call == zip || function.builtin->call == enumerate);
}

void py_refuse_kept_iterator(ArrayIrBuilder *ir) {
    ir_refuse(ir, "An iterator can be read only once, so it cannot have a name. Write list(...) "
                  "around it.");
}

// The list's items are copied only if another value of the list has been appended to already.
static PyValue append(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    PyValue list = call->arguments[0], added = py_container(ir, PY_LIST, &call->arguments[1], 1);
    PyObjectIdentity *room = list.identity;
    if (room->appended != list.items || room->appended_count != list.count) {
        room->appended_count = 0;
        for (int i = 0; i < list.count; i++)
            *APPEND(ir->workspace, room->appended, room->appended_count) = list.items[i];
    }
    *APPEND(ir->workspace, room->appended, room->appended_count) = added.items[0];
    list.items = room->appended;
    list.count++;
    list.depth = MAX(list.depth, added.depth);
    return list;
}

const PyBuiltinFunctionEntry list_methods[] = {{"append", "list item", append, .mutates = true},
                                               {0}};
