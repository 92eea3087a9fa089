// A row-major array. Its values belong to a Lease, and may lie at any alignment.
#pragma once

#include <jansson.h>

#include "protocol/arrays/dtype.h"
#include "protocol/ipc/arena.h"

enum { MAX_RANK = 8 };

typedef struct {
    int rank;
    size_t axes[MAX_RANK];
} Shape;

typedef struct {
    Dtype dtype;
    Shape shape;
    void *data;
    bool untyped;   // from a bare JSON list: float64 only for want of a type
    bool is_kept;   // on the server, where a `ref` found it
    bool has_alpha; // from an image file whose last channel is opacity
} Array;

typedef struct {
    char text[MAX_RANK * 22 + 3];
} ShapeText;

size_t shape_count(const Shape *shape);

// The count with each empty axis taken as 1. Limits use it, since [[], [], ...] takes room too.
size_t shape_extent(const Shape *shape);

// As in "[2, 3]".
ShapeText shape_text(const Shape *shape);

// The subscripts of the value that stands `index` values from the start.
Shape shape_subscripts(const Shape *shape, size_t index);

// Moves subscripts on to the next value, and returns how many axes have started over.
static inline int shape_advance(const Shape *shape, Shape *subscripts) {
    int axis = shape->rank - 1;
    for (; axis >= 0 && ++subscripts->axes[axis] == shape->axes[axis]; axis--)
        subscripts->axes[axis] = 0;
    return shape->rank - 1 - axis;
}

// False unless it is a list of up to MAX_RANK whole numbers.
bool shape_from_json(const json_t *list, Shape *shape);
json_t *shape_to_json(const Shape *shape);

size_t array_bytes(const Array *array);

// Gives the array, whose type and shape are set, room for its values.
bool array_allocate(Array *array, Lease *lease, Error *error);
