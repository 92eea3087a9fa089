#include "protocol/arrays/array.h"

#include <stdio.h>

#include "base/size.h"
#include "protocol/json/json.h"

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

bool shape_from_json(const json_t *list, Shape *shape) {
    bool valid = json_is_array(list) && json_array_size(list) <= MAX_RANK;
    for (shape->rank = 0; valid && (size_t)shape->rank < json_array_size(list); shape->rank++) {
        const json_t *length = json_array_get(list, (size_t)shape->rank);
        valid = json_is_number(length) &&
                dtype_store(DTYPE_UINT64, json_number_value(length), &shape->axes[shape->rank]);
    }
    return valid;
}

json_t *shape_to_json(const Shape *shape) {
    json_auto_t *list = json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        if (!json_push(list, json_integer((json_int_t)shape->axes[axis])))
            return NULL;
    return json_incref(list);
}

size_t array_bytes(const Array *array) {
    return size_multiply(shape_count(&array->shape), dtype_size(array->dtype));
}

bool array_allocate(Array *array, SharedMemoryLease *lease, Error *error) {
    size_t bytes = size_multiply(shape_extent(&array->shape), dtype_size(array->dtype));
    array->data = lease_take(lease, bytes, error);
    return array->data != NULL;
}
