// Python's values as the compiler of array formulas sees them, and the calling of built-in
// functions.
//
// Whatever follows from the formula's text and its inputs' shapes is known while compiling:
// numbers, strings, tuples and functions. The values of arrays are not, so an array is an
// ArrayExpr. A PyValue never changes. Code that changes a list or an array in Python binds a new
// PyValue with the same identity.
#pragma once

#include "base/text.h"
#include "formula/syntax.h"
#include "jobs/compute/ir/ir.h"

typedef enum {
    PY_UNBOUND, // a name that has no value, or an argument that was left out
    // A name that cannot be read: its value depends on the path taken in a way that cannot be
    // compiled, or its object was changed through another name.
    PY_UNUSABLE,
    PY_NONE,
    PY_ELLIPSIS,
    PY_BOOL,
    PY_INT,
    PY_FLOAT,
    // A Python bool, int or float that only the running job knows: `array` with no axes, of type
    // bool, int64 or float64.
    PY_COMPUTED_NUMBER,
    PY_ARRAY, // a NumPy array; or a NumPy scalar if the value has no identity
    PY_STRING,
    PY_DTYPE,
    PY_TYPE_LIMITS, // what np.finfo or np.iinfo gives for `dtype`
    PY_MODULE,
    PY_BUILTIN, // for a method, the one item is the object that it belongs to
    PY_TUPLE,
    PY_LIST,
    PY_DICT,
    PY_SLICE, // the items are the slice's start, stop and step
    PY_RANGE, // the items are the range's start, stop and step
    // An iterator. The items are the sequences that zip or enumerate goes through together. If
    // `whole` is 1, as for `reversed`, it gives the first sequence's items, and no tuples.
    PY_ZIP,
    PY_FUNCTION, // the items are the default values of the function's parameters
} PyValueKind;

// The identity of a mutable Python object, which an array shares with its views.
typedef struct PyObjectIdentity {
    // Other identities that stand for the same object on some path (interpreter/aliases.c).
    struct PyObjectIdentity **aliases;
    int alias_count;
    // A list that has every variable that holds this identity, and some that no longer do.
    struct PyObjectHolderVariable *holders;
    // While paths are being merged, a list of the identities that take over from this one.
    const struct PyObjectIdentityAtJoin *successions;
    // The items of the longest value that a list has had. APPEND may add to them, since each value
    // of the list sees only its own count of items.
    struct PyValue *appended;
    int appended_count;
} PyObjectIdentity;

typedef struct PyValue PyValue;
typedef struct PyBuiltinFunctionEntry PyBuiltinFunctionEntry;
typedef struct PyModuleFunctionTables PyModuleFunctionTables;

// A Python value in an array formula that is being compiled.
struct PyValue {
    PyValueKind kind;
    int count; // how many `items` the value holds
    int depth; // how deeply containers nest within the value
    const PyValue *items;
    PyObjectIdentity *identity; // set for an array, a list and a dict
    union {
        Int128 whole; // the value of a bool or an int
        double real;
        ArrayExpr *array;
        StringView text;
        Dtype dtype;
        const PyModuleFunctionTables *module;
        const PyBuiltinFunctionEntry *builtin;
        const StringView *keys; // a dict's key for each item
        struct {
            const char *reason;    // why a PY_UNUSABLE cannot be read
            SourceLocation blamed; // where the fault lies; line 0 if it lies with the reader
        };
        struct {
            const struct AstNode *definition; // a function's `def` statement
            struct PyScope *scope;            // the scope in which the function was defined
        };
    };
};

// Making and comparing values (value.c)

static inline PyValue py_none(void) {
    return (PyValue){.kind = PY_NONE};
}

static inline PyValue py_bool(bool value) {
    return (PyValue){.kind = PY_BOOL, .whole = value};
}

static inline PyValue py_int(Int128 value) {
    return (PyValue){.kind = PY_INT, .whole = value};
}

static inline PyValue py_float(double value) {
    return (PyValue){.kind = PY_FLOAT, .real = value};
}

// Whether the value is a Python bool, int or float, known or computed. In NumPy 2 such a number
// takes on the type of an array that it meets.
static inline bool py_is_number(PyValue value) {
    return value.kind >= PY_BOOL && value.kind <= PY_COMPUTED_NUMBER;
}

