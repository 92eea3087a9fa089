// A row-major array. Its values belong to a Lease, and may lie at any alignment.
#pragma once

#include "protocol/arena.h"
#include "protocol/dtype.h"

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

size_t array_bytes(const Array *array);

// Gives the array, whose type and shape are set, room for its values.
bool array_allocate(Array *array, Lease *lease, Error *error);

// Points the array at an aligned copy of its values as `dtype`. The old ones stay.
bool array_convert(Array *array, Dtype dtype, Lease *lease, Error *error);
