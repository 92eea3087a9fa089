// Makes the expressions that select, rearrange and replace the values of arrays.
#include "base/size.h"
#include "jobs/compute/ir/schedule.h"

ArraySelection select_all(Shape shape) {
    ArraySelection selection = {shape};
    for (int axis = 0; axis < shape.rank; axis++)
        selection.map[axis] = (SourceAxisMapping){axis, 0, 1};
    return selection;
}

void compose_mappings(const SourceAxisMapping *inner, int source_rank,
                      const SourceAxisMapping *outer, SourceAxisMapping *composed) {
    for (int axis = 0; axis < source_rank; axis++) {
        SourceAxisMapping own = inner[axis];
        SourceAxisMapping next = own.axis == NO_AXIS ? own : outer[own.axis];
        composed[axis] = own.axis == NO_AXIS
                             ? (SourceAxisMapping){NO_AXIS, own.start}
                             : (SourceAxisMapping){next.axis, own.start + own.step * next.start,
                                                   own.step * next.step};
    }
}

static bool selects_all(const ArraySelection *selection, const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        SourceAxisMapping mapping = selection->map[axis];
        bool runs_along = mapping.axis == axis && mapping.step == 1;
        if (selection->indexes[axis] || mapping.start || (shape->axes[axis] != 1 && !runs_along))
            return false;
    }
    return same_shape(&selection->shape, shape);
}

// Adds an expression whose operands are `first_operands` and then the selection's indexes.
static ArrayExpr *add_selecting(ArrayIrBuilder *ir, ArrayExpr expr,
                                const ArraySelection *selection) {
    ArrayExpr *operands[MAX_UPDATE_OPERANDS];
    memcpy(operands, expr.operands, (size_t)expr.operand_count * sizeof(void *));
    for (int axis = 0; axis < operands[0]->shape.rank; axis++)
        if (selection->indexes[axis])
            operands[expr.operand_count++] = selection->indexes[axis];
    ArraySelection *kept = NEW(ir->workspace, ArraySelection, 1);
    *kept = *selection;
    expr.operands = operands;
    expr.selection = kept;
    if (expr.kind == EXPR_VIEW && expr.operand_count > 1)
        expr.kind = EXPR_GATHER;
    return ir_add(ir, expr);
}

static bool has_indexes(const ArraySelection *selection) {
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (selection->indexes[axis])
            return true;
    return false;
}

// A view of a view becomes one view, so that the source of an EXPR_VIEW is never another.
ArrayExpr *ir_select(ArrayIrBuilder *ir, ArrayExpr *source, const ArraySelection *selection) {
    ArraySelection composed = {selection->shape};
    if (source->kind == EXPR_VIEW && !has_indexes(selection)) {
        compose_mappings(source->selection->map, source->operands[0]->shape.rank, selection->map,
                         composed.map);
        source = source->operands[0];
        selection = &composed;
    }
    if (selects_all(selection, &source->shape))
        return source;
    ArrayExpr view = {EXPR_VIEW, source->dtype, selection->shape, &source, 1};
    return ir_folded(ir, add_selecting(ir, view, selection));
}

ArrayExpr *ir_update(ArrayIrBuilder *ir, ArrayExpr *array, const ArraySelection *selection,
                     ArrayExpr *values) {
    values = ir_broadcast(ir, values, selection->shape);
    if (!count_values(values))
        return array;
    if (selects_all(selection, &array->shape))
        return values;
    ArrayExpr update = {EXPR_UPDATE, array->dtype, array->shape, (ArrayExpr *[]){array, values}, 2};
    return add_selecting(ir, update, selection);
}

Shape ir_common_shape(ArrayIrBuilder *ir, Shape a, Shape b) {
    Shape common = a.rank >= b.rank ? a : b;
    const Shape *other = a.rank >= b.rank ? &b : &a;
    size_t *axes = common.axes + common.rank - other->rank;
    for (int axis = 0; axis < other->rank; axis++)
        axes[axis] = axes[axis] == 1 ? other->axes[axis] : axes[axis];
    if (!shape_broadcasts_to(other, &common))
        ir_refuse(ir,
                  "Arrays of shapes %s and %s cannot be broadcast together. Counted from the last, "
                  "their axes must be equal or 1. Add an axis as in x[:, None], or swap two with "
                  ".T.",
                  shape_text(&a).text, shape_text(&b).text);
    return common;
}

ArrayExpr *ir_broadcast(ArrayIrBuilder *ir, ArrayExpr *array, Shape shape) {
    if (!shape_broadcasts_to(&array->shape, &shape))
        ir_refuse(ir,
                  "An array of shape %s cannot fill the shape %s. Counted from the last, each of "
                  "its axes must be 1 or match.",
                  shape_text(&array->shape).text, shape_text(&shape).text);
    ArraySelection selection = {shape};
    for (int axis = 0; axis < array->shape.rank; axis++)
        selection.map[axis] =
            array->shape.axes[axis] == 1
                ? (SourceAxisMapping){NO_AXIS}
                : (SourceAxisMapping){axis + shape.rank - array->shape.rank, 0, 1};
    return ir_select(ir, array, &selection);
}

ArrayExpr *ir_permute(ArrayIrBuilder *ir, ArrayExpr *array, const int *order) {
    ArraySelection selection = {array->shape};
    for (int axis = 0; axis < array->shape.rank; axis++) {
        selection.shape.axes[axis] = array->shape.axes[order[axis]];
        selection.map[order[axis]] = (SourceAxisMapping){axis, 0, 1};
    }
    return ir_select(ir, array, &selection);
}