static inline bool py_is_numeric(PyValue value) {
    return py_is_number(value) || value.kind == PY_ARRAY;
}

static inline bool py_is_list_or_tuple(PyValue value) {
    return value.kind == PY_LIST || value.kind == PY_TUPLE;
}

// Whether an argument was given, and is not None.
static inline bool py_is_given(PyValue value) {
    return value.kind != PY_UNBOUND && value.kind != PY_NONE;
}

// A new array, or a NumPy scalar if it has no axes, as NumPy's functions give.
PyValue py_array(ArrayIrBuilder *ir, ArrayExpr *array);
// A new array, even if it has no axes.
PyValue py_ndarray(ArrayIrBuilder *ir, ArrayExpr *array);
// An array that shares its memory with `base`, if that is an array too.
PyValue py_view(ArrayIrBuilder *ir, PyValue base, ArrayExpr *array);
// The Python number that an array with no axes holds.
PyValue py_number(ArrayIrBuilder *ir, ArrayExpr *array);
// A value of a kind that holds items, which are copied.
PyValue py_container(ArrayIrBuilder *ir, PyValueKind kind, const PyValue *items, int count);
PRINTF_LIKE(2) PyValue py_unusable(ArrayIrBuilder *ir, const char *format, ...);
// Refuses the formula if the value, which is being read at the present location, is PY_UNUSABLE.
void py_check_usable(ArrayIrBuilder *ir, PyValue value);

// Whether two values are certain to be the same, type and all.
bool py_identical(ArrayIrBuilder *ir, PyValue a, PyValue b);

// The same, but of a container's items only the count is compared.
bool py_same_but_for_items(PyValue a, PyValue b);

// Says what a value is, for a message: "an int", or "a float32 array of shape [2, 3]".
const char *py_describe(ArrayIrBuilder *ir, PyValue value);

// Formats a string that lasts as long as the workspace.
PRINTF_LIKE(2) const char *py_format(ArrayIrBuilder *ir, const char *format, ...);

// Arithmetic on Python's numbers (numbers.c)

#define INT_OVERFLOW_MESSAGE                                                                       \
    "A computed Python int needs over 64 bits. Make it a float, as in `total = 1.0`."

PyValue py_number_unary(ArrayIrBuilder *ir, MathFunction function, PyValue a);
PyValue py_number_binary(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b);

// The value's truth, as `if` tests it: a Python bool, known or computed.
PyValue py_truth(ArrayIrBuilder *ir, PyValue value);

// Sequences: tuples, lists, ranges, zips and the first axis of arrays (sequences.c)

bool py_is_sequence(PyValue value);
// A Python int, which is computed if a range's bounds are.
PyValue py_length(ArrayIrBuilder *ir, PyValue sequence);
// `position` is a Python int from 0 to the length, known or computed.
PyValue py_item(ArrayIrBuilder *ir, PyValue sequence, PyValue position);
// All the items of a sequence, as a tuple.
PyValue py_items(ArrayIrBuilder *ir, PyValue sequence);
// The same, but a value that is no sequence becomes a tuple of one.
PyValue py_one_or_more(ArrayIrBuilder *ir, PyValue value);

// The positions that a slice selects along an axis.
typedef struct {
    int64_t start, step;
    size_t length;
} SliceExtent;

SliceExtent py_slice_extent(ArrayIrBuilder *ir, PyValue slice, size_t axis_length);

// Converts indexes along an axis to int64 positions in it. A negative index counts from the end.
// One that is out of range is refused now, or else fails the job.
ArrayExpr *py_to_index(ArrayIrBuilder *ir, PyValue value, size_t length);

// Converting values to arrays (arrays.c)

// The type that np.array would give a number or an array.
Dtype py_dtype_of(PyValue value);
// The type in which NumPy combines two types.
Dtype promote_types(Dtype a, Dtype b);
// The narrowest float type that holds all values of a type, or else float64.
Dtype float_type_for(Dtype dtype);

// Converts a number, an array or nested sequences, as np.asarray does.
ArrayExpr *py_to_array(ArrayIrBuilder *ir, PyValue value);
// The same with `dtype=`. A Python int that the type cannot hold is an error.
ArrayExpr *py_to_array_of(ArrayIrBuilder *ir, PyValue value, Dtype dtype);

// Converting values that must be known while compiling (convert.c). `what` names the value at the
// start of a message.

