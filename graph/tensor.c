#include "graph/tensor.h"

#include <assert.h>

#include "base/size.h"

Tensor tensor_dense(int buffer, Dtype dtype, Shape shape) {
    Tensor tensor = {buffer, dtype, 0, shape};
    size_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        tensor.strides[axis] = (ptrdiff_t)MIN(stride, PTRDIFF_MAX);
        stride = size_multiply(stride, shape.axes[axis]);
    }
    return tensor;
}

size_t tensor_bytes(const Tensor *tensor) {
    return size_multiply(shape_count(&tensor->shape), dtype_size(tensor->dtype));
}

bool tensor_is_dense(const Tensor *tensor) {
    Tensor dense = tensor_dense(tensor->buffer, tensor->dtype, tensor->shape);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->shape.axes[axis] > 1 && tensor->strides[axis] != dense.strides[axis])
            return false;
    return true;
}

Tensor tensor_transpose(Tensor tensor, int axis, int other_axis) {
    Tensor view = tensor;
    view.shape.axes[axis] = tensor.shape.axes[other_axis];
    view.shape.axes[other_axis] = tensor.shape.axes[axis];
    view.strides[axis] = tensor.strides[other_axis];
    view.strides[other_axis] = tensor.strides[axis];
    return view;
}

Tensor tensor_slice(Tensor tensor, int axis, size_t start, size_t length, ptrdiff_t step) {
    tensor.offset += start * (size_t)tensor.strides[axis] * dtype_size(tensor.dtype);
    tensor.shape.axes[axis] = length;
    tensor.strides[axis] *= step;
    return tensor;
}

Tensor tensor_insert_axis(Tensor tensor, int axis) {
    assert(tensor.shape.rank < MAX_RANK);
    for (int moved = tensor.shape.rank++; moved > axis; moved--) {
        tensor.shape.axes[moved] = tensor.shape.axes[moved - 1];
        tensor.strides[moved] = tensor.strides[moved - 1];
    }
    tensor.shape.axes[axis] = 1;
    tensor.strides[axis] = 0;
    return tensor;
}

bool shape_broadcasts_to(const Shape *from, const Shape *to) {
    bool fits = from->rank <= to->rank;
    for (int axis = 0; fits && axis < from->rank; axis++)
        fits = from->axes[axis] == 1 || from->axes[axis] == to->axes[to->rank - from->rank + axis];
    return fits;
}

Tensor tensor_broadcast(Tensor tensor, Shape shape) {
    assert(shape_broadcasts_to(&tensor.shape, &shape));
    while (tensor.shape.rank < shape.rank)
        tensor = tensor_insert_axis(tensor, 0);
    for (int axis = 0; axis < shape.rank; axis++)
        tensor.strides[axis] = tensor.shape.axes[axis] == 1 ? 0 : tensor.strides[axis];
    tensor.shape = shape;
    return tensor;
}
