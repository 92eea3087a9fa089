#include "protocol/array.h"

#include <stdio.h>
#include <string.h>

#include "base/size.h"

size_t shape_count(const Shape *shape) {
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count = size_multiply(count, shape->axes[axis]);
    return count;
}

size_t shape_extent(const Shape *shape) {
    size_t extent = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        extent = size_multiply(extent, MAX(shape->axes[axis], 1));
    return extent;
}

ShapeText shape_text(const Shape *shape) {
    ShapeText result = {"["};
    char *end = result.text + 1;
    for (int axis = 0; axis < shape->rank; axis++)
        end += sprintf(end, "%s%zu", axis ? ", " : "", shape->axes[axis]);
    *end = ']';
    return result;
}

Shape shape_subscripts(const Shape *shape, size_t index) {
    Shape subscripts = {.rank = shape->rank};
    for (int axis = shape->rank - 1; axis >= 0 && shape->axes[axis]; axis--) {
        subscripts.axes[axis] = index % shape->axes[axis];
        index /= shape->axes[axis];
    }
    return subscripts;
}

size_t array_bytes(const Array *array) {
    return size_multiply(shape_count(&array->shape), dtype_size(array->dtype));
}

bool array_allocate(Array *array, Lease *lease, Error *error) {
    size_t bytes = size_multiply(shape_extent(&array->shape), dtype_size(array->dtype));
    array->data = lease_take(lease, bytes, error);
    return array->data != NULL;
}

static bool convert_values(const Array *from, const Array *to, Error *error) {
    size_t count = shape_count(&from->shape);
    size_t from_size = dtype_size(from->dtype), to_size = dtype_size(to->dtype);
    for (size_t i = 0; i < count; i++) {
        double value = dtype_load(from->dtype, (const char *)from->data + i * from_size);
        if (!dtype_store(to->dtype, value, (char *)to->data + i * to_size)) {
            Shape at = shape_subscripts(&from->shape, i);
            return fail(error, ERROR_INVALID_FIELD, "The value %g at index %s does not fit %s.",
                        value, shape_text(&at).text, dtype_names[to->dtype]);
        }
    }
    return true;
}

bool array_convert(Array *array, Dtype dtype, Lease *lease, Error *error) {
    Array copy = *array;
    copy.dtype = dtype;
    if (!array_allocate(&copy, lease, error))
        return false;
    if (dtype == array->dtype)
        memcpy(copy.data, array->data, array_bytes(array));
    else if (!convert_values(array, &copy, error))
        return false;
    *array = copy;
    return true;
}