int64_t py_to_integer(ArrayIrBuilder *ir, PyValue value, const char *what);
double py_to_real(ArrayIrBuilder *ir, PyValue value, const char *what);
bool py_to_flag(ArrayIrBuilder *ir, PyValue value, const char *what);
// The int that a known whole float stands for; any other value is returned as it is.
PyValue py_whole_float_to_int(PyValue value);
// An integer that is not negative. A whole float will do.
size_t py_to_length(ArrayIrBuilder *ir, PyValue value, const char *what);
// A length, or a sequence of lengths.
Shape py_to_shape(ArrayIrBuilder *ir, PyValue value);
// An axis of an array with `rank` axes, counted from the front.
int py_to_axis(ArrayIrBuilder *ir, PyValue value, int rank);
// One axis, a tuple of them or None for all, as a bit for each axis.
unsigned py_to_axes(ArrayIrBuilder *ir, PyValue value, int rank);
// The type that a value such as np.uint8, "f4" or `float` names, or else DTYPE_COUNT.
Dtype py_named_dtype(PyValue value);
// Gives `fallback` if the value is None or was left out.
Dtype py_to_dtype(ArrayIrBuilder *ir, PyValue value, Dtype fallback);
// The position of a string in `choices`, which ends with NULL; 0 if the value was left out.
int py_to_choice(ArrayIrBuilder *ir, PyValue value, const char *what, const char *const *choices);

// Refuses the formula if a value of `is_valid` is known to be false, and otherwise has the job
// check them all. `message` must last as long as the workspace.
void py_require(ArrayIrBuilder *ir, ArrayExpr *is_valid, const char *message);

// Built-in functions (builtin.c)

enum { MAX_BUILTIN_PARAMETERS = 12 };

// The arguments of a call, before they are matched to parameters. Those with a name come last.
typedef struct {
    const PyValue *values;
    const StringView *names; // empty for an argument that is given by position
    int count;
} PyCallArguments;

// One call of a built-in function, with a value or PY_UNBOUND for each of its parameters.
typedef struct {
    ArrayIrBuilder *ir;
    const PyBuiltinFunctionEntry *builtin;
    PyValue arguments[MAX_BUILTIN_PARAMETERS];
} PyBuiltinCall;

// One row in a table of built-in functions. The table ends with an empty row.
struct PyBuiltinFunctionEntry {
    const char *name;
    // The parameters' names in Python's order, with spaces between. `name?` may be left out.
    // `-name` is one that Kiln lacks, and may only be None. `*name` takes the remaining positional
    // arguments as a tuple, and after it or a lone `*` arguments must be named.
    const char *parameters;
    PyValue (*call)(const PyBuiltinCall *call);
    int variant;    // tells apart the rows that share one `call`
    bool is_method; // arrays have the function as a method too, with the same parameters
    // The function is a method that changes its object. `call` returns the object's new value.
    bool mutates;
};

// A module that formulas can use, such as `np`.
struct PyModuleFunctionTables {
    const char *name;
    const PyBuiltinFunctionEntry *const *tables; // the tables of the module's functions, then NULL
};

PyValue py_call_builtin(ArrayIrBuilder *ir, const PyBuiltinFunctionEntry *builtin,
                        PyCallArguments arguments);

// The argument for one of the function's parameters, or PY_UNBOUND if it was left out.
PyValue py_argument(const PyBuiltinCall *call, const char *name);

// Whether an argument was given, and is not None.
bool py_has_argument(const PyBuiltinCall *call, const char *name);

// These convert an argument, and give `fallback` if it is None or was left out.
ArrayExpr *py_array_argument(const PyBuiltinCall *call, const char *name);
int64_t py_integer_argument(const PyBuiltinCall *call, const char *name, int64_t fallback);
double py_real_argument(const PyBuiltinCall *call, const char *name, double fallback);
bool py_flag_argument(const PyBuiltinCall *call, const char *name, bool fallback);
size_t py_length_argument(const PyBuiltinCall *call, const char *name, size_t fallback);
Dtype py_dtype_argument(const PyBuiltinCall *call, Dtype fallback); // the argument `dtype`
// The position of a string argument in `choices`, which ends with NULL; 0 if none was given.
int py_choice_argument(const PyBuiltinCall *call, const char *name, const char *const *choices);
