// Python's operators and indexing on values of any kind. Numbers and arrays are passed on to the
// code for those.
#include "base/size.h"
#include "jobs/compute/interpreter/interpreter.h"
#include "jobs/compute/numpy/numpy.h"

PyValue py_unary(ArrayIrBuilder *ir, MathFunction function, PyValue a) {
    if (function == FN_NOT)
        return py_number_binary(ir, FN_BIT_XOR, py_truth(ir, a), py_bool(true));
    if (!py_is_numeric(a))
        ir_refuse(
            ir,
            "This needs a number or an array, but is given %s. np.array makes an array of a list.",
            py_describe(ir, a));
    return (py_is_number(a) ? py_number_unary : np_unary)(ir, function, a);
}

// `count` items that go round the items of `a` and then those of `b`.
static PyValue join_or_repeat(ArrayIrBuilder *ir, PyValue a, PyValue b, size_t count) {
    PyValue *items = NEW(ir->workspace, PyValue, count);
    for (size_t i = 0; i < count; i++) {
        size_t place = i % (size_t)(a.count + b.count);
        items[i] = place < (size_t)a.count ? a.items[place] : b.items[place - (size_t)a.count];
    }
    PyValue joined = py_container(ir, a.kind, NULL, 0);
    joined.items = items;
    joined.count = (int)count;
    joined.depth = MAX(a.depth, b.depth);
    return joined;
}

static bool are_equal(ArrayIrBuilder *ir, PyValue a, PyValue b) {
    charge_work(ir->workspace, 1);
    if (py_is_numeric(a) && py_is_numeric(b))
        return py_to_flag(ir, py_binary(ir, FN_EQUAL, a, b), "An item of a list that is compared");
    if (a.kind == PY_DTYPE || b.kind == PY_DTYPE)
        return py_named_dtype(a) == py_named_dtype(b);
    if (a.kind == b.kind && (a.kind == PY_DICT || a.kind == PY_RANGE))
        ir_refuse(ir, "Dicts and ranges cannot be compared here. Compare their items.");
    bool is_equal = py_same_but_for_items(a, b);
    for (int i = 0; i < a.count && is_equal; i++)
        is_equal = are_equal(ir, a.items[i], b.items[i]);
    return is_equal;
}

static PyValue apply_to_others(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b) {
    if (function == FN_EQUAL || function == FN_UNEQUAL)
        return py_bool(are_equal(ir, a, b) == (function == FN_EQUAL));
    if (function == FN_ADD && py_is_list_or_tuple(a) && a.kind == b.kind)
        return join_or_repeat(ir, a, b, (size_t)a.count + (size_t)b.count);
    if (function != FN_MULTIPLY || py_is_list_or_tuple(a) == py_is_list_or_tuple(b))
        ir_refuse(ir,
                  "This operator does not work on %s and %s. np.array makes an array of a list.",
                  py_describe(ir, a), py_describe(ir, b));
    PyValue sequence = py_is_list_or_tuple(a) ? a : b;
    int64_t times =
        py_to_integer(ir, py_is_list_or_tuple(a) ? b : a, "The count by which a list is repeated");
    return join_or_repeat(ir, sequence, py_none(),
                          size_multiply((size_t)sequence.count, (size_t)MAX(times, 0)));
}

PyValue py_binary(ArrayIrBuilder *ir, MathFunction function, PyValue a, PyValue b) {
    if (function == FN_IS || function == FN_IS_NOT) {
        if (a.kind != PY_NONE && b.kind != PY_NONE)
            ir_refuse(ir, "`is` only compares with None. Write == for anything else.");
        return py_bool((a.kind == b.kind) == (function == FN_IS));
    }
    if (py_is_number(a) && py_is_number(b))
        return py_number_binary(ir, function, a, b);
    // A list times a NumPy scalar is repeated, as it is by a Python int.
    bool repeats = function == FN_MULTIPLY && py_is_list_or_tuple(a) != py_is_list_or_tuple(b) &&
                   !(a.kind == PY_ARRAY ? a : b).identity;
    if ((a.kind == PY_ARRAY || b.kind == PY_ARRAY) && !repeats)
        return np_binary(ir, function, a, b);
    return apply_to_others(ir, function, a, b);
}

