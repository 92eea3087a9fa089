// Reading and assigning through NumPy's indexes: integers, slices, None, `...`, arrays of integers,
// and a mask.
#include "base/size.h"
#include "jobs/compute/numpy/numpy.h"

// An index into an array, split into its basic part and its arrays of integers.
typedef struct {
    // What the index selects if each array of integers is taken for a `:`.
    ArraySelection basic;
    ArrayExpr *arrays[MAX_RANK]; // for each axis of `basic`, its array of integers or NULL
    int array_count;
    Shape array_shape; // the shape that the arrays of integers broadcast to
    // Where the axes of `array_shape` go among the others: in the place of the arrays and integers
    // if those stand side by side, and otherwise first.
    int array_place;
    bool has_ellipsis;
} ParsedArrayIndex;

static bool is_mask(ArrayIrBuilder *ir, PyValue key) {
    bool may_be_array = py_is_numeric(key) || key.kind == PY_LIST;
    return may_be_array && py_to_array(ir, key)->dtype == DTYPE_BOOL;
}

static int count_indexed_axes(ArrayIrBuilder *ir, PyValue parts, const Shape *shape) {
    int count = 0, ellipses = 0;
    for (int i = 0; i < parts.count; i++) {
        if (is_mask(ir, parts.items[i]))
            ir_refuse(
                ir,
                "Every shape must be known before the job runs, so a mask cannot select values. "
                "Write np.where(mask, x, 0), or x.mean(where=mask) for their mean. x[mask] = 0 is "
                "allowed.");
        ellipses += parts.items[i].kind == PY_ELLIPSIS;
        count += parts.items[i].kind != PY_ELLIPSIS && parts.items[i].kind != PY_NONE;
    }
    if (ellipses > 1)
        ir_refuse(ir, "An index may have only one `...`.");
    if (count > shape->rank)
        ir_refuse(ir, "This indexes %d axes, but the array has shape %s.", count,
                  shape_text(shape).text);
    return count;
}

static void keep_axis(ArrayIrBuilder *ir, ParsedArrayIndex *index, int axis, SliceExtent extent) {
    index->basic.map[axis] = (SourceAxisMapping){
        ir_append_axis(ir, &index->basic.shape, extent.length), extent.start, extent.step};
}

static bool is_computed_bound(PyValue bound, size_t length) {
    if (bound.kind != PY_COMPUTED_NUMBER && bound.kind != PY_ARRAY)
        return false;
    const ArrayExpr *number = bound.array;
    return number->kind != EXPR_NUMBER && number->dtype == DTYPE_INT64 && !number->shape.rank &&
           number->bounds.low >= 0 && number->bounds.high <= (double)length;
}

// A slice such as x[i:i + 8] has a known length if both its bounds are sure to lie within the axis.
static void add_slice(ArrayIrBuilder *ir, ParsedArrayIndex *index, int axis, size_t length,
                      PyValue slice) {
    PyValue start = slice.items[0], stop = slice.items[1], step = slice.items[2];
    bool goes_forward = step.kind == PY_NONE || (step.kind == PY_INT && step.whole > 0);
    int64_t distance;
    if (goes_forward && is_computed_bound(start, length) && is_computed_bound(stop, length) &&
        ir_known_difference(stop.array, start.array, &distance)) {
        index->basic.indexes[axis] = start.array;
        slice =
            py_container(ir, PY_SLICE, (PyValue[]){py_int(0), py_int(MAX(distance, 0)), step}, 3);
    }
    keep_axis(ir, index, axis, py_slice_extent(ir, slice, length));
}

static void add_integers(ArrayIrBuilder *ir, ParsedArrayIndex *index, int axis, size_t length,
                         PyValue part) {
    ArrayExpr *positions = py_to_index(ir, part, length);
    if (positions->shape.rank) {
        index->array_shape = ir_common_shape(ir, index->array_shape, positions->shape);
        index->array_count++;
        keep_axis(ir, index, axis, (SliceExtent){0, 1, length});
        index->arrays[index->basic.map[axis].axis] = positions;
        return;
    }
    bool is_known = positions->kind == EXPR_NUMBER;
    index->basic.map[axis] = (SourceAxisMapping){NO_AXIS, is_known ? positions->number.whole : 0};
    index->basic.indexes[axis] = is_known ? NULL : positions;
}

