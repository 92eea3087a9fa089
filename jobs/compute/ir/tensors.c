// The tensors of arrays that lie in memory, and of views of them.
#include "jobs/compute/ir/schedule.h"

Tensor tensor_select(Tensor tensor, const SourceAxisMapping *map, Shape shape) {
    Tensor view = {tensor.buffer, tensor.dtype, tensor.offset, shape};
    for (int axis = 0; axis < tensor.shape.rank; axis++) {
        view.offset += (size_t)(map[axis].start * tensor.strides[axis]) * dtype_size(tensor.dtype);
        if (map[axis].axis != NO_AXIS)
            view.strides[map[axis].axis] += map[axis].step * tensor.strides[axis];
    }
    return view;
}

Tensor tensor_of(const ArrayExpr *array) {
    if (array->schedule->is_stored)
        return array->schedule->tensor;
    return tensor_select(tensor_of(array->operands[0]), array->selection->map, array->shape);
}

// Goes from the last axis to the first. `left` counts the positions, `stride` apart, of the old
// axes that have been merged but not yet given to a new axis.
bool tensor_try_reshape(Tensor *tensor, Shape shape) {
    Tensor view = {tensor->buffer, tensor->dtype, tensor->offset, shape};
    size_t left = 1;
    ptrdiff_t stride = 1;
    for (int axis = shape.rank - 1, old = tensor->shape.rank - 1; axis >= 0; axis--) {
        for (; left % shape.axes[axis]; old--) {
            if (left == 1)
                stride = tensor->strides[old];
            else if (tensor->shape.axes[old] > 1 &&
                     tensor->strides[old] != stride * (ptrdiff_t)left)
                return false;
            left *= tensor->shape.axes[old];
        }
        view.strides[axis] = stride;
        stride *= (ptrdiff_t)shape.axes[axis];
        left /= shape.axes[axis];
    }
    *tensor = view;
    return true;
}