ArrayExpr *ir_move_axis(ArrayIrBuilder *ir, ArrayExpr *array, int from, int to) {
    int order[MAX_RANK] = {0};
    for (int axis = 0, other = 0; axis < array->shape.rank; axis++) {
        other += other == from;
        order[axis] = axis == to ? from : other++;
    }
    return ir_permute(ir, array, order);
}

ArrayExpr *ir_move_axes_last(ArrayIrBuilder *ir, ArrayExpr *array, unsigned axes) {
    int order[MAX_RANK] = {0}, count = 0;
    for (unsigned is_moved = 0; is_moved < 2; is_moved++)
        for (int axis = 0; axis < array->shape.rank; axis++)
            if ((axes >> axis & 1) == is_moved)
                order[count++] = axis;
    return ir_permute(ir, array, order);
}

ArrayExpr *ir_slice(ArrayIrBuilder *ir, ArrayExpr *array, int axis, int64_t start, size_t length,
                    int64_t step) {
    ArraySelection selection = select_all(array->shape);
    selection.shape.axes[axis] = length;
    selection.map[axis] = (SourceAxisMapping){axis, start, step};
    return ir_select(ir, array, &selection);
}

ArrayExpr *ir_flip(ArrayIrBuilder *ir, ArrayExpr *array, unsigned axes) {
    for (int axis = 0; axis < array->shape.rank; axis++) {
        size_t length = array->shape.axes[axis];
        if (axes >> axis & 1)
            array = ir_slice(ir, array, axis, (int64_t)length - 1, length, -1);
    }
    return array;
}

int ir_append_axis(ArrayIrBuilder *ir, Shape *shape, size_t length) {
    if (shape->rank == MAX_RANK)
        ir_refuse(ir, "An array may have at most %d axes.", MAX_RANK);
    shape->axes[shape->rank] = length;
    return shape->rank++;
}

ArrayExpr *ir_take(ArrayIrBuilder *ir, ArrayExpr *array, int axis, ArrayExpr *indexes) {
    ArraySelection selection = {0};
    for (int own = 0; own < array->shape.rank; own++) {
        for (int i = 0; own == axis && i < indexes->shape.rank; i++)
            ir_append_axis(ir, &selection.shape, indexes->shape.axes[i]);
        if (own != axis)
            selection.map[own] = (SourceAxisMapping){
                ir_append_axis(ir, &selection.shape, array->shape.axes[own]), 0, 1};
    }
    selection.map[axis] = (SourceAxisMapping){NO_AXIS};
    if (indexes->kind == EXPR_NUMBER) {
        selection.map[axis].start = indexes->number.whole;
        return ir_select(ir, array, &selection);
    }
    for (int own = axis + 1; own < array->shape.rank && indexes->shape.rank; own++)
        indexes = ir_insert_axis(ir, indexes, indexes->shape.rank);
    selection.indexes[axis] =
        indexes->shape.rank ? ir_broadcast(ir, indexes, selection.shape) : indexes;
    return ir_select(ir, array, &selection);
}

// Maps each axis of `from` to one of `to`, if the two shapes differ only in axes of length 1.
static bool match_long_axes(const Shape *from, const Shape *to, SourceAxisMapping *map) {
    int match = 0;
    for (int axis = 0; axis < from->rank; axis++) {
        map[axis] = (SourceAxisMapping){NO_AXIS};
        if (from->axes[axis] == 1)
            continue;
        while (match < to->rank && to->axes[match] == 1)
            match++;
        if (match == to->rank || to->axes[match] != from->axes[axis])
            return false;
        map[axis] = (SourceAxisMapping){match++, 0, 1};
    }
    return true;
}

ArrayExpr *ir_reshape(ArrayIrBuilder *ir, ArrayExpr *array, Shape shape) {
    ArraySelection selection = {shape};
    if (count_values(array) && match_long_axes(&array->shape, &shape, selection.map))
        return ir_select(ir, array, &selection);
    if (array->kind == EXPR_VIEW && !array->operands[0]->shape.rank)
        return ir_broadcast(ir, array->operands[0], shape);
    return ir_add(ir, (ArrayExpr){EXPR_RESHAPE, array->dtype, shape, &array, 1});
}

ArrayExpr *ir_ravel(ArrayIrBuilder *ir, ArrayExpr *array) {
    return ir_reshape(ir, array, (Shape){1, {count_values(array)}});
}

ArrayExpr *ir_insert_axis(ArrayIrBuilder *ir, ArrayExpr *array, int axis) {
    Shape shape = {0};
    for (int own = 0; own <= array->shape.rank; own++)
        ir_append_axis(ir, &shape, own == axis ? 1 : array->shape.axes[own - (own > axis)]);
    return ir_reshape(ir, array, shape);
}

ArrayExpr *ir_concatenate(ArrayIrBuilder *ir, ArrayExpr *const *arrays, int count, int axis) {
    Shape shape = arrays[0]->shape;
    for (int i = 1; i < count; i++)
        shape.axes[axis] = size_add(shape.axes[axis], arrays[i]->shape.axes[axis]);
    ArrayExpr *joined = ir_add(ir, (ArrayExpr){EXPR_EMPTY, arrays[0]->dtype, shape});
    ArraySelection part = select_all(shape);
    for (int i = 0; i < count; i++) {
        part.shape = arrays[i]->shape;
        joined = ir_update(ir, joined, &part, arrays[i]);
        part.map[axis].start += (int64_t)part.shape.axes[axis];
    }
    return joined;
}
