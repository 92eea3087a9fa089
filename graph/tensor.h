// A Tensor is a view of one of a graph's buffers. Slicing, transposing and broadcasting change only
// its offset, shape and strides, and so move no values.
#pragma once

#include "base/portable.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "protocol/arrays/array.h"

// A Tensor of all zeros stands for an optional operand that is absent.
enum { NO_BUFFER = 0 };

typedef struct {
    int buffer; // an index into the graph's table of buffers
    Dtype dtype;
    size_t offset; // in bytes, from the start of the buffer to the first value
    Shape shape;
    ptrdiff_t strides[MAX_RANK]; // in values; 0 along an axis that is broadcast
} Tensor;

// A row-major tensor with no gaps, from the start of the buffer.
Tensor tensor_dense(int buffer, Dtype dtype, Shape shape);

// The bytes that the tensor's values would take, were they dense.
size_t tensor_bytes(const Tensor *tensor);

// Whether the values lie in row-major order with no gaps.
bool tensor_is_dense(const Tensor *tensor);

// Swaps two axes.
Tensor tensor_transpose(Tensor tensor, int axis, int other_axis);

// Keeps `length` places of an axis: `start`, `start + step` and so on, which must all exist.
Tensor tensor_slice(Tensor tensor, int axis, size_t start, size_t length, ptrdiff_t step);

// Inserts an axis of length 1 before `axis`. The tensor must have fewer than MAX_RANK axes.
Tensor tensor_insert_axis(Tensor tensor, int axis);

// Whether NumPy's rules let an array of shape `from` be repeated to fill the shape `to`.
bool shape_broadcasts_to(const Shape *from, const Shape *to);

// Repeats the tensor to fill a shape that it broadcasts to.
Tensor tensor_broadcast(Tensor tensor, Shape shape);

// How many values after the tensor's first one its `index`-th lies, counting in row-major order.
PORTABLE ptrdiff_t tensor_position(const Tensor *tensor, size_t index) {
    ptrdiff_t position = 0;
    for (int axis = tensor->shape.rank - 1; axis > 0; axis--) {
        position += (ptrdiff_t)(index % tensor->shape.axes[axis]) * tensor->strides[axis];
        index /= tensor->shape.axes[axis];
    }
    return position + (ptrdiff_t)index * tensor->strides[0];
}

#ifdef __cplusplus
}
#endif
