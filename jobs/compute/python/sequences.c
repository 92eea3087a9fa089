// The lengths and items of tuples, lists, ranges, zips and arrays.
#include "base/size.h"
#include "jobs/compute/python/value.h"

enum { MAX_SEQUENCE_ITEMS = 1 << 16 }; // the most items that are taken one by one while compiling
enum { START, STOP, STEP };            // the items of a range or a slice

bool py_is_sequence(PyValue value) {
    return py_is_list_or_tuple(value) || value.kind == PY_RANGE || value.kind == PY_ZIP ||
           (value.kind == PY_ARRAY && value.array->shape.rank);
}

static PyValue length_of_range(ArrayIrBuilder *ir, const PyValue *range) {
    PyValue shortfall = py_number_binary(ir, FN_SUBTRACT, range[START], range[STOP]);
    PyValue steps = py_number_binary(ir, FN_FLOOR_DIVIDE, shortfall, range[STEP]);
    return py_number_binary(ir, FN_MAXIMUM, py_number_unary(ir, FN_NEGATE, steps), py_int(0));
}

PyValue py_length(ArrayIrBuilder *ir, PyValue sequence) {
    if (!py_is_sequence(sequence))
        ir_refuse(ir, "Expected an array, a list, a tuple or a range, but this is %s.",
                  py_describe(ir, sequence));
    if (sequence.kind == PY_ARRAY)
        return py_int(sequence.array->shape.axes[0]);
    if (sequence.kind == PY_RANGE)
        return length_of_range(ir, sequence.items);
    if (sequence.kind != PY_ZIP || !sequence.count)
        return py_int(sequence.count);
    PyValue shortest = py_length(ir, sequence.items[0]);
    for (int i = 1; i < sequence.count; i++)
        shortest = py_number_binary(ir, FN_MINIMUM, shortest, py_length(ir, sequence.items[i]));
    return shortest;
}

static PyValue item_of_range(ArrayIrBuilder *ir, const PyValue *range, PyValue position) {
    if (!py_identical(ir, range[STEP], py_int(1)))
        position = py_number_binary(ir, FN_MULTIPLY, position, range[STEP]);
    return py_identical(ir, range[START], py_int(0))
               ? position
               : py_number_binary(ir, FN_ADD, range[START], position);
}

PyValue py_item(ArrayIrBuilder *ir, PyValue sequence, PyValue position) {
    if (sequence.kind == PY_RANGE)
        return item_of_range(ir, sequence.items, position);
    if (sequence.kind == PY_ARRAY) {
        ArrayExpr *index = py_to_index(ir, position, sequence.array->shape.axes[0]);
        ArrayExpr *item = ir_take(ir, sequence.array, 0, index);
        return item->shape.rank ? py_view(ir, sequence, item) : py_array(ir, item);
    }
    if (sequence.kind != PY_ZIP)
        return sequence.items[py_to_integer(ir, position, "A list's index")];
    if (sequence.whole)
        return py_item(ir, sequence.items[0], position);
    PyValue *items = NEW(ir->workspace, PyValue, sequence.count);
    for (int i = 0; i < sequence.count; i++)
        items[i] = py_item(ir, sequence.items[i], position);
    return py_container(ir, PY_TUPLE, items, sequence.count);
}

PyValue py_items(ArrayIrBuilder *ir, PyValue sequence) {
    if (py_is_list_or_tuple(sequence))
        return (PyValue){PY_TUPLE, sequence.count, sequence.depth, sequence.items};
    int64_t count = py_to_integer(ir, py_length(ir, sequence), "The length of a list");
    if (count > MAX_SEQUENCE_ITEMS)
        ir_refuse(ir,
                  "This would take %lld items one by one, and a list may have %d. Work on whole "
                  "arrays, as in x.sum(axis=0) or np.arange(n).",
                  (long long)count, MAX_SEQUENCE_ITEMS);
    PyValue *items = NEW(ir->workspace, PyValue, count);
    for (int i = 0; i < count; i++)
        items[i] = py_item(ir, sequence, py_int(i));
    return py_container(ir, PY_TUPLE, items, (int)count);
}

PyValue py_one_or_more(ArrayIrBuilder *ir, PyValue value) {
    return py_is_sequence(value) ? py_items(ir, value) : py_container(ir, PY_TUPLE, &value, 1);
}

static int64_t clamp_bound(ArrayIrBuilder *ir, PyValue bound, int64_t length, int64_t step,
                           bool is_start) {
    int64_t lowest = step < 0 ? -1 : 0, highest = length + lowest;
    if (!py_is_given(bound))
        return is_start == (step > 0) ? lowest : highest;
    int64_t index = py_to_integer(ir, bound, "A slice's bound");
    return index < 0 ? MAX(index + length, lowest) : MIN(index, highest);
}

SliceExtent py_slice_extent(ArrayIrBuilder *ir, PyValue slice, size_t axis_length) {
    int64_t length = (int64_t)axis_length;
    int64_t step =
        py_is_given(slice.items[STEP]) ? py_to_integer(ir, slice.items[STEP], "A slice's step") : 1;
    if (!step)
        ir_refuse(ir, "A slice's step cannot be 0.");
    step = MAX(MIN(step, length + 1), -length - 1);
    int64_t start = clamp_bound(ir, slice.items[START], length, step, true);
    int64_t distance = clamp_bound(ir, slice.items[STOP], length, step, false) - start;
    size_t count =
        distance && (distance > 0) == (step > 0) ? divide_up(llabs(distance), llabs(step)) : 0;
    return (SliceExtent){start, count > 1 ? step : 1, count};
}

static void check_index_at_run_time(ArrayIrBuilder *ir, ArrayExpr *index, bool is_signed,
                                    size_t length) {
    ArrayExpr *is_low = ir_with_number(ir, FN_LESS, index, is_signed ? -(double)length : 0);
    ArrayExpr *is_high = ir_with_number(ir, FN_AT_LEAST, index, (double)length);
    ir_check(ir, ir_binary(ir, FN_BIT_OR, is_low, is_high),
             py_format(ir, "An index is out of range for an axis of length %zu.", length));
}

// A checked index is clamped too, since a gather may be lifted out of a loop and so run before the
// check.
ArrayExpr *py_to_index(ArrayIrBuilder *ir, PyValue value, size_t length) {
    ArrayExpr *given = py_to_array(ir, value), *index = ir_cast(ir, given, DTYPE_INT64);
    if (!count_values(index))
        return index;
    if (is_float(given->dtype) || given->dtype == DTYPE_BOOL)
        ir_refuse(ir,
                  "An index must be an integer, but this is %s. Write // for a whole quotient, "
                  "or convert with int(i) or .astype(int).",
                  py_describe(ir, value));
    IntegerBounds bounds = given->bounds;
    bool fits = bounds.low >= -(double)length && bounds.high < (double)length;
    bool is_written_out =
        index->kind == EXPR_NUMBER || (value.kind != PY_ARRAY && given->kind == EXPR_CONSTANT);
    if (!fits && is_written_out)
        ir_refuse(ir, "The index %.0f is out of range for an axis of length %zu.",
                  bounds.high >= (double)length ? bounds.high : bounds.low, length);
    if (!length)
        ir_refuse(ir, "Every index is out of range for an axis of length 0.");
    if (!fits)
        check_index_at_run_time(ir, index, dtype_kind(given->dtype) == 'i', length);
    if (bounds.low < 0)
        index = ir_where(ir, ir_with_number(ir, FN_LESS, index, 0),
                         ir_with_number(ir, FN_ADD, index, (double)length), index);
    return fits ? index : ir_clamp(ir, index, 0, (double)length - 1);
}
