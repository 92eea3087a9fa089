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

// A strided view of the values in one of a graph's buffers, like a NumPy array.
typedef struct {
    int buffer; // the index of the tensor's buffer in the graph's table of buffers
    Dtype dtype;
    size_t offset; // the bytes from the start of the buffer to the tensor's first value
    Shape shape;
    // The step along each axis, counted in values; 0 along an axis that is broadcast.
    ptrdiff_t strides[MAX_RANK];
} Tensor;

// Returns a row-major tensor with no gaps, which begins at the start of the buffer.
Tensor tensor_dense(int buffer, Dtype dtype, Shape shape);

// The bytes that the tensor's values would take if they were stored with no gaps.
size_t tensor_bytes(const Tensor *tensor);

// Whether the values lie in row-major order with no gaps.
bool tensor_is_dense(const Tensor *tensor);

// Returns a view of the tensor with two axes swapped.
Tensor tensor_transpose(Tensor tensor, int axis, int other_axis);

// Returns a view of `length` indices along an axis: `start`, `start + step` and so on, which must
// all exist.
Tensor tensor_slice(Tensor tensor, int axis, size_t start, size_t length, ptrdiff_t step);

// Inserts an axis of length 1 before `axis`. The tensor must have fewer than MAX_RANK axes.
Tensor tensor_insert_axis(Tensor tensor, int axis);

// Whether NumPy's rules let an array of shape `from` be repeated to fill the shape `to`.
bool shape_broadcasts_to(const Shape *from, const Shape *to);

// Repeats the tensor to fill a shape that it broadcasts to.
Tensor tensor_broadcast(Tensor tensor, Shape shape);

// The offset, in values from the tensor's first, of the value that is number `index` in row-major
// order.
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