static PyValue parts_of(ArrayIrBuilder *ir, PyValue key) {
    return key.kind == PY_TUPLE ? key : py_container(ir, PY_TUPLE, &key, 1);
}

static ParsedArrayIndex parse_index(ArrayIrBuilder *ir, const Shape *shape, PyValue key) {
    PyValue parts = parts_of(ir, key);
    int skipped = shape->rank - count_indexed_axes(ir, parts, shape), axis = 0, last_integers = -1;
    ParsedArrayIndex index = {0};
    for (int i = 0; i < parts.count; i++) {
        PyValue part = parts.items[i];
        if (part.kind == PY_NONE) {
            ir_append_axis(ir, &index.basic.shape, 1);
        } else if (part.kind == PY_ELLIPSIS) {
            index.has_ellipsis = true;
            for (int end = axis + skipped; axis < end; axis++)
                keep_axis(ir, &index, axis, (SliceExtent){0, 1, shape->axes[axis]});
        } else if (part.kind == PY_SLICE) {
            add_slice(ir, &index, axis, shape->axes[axis], part);
            axis++;
        } else {
            if (last_integers < 0)
                index.array_place = index.basic.shape.rank;
            else if (last_integers != i - 1)
                index.array_place = 0;
            last_integers = i;
            add_integers(ir, &index, axis, shape->axes[axis], part);
            axis++;
        }
    }
    for (; axis < shape->rank; axis++)
        keep_axis(ir, &index, axis, (SliceExtent){0, 1, shape->axes[axis]});
    return index;
}

// Applies the arrays of integers to what the basic part selects. Their axes come first.
static ArrayExpr *gather(ArrayIrBuilder *ir, const ParsedArrayIndex *index, ArrayExpr *source) {
    ArraySelection selection = {index->array_shape};
    for (int axis = 0; axis < source->shape.rank; axis++) {
        selection.map[axis] = (SourceAxisMapping){NO_AXIS};
        if (index->arrays[axis])
            continue;
        int kept = ir_append_axis(ir, &selection.shape, source->shape.axes[axis]);
        selection.map[axis] = (SourceAxisMapping){kept, 0, 1};
    }
    for (int axis = 0; axis < source->shape.rank; axis++) {
        if (!index->arrays[axis])
            continue;
        ArrayExpr *positions = ir_broadcast(ir, index->arrays[axis], index->array_shape);
        positions = np_with_trailing_axes(ir, positions, selection.shape.rank);
        selection.indexes[axis] = ir_broadcast(ir, positions, selection.shape);
    }
    return ir_select(ir, source, &selection);
}

// The axes of the result that come before those of the arrays of integers, in gather's order.
static unsigned axes_before_arrays(const ParsedArrayIndex *index) {
    return all_axes(index->array_place) << index->array_shape.rank;
}

static ArrayExpr *select_by(ArrayIrBuilder *ir, const ParsedArrayIndex *index, ArrayExpr *array) {
    ArrayExpr *basic = ir_select(ir, array, &index->basic);
    return index->array_count
               ? ir_move_axes_last(ir, gather(ir, index, basic), ~axes_before_arrays(index))
               : basic;
}

PyValue np_get_item(ArrayIrBuilder *ir, PyValue array, PyValue key) {
    ParsedArrayIndex index = parse_index(ir, &array.array->shape, key);
    ArrayExpr *selected = select_by(ir, &index, array.array);
    bool is_view = !index.array_count && (selected->shape.rank || index.has_ellipsis);
    if (!is_view)
        return py_array(ir, selected);
    return array.identity ? py_view(ir, array, selected) : py_ndarray(ir, selected);
}

// NumPy lets the values of an assignment have more axes than their place, if those have length 1.
static ArrayExpr *values_to_assign(ArrayIrBuilder *ir, PyValue value, Dtype dtype, Shape place) {
    ArrayExpr *values = py_to_array_of(ir, value, dtype);
    while (values->shape.rank > place.rank && values->shape.axes[0] == 1)
        values = ir_take(ir, values, 0, ir_whole(ir, DTYPE_INT64, 0));
    return ir_broadcast(ir, values, place);
}