// The position of a key in a dict, or the dict's length if it has no such key.
static int find_key(ArrayIrBuilder *ir, PyValue dict, PyValue key) {
    if (key.kind != PY_STRING)
        ir_refuse(ir, "A dict's key must be a string, but this is %s.", py_describe(ir, key));
    charge_work(ir->workspace, (size_t)dict.count);
    int position = 0;
    while (position < dict.count && !same_name(dict.keys[position], key.text))
        position++;
    return position;
}

static int64_t position_in(ArrayIrBuilder *ir, PyValue sequence, PyValue key) {
    int64_t length =
        py_to_integer(ir, py_length(ir, sequence), "The length of a range that is indexed");
    int64_t index = py_to_integer(ir, key, "A list's index");
    if (index < -length || index >= length)
        ir_refuse(ir, "The index %lld is out of range for %s.", (long long)index,
                  py_describe(ir, sequence));
    return index < 0 ? index + length : index;
}

static PyValue slice_of(ArrayIrBuilder *ir, PyValue sequence, PyValue slice) {
    size_t length =
        py_to_length(ir, py_length(ir, sequence), "The length of a range that is sliced");
    SliceExtent extent = py_slice_extent(ir, slice, length);
    if (sequence.kind == PY_RANGE) {
        PyValue bounds[] = {
            py_item(ir, sequence, py_int(extent.start)),
            py_item(ir, sequence, py_int(extent.start + (Int128)extent.step * extent.length)),
            py_number_binary(ir, FN_MULTIPLY, sequence.items[2], py_int(extent.step))};
        return py_container(ir, PY_RANGE, bounds, 3);
    }
    PyValue *items = NEW(ir->workspace, PyValue, extent.length);
    for (size_t i = 0; i < extent.length; i++)
        items[i] = sequence.items[extent.start + (int64_t)i * extent.step];
    return py_container(ir, sequence.kind, items, (int)extent.length);
}

PyValue py_get_item(ArrayIrBuilder *ir, PyValue object, PyValue key) {
    if (object.kind == PY_ARRAY)
        return np_get_item(ir, object, key);
    if (object.kind == PY_DICT) {
        int position = find_key(ir, object, key);
        if (position == object.count)
            ir_refuse(ir, "The dict has no key \"%.*s\".", SHOWN(key.text));
        return object.items[position];
    }
    if (!py_is_list_or_tuple(object) && object.kind != PY_RANGE)
        ir_refuse(ir, "Only an array, a list, a tuple or a dict can be indexed, but this is %s.",
                  py_describe(ir, object));
    return key.kind == PY_SLICE ? slice_of(ir, object, key)
                                : py_item(ir, object, py_int(position_in(ir, object, key)));
}

static const StringView *keys_with(ArrayIrBuilder *ir, PyValue dict, StringView key) {
    StringView *keys = NEW(ir->workspace, StringView, dict.count + 1);
    for (int i = 0; i <= dict.count; i++)
        keys[i] = i < dict.count ? dict.keys[i] : key;
    return keys;
}

PyValue py_set_item(ArrayIrBuilder *ir, PyValue object, PyValue key, PyValue value) {
    if (!object.identity)
        ir_refuse(ir, "Only an array, a list or a dict can be changed, but this is %s.",
                  py_describe(ir, object));
    if (object.kind == PY_ARRAY)
        return np_set_item(ir, object, key, value);
    int position =
        object.kind == PY_DICT ? find_key(ir, object, key) : (int)position_in(ir, object, key);
    PyValue added = py_container(ir, PY_TUPLE, &value, 1);
    PyValue changed = join_or_repeat(ir, object, added, (size_t)MAX(object.count, position + 1));
    ((PyValue *)changed.items)[position] = value;
    changed.identity = object.identity;
    if (object.kind == PY_DICT)
        changed.keys = position < object.count ? object.keys : keys_with(ir, object, key.text);
    return changed;
}
