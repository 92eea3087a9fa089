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

static bool is_mask(ArrayProgram *ir, PyValue key) {
    bool may_be_array = py_is_numeric(key) || key.kind == PY_LIST;
    return may_be_array && py_to_array(ir, key)->dtype == DTYPE_BOOL;
}

static int count_indexed_axes(ArrayProgram *ir, PyValue parts, const Shape *shape) {
    int count = 0, ellipses = 0;
    for (int i = 0; i < parts.count; i++) {
        if (is_mask(ir, parts.items[i]))
            ir_refuse(
                ir,
                "Every shape must be known before the job runs, so a mask cannot select values. "
                "Write np.where(mask, x, 0), or np.where(mask, x, 0).sum() / mask.sum() for "
                "their mean. x[mask] = 0 is allowed.");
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

static void keep_axis(ArrayProgram *ir, ParsedArrayIndex *index, int axis, SliceExtent extent) {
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
static void add_slice(ArrayProgram *ir, ParsedArrayIndex *index, int axis, size_t length,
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

static void add_integers(ArrayProgram *ir, ParsedArrayIndex *index, int axis, size_t length,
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

static ParsedArrayIndex parse_index(ArrayProgram *ir, const Shape *shape, PyValue key) {
    PyValue parts = key.kind == PY_TUPLE ? key : py_container(ir, PY_TUPLE, &key, 1);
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
            index.array_place = last_integers < 0        ? index.basic.shape.rank
                                : last_integers == i - 1 ? index.array_place
                                                         : 0;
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
static ArrayExpr *gather(ArrayProgram *ir, const ParsedArrayIndex *index, ArrayExpr *source) {
    ArraySelection selection = {index->array_shape};
    for (int axis = 0; axis < source->shape.rank; axis++)
        selection.map[axis] =
            index->arrays[axis]
                ? (SourceAxisMapping){NO_AXIS}
                : (SourceAxisMapping){
                      ir_append_axis(ir, &selection.shape, source->shape.axes[axis]), 0, 1};
    for (int axis = 0; axis < source->shape.rank; axis++) {
        ArrayExpr *positions = index->arrays[axis];
        for (int i = index->array_shape.rank; positions && i < selection.shape.rank; i++)
            positions = ir_insert_axis(ir, positions, positions->shape.rank);
        selection.indexes[axis] = positions ? ir_broadcast(ir, positions, selection.shape) : NULL;
    }
    return ir_select(ir, source, &selection);
}

// The axes of the result that come before those of the arrays of integers, in gather's order.
static unsigned axes_before_arrays(const ParsedArrayIndex *index) {
    return all_axes(index->array_place) << index->array_shape.rank;
}

static ArrayExpr *select_by(ArrayProgram *ir, const ParsedArrayIndex *index, ArrayExpr *array) {
    ArrayExpr *basic = ir_select(ir, array, &index->basic);
    return index->array_count
               ? ir_move_axes_last(ir, gather(ir, index, basic), ~axes_before_arrays(index))
               : basic;
}

PyValue np_get_item(ArrayProgram *ir, PyValue array, PyValue key) {
    ParsedArrayIndex index = parse_index(ir, &array.array->shape, key);
    ArrayExpr *selected = select_by(ir, &index, array.array);
    bool is_view = !index.array_count && (selected->shape.rank || index.has_ellipsis);
    return is_view ? py_view(ir, array, selected) : py_array(ir, selected);
}

// NumPy lets the values of an assignment have more axes than their place, if those have length 1.
static ArrayExpr *values_to_assign(ArrayProgram *ir, PyValue value, Dtype dtype, Shape place) {
    ArrayExpr *values = py_to_array_of(ir, value, dtype);
    while (values->shape.rank > place.rank && values->shape.axes[0] == 1)
        values = ir_take(ir, values, 0, ir_whole(ir, DTYPE_INT64, 0));
    return ir_broadcast(ir, values, place);
}

// Where an index repeats, NumPy keeps the last value. So this first finds, for each place of the
// array, the last position that names it, and then gathers.
static ArrayExpr *scatter(ArrayProgram *ir, const ParsedArrayIndex *index, ArrayExpr *old,
                          ArrayExpr *values) {
    ArrayExpr *flat = ir_zeros(ir, DTYPE_INT64, index->array_shape);
    Shape places = {0};
    unsigned kept = 0;
    for (int axis = 0; axis < old->shape.rank; axis++) {
        kept |= (unsigned)!index->arrays[axis] << axis;
        if (!index->arrays[axis])
            continue;
        ir_append_axis(ir, &places, old->shape.axes[axis]);
        flat = ir_binary(ir, FN_ADD,
                         ir_with_number(ir, FN_MULTIPLY, flat, (double)old->shape.axes[axis]),
                         index->arrays[axis]);
    }
    ArrayExpr *last = ir_reshape(
        ir, np_count_bins(ir, BIN_LAST_POSITION, ir_ravel(ir, flat), NULL, shape_count(&places)),
        places);
    values =
        ir_move_axes_last(ir, values, ~(all_axes(index->array_shape.rank) << index->array_place));
    Shape rows = {1, {count_values(flat)}};
    for (int axis = index->array_shape.rank; axis < values->shape.rank; axis++)
        ir_append_axis(ir, &rows, values->shape.axes[axis]);
    ArrayExpr *gathered =
        ir_take(ir, ir_reshape(ir, values, rows), 0, ir_with_number(ir, FN_MAXIMUM, last, 0));
    ArrayExpr *is_named = ir_with_number(ir, FN_AT_LEAST, last, 0);
    while (is_named->shape.rank < old->shape.rank)
        is_named = ir_insert_axis(ir, is_named, is_named->shape.rank);
    ArrayExpr *updated = ir_where(ir, is_named, gathered, ir_move_axes_last(ir, old, kept));
    int order[MAX_RANK];
    for (int axis = 0, of_indexed = 0, of_kept = places.rank; axis < old->shape.rank; axis++)
        order[axis] = index->arrays[axis] ? of_indexed++ : of_kept++;
    return ir_permute(ir, updated, order);
}

// Broadcasts a mask over the array's later axes. Returns NULL if the key is not a lone mask.
static ArrayExpr *mask_of(ArrayProgram *ir, const ArrayExpr *array, PyValue key, PyValue value) {
    if (!is_mask(ir, key))
        return NULL;
    ArrayExpr *mask = py_to_array(ir, key);
    Shape leading = array->shape;
    leading.rank = MIN(leading.rank, mask->shape.rank);
    if (!same_shape(&mask->shape, &leading))
        ir_refuse(ir, "The mask has shape %s, but the array has %s.", shape_text(&mask->shape).text,
                  shape_text(&array->shape).text);
    if (py_to_array(ir, value)->shape.rank > array->shape.rank - mask->shape.rank)
        ir_refuse(ir, "Only one number, or one row, can be assigned through a mask. Write x = "
                      "np.where(mask, y, x).");
    while (mask->shape.rank < array->shape.rank)
        mask = ir_insert_axis(ir, mask, mask->shape.rank);
    return mask;
}

PyValue np_set_item(ArrayProgram *ir, PyValue array, PyValue key, PyValue value) {
    ArrayExpr *old = array.array, *mask = mask_of(ir, old, key, value);
    if (mask) {
        array.array = ir_where(ir, mask, values_to_assign(ir, value, old->dtype, old->shape), old);
        return array;
    }
    ParsedArrayIndex index = parse_index(ir, &old->shape, key);
    ArrayExpr *values = values_to_assign(ir, value, old->dtype, select_by(ir, &index, old)->shape);
    if (!count_values(values))
        return array;
    if (index.array_count)
        values = scatter(ir, &index, ir_select(ir, old, &index.basic), values);
    array.array = ir_update(ir, old, &index.basic, values);
    return array;
}

PyValue np_update_item(ArrayProgram *ir, MathFunction function, PyValue array, PyValue key,
                       PyValue operand) {
    ArrayExpr *mask = mask_of(ir, array.array, key, operand);
    if (mask) {
        array.array =
            ir_where(ir, mask, np_in_place(ir, function, array, operand).array, array.array);
        return array;
    }
    PyValue item = np_get_item(ir, array, key);
    return np_set_item(ir, array, key,
                       (item.identity ? np_in_place : np_binary)(ir, function, item, operand));
}