// For each place along the axes that the arrays of integers index, the last row-major position in
// those arrays that names the place, or -1.
static ArrayExpr *last_positions(ArrayIrBuilder *ir, const ParsedArrayIndex *index) {
    ArrayExpr *flat = ir_zeros(ir, DTYPE_INT64, index->array_shape);
    Shape places = {0};
    for (int axis = 0; axis < index->basic.shape.rank; axis++) {
        if (!index->arrays[axis])
            continue;
        size_t length = index->basic.shape.axes[axis];
        ir_append_axis(ir, &places, length);
        flat = ir_with_number(ir, FN_MULTIPLY, flat, (double)length);
        flat = ir_binary(ir, FN_ADD, flat, index->arrays[axis]);
    }
    ArrayExpr *last =
        np_count_bins(ir, BIN_LAST_POSITION, ir_ravel(ir, flat), NULL, shape_count(&places));
    return ir_reshape(ir, last, places);
}

// Rearranges assigned values to have one row for each position in the arrays of integers.
static ArrayExpr *rows_of(ArrayIrBuilder *ir, const ParsedArrayIndex *index, ArrayExpr *values) {
    unsigned array_axes = all_axes(index->array_shape.rank) << index->array_place;
    values = ir_move_axes_last(ir, values, ~array_axes);
    Shape shape = {1, {shape_count(&index->array_shape)}};
    for (int axis = index->array_shape.rank; axis < values->shape.rank; axis++)
        ir_append_axis(ir, &shape, values->shape.axes[axis]);
    return ir_reshape(ir, values, shape);
}

// Where an index repeats, NumPy keeps the last value. So each place of `old` gathers the row of the
// last position that names it.
static ArrayExpr *scatter(ArrayIrBuilder *ir, const ParsedArrayIndex *index, ArrayExpr *old,
                          ArrayExpr *values) {
    int rank = old->shape.rank, order[MAX_RANK] = {0};
    unsigned kept_axes = 0;
    for (int axis = 0, of_indexed = 0, of_kept = index->array_count; axis < rank; axis++) {
        kept_axes |= (unsigned)!index->arrays[axis] << axis;
        order[axis] = index->arrays[axis] ? of_indexed++ : of_kept++;
    }
    ArrayExpr *last = last_positions(ir, index), *rows = rows_of(ir, index, values);
    ArrayExpr *gathered = ir_take(ir, rows, 0, ir_with_number(ir, FN_MAXIMUM, last, 0));
    ArrayExpr *is_named = np_with_trailing_axes(ir, ir_with_number(ir, FN_AT_LEAST, last, 0), rank);
    ArrayExpr *updated = ir_where(ir, is_named, gathered, ir_move_axes_last(ir, old, kept_axes));
    return ir_permute(ir, updated, order);
}

// The target of an assignment whose index holds a mask.
typedef struct {
    ArraySelection region; // what the index selects if the mask is taken for a `:` on each axis
    ArrayExpr *mask;       // broadcasts to the region; NULL if the index holds no mask
    Shape row;             // the axes of the region behind the mask's
} MaskedTarget;

// Puts `count` full slices in the place of one part of an index.
static PyValue with_full_slices(ArrayIrBuilder *ir, PyValue parts, int replaced, int count) {
    PyValue full = py_container(ir, PY_SLICE, (PyValue[]){py_none(), py_none(), py_none()}, 3);
    int total = parts.count - 1 + count;
    PyValue *items = NEW(ir->workspace, PyValue, total);
    for (int i = 0; i < total; i++)
        items[i] = i < replaced           ? parts.items[i]
                   : i < replaced + count ? full
                                          : parts.items[i - count + 1];
    return py_container(ir, PY_TUPLE, items, total);
}

// How many axes the first `count` parts of a basic index give to the result.
static int count_leading_axes(ArrayIrBuilder *ir, const Shape *shape, PyValue parts, int count) {
    int skipped = shape->rank - count_indexed_axes(ir, parts, shape), axes = 0;
    for (int i = 0; i < count; i++) {
        PyValueKind kind = parts.items[i].kind;
        axes += kind == PY_ELLIPSIS ? skipped : kind == PY_NONE || kind == PY_SLICE;
    }
    return axes;
}

static MaskedTarget parse_masked_target(ArrayIrBuilder *ir, const Shape *shape, PyValue key) {
    PyValue parts = parts_of(ir, key);
    int place = 0;
    while (place < parts.count && !is_mask(ir, parts.items[place]))
        place++;
    if (place == parts.count)
        return (MaskedTarget){0};
    ArrayExpr *mask = py_to_array(ir, parts.items[place]);
    parts = with_full_slices(ir, parts, place, mask->shape.rank);
    ParsedArrayIndex index = parse_index(ir, shape, parts);
    if (index.array_count)
        ir_refuse(ir, "An index cannot hold both a mask and an array of integers. Use np.where.");
    MaskedTarget target = {index.basic};
    Shape covered = {0};
    int first = count_leading_axes(ir, shape, parts, place);
    for (int axis = first; axis < target.region.shape.rank; axis++)
        ir_append_axis(ir, covered.rank < mask->shape.rank ? &covered : &target.row,
                       target.region.shape.axes[axis]);
    if (!same_shape(&mask->shape, &covered))
        ir_refuse(ir, "The mask has shape %s, but the axes that it indexes have %s.",
                  shape_text(&mask->shape).text, shape_text(&covered).text);
    target.mask = np_with_trailing_axes(ir, mask, target.region.shape.rank - first);
    return target;
}

// Values that differ along the mask's axes would have to match a count that only the data shows.
static void check_one_row(ArrayIrBuilder *ir, const MaskedTarget *target, PyValue value) {
    Shape shape = py_to_array(ir, value)->shape;
    if (shape.rank - (shape.rank && shape.axes[0] == 1) > target->row.rank)
        ir_refuse(ir,
                  "Only one number, or one row, can be assigned through a mask, but this has shape "
                  "%s. Write x = np.where(mask, y, x).",
                  shape_text(&shape).text);
}

static PyValue assign_through_mask(ArrayIrBuilder *ir, PyValue array, const MaskedTarget *target,
                                   ArrayExpr *values) {
    ArrayExpr *old = ir_select(ir, array.array, &target->region);
    array.array =
        ir_update(ir, array.array, &target->region, ir_where(ir, target->mask, values, old));
    return array;
}

PyValue np_set_item(ArrayIrBuilder *ir, PyValue array, PyValue key, PyValue value) {
    ArrayExpr *old = array.array;
    MaskedTarget target = parse_masked_target(ir, &old->shape, key);
    if (target.mask) {
        check_one_row(ir, &target, value);
        ArrayExpr *row = values_to_assign(ir, value, old->dtype, target.row);
        return assign_through_mask(ir, array, &target, row);
    }
    ParsedArrayIndex index = parse_index(ir, &old->shape, key);
    Shape place = select_by(ir, &index, old)->shape;
    if (!place.rank && !index.has_ellipsis && py_is_sequence(value))
        ir_refuse(ir, "One item takes one number, but this is %s.", py_describe(ir, value));
    ArrayExpr *values = values_to_assign(ir, value, old->dtype, place);
    if (!count_values(values))
        return array;
    if (index.array_count)
        values = scatter(ir, &index, ir_select(ir, old, &index.basic), values);
    array.array = ir_update(ir, old, &index.basic, values);
    return array;
}

PyValue np_update_item(ArrayIrBuilder *ir, MathFunction function, PyValue array, PyValue key,
                       PyValue operand) {
    MaskedTarget target = parse_masked_target(ir, &array.array->shape, key);
    if (target.mask) {
        check_one_row(ir, &target, operand);
        PyValue region = py_ndarray(ir, ir_select(ir, array.array, &target.region));
        ArrayExpr *updated = np_in_place(ir, function, region, operand).array;
        return assign_through_mask(ir, array, &target, updated);
    }
    PyValue item = np_get_item(ir, array, key);
    PyValue updated = (item.identity ? np_in_place : np_binary)(ir, function, item, operand);
    return np_set_item(ir, array, key, updated);
}
