#include "graph/builder.h"

#include <assert.h>
#include <stdlib.h>

#include "base/size.h"
#include "graph/placement.h"

enum { MIN_CAPACITY = 1000 }; // the smallest allocation of a ByteVector, in bytes

// A graph buffer whose SharedMemoryRegion of shared memory is not yet resolved. Regions are
// resolved last, because marking an output as a kept array changes its SharedMemoryRegion.
typedef struct {
    GraphBufferRole role;
    const void *data; // the buffer's host memory; NULL for a temporary and for the constants
    size_t size;
} UnresolvedGraphBuffer;

// Grows a ByteVector by `bytes` and returns the new part, or NULL if the builder is out of memory.
static void *extend(GraphBuilder *builder, ByteVector *vector, size_t bytes) {
    size_t size = size_add(vector->size, bytes);
    if (size > vector->capacity || !vector->data) {
        size_t capacity = MAX(size_multiply(size, 2), MIN_CAPACITY);
        char *grown = realloc(vector->data, capacity);
        builder->is_out_of_memory |= !grown;
        *vector = grown ? (ByteVector){grown, vector->size, capacity} : *vector;
    }
    if (builder->is_out_of_memory)
        return NULL;
    vector->size = size;
    return vector->data + size - bytes;
}

static UnresolvedGraphBuffer *pending_buffer(const GraphBuilder *builder, int buffer) {
    return (UnresolvedGraphBuffer *)builder->buffers.data + buffer - 1;
}

static BufferLiveRange *live_range(const GraphBuilder *builder, int buffer) {
    return (BufferLiveRange *)builder->live_ranges.data + buffer - 1;
}

void builder_clear(GraphBuilder *builder) {
    *builder =
        (GraphBuilder){builder->buffers, builder->live_ranges, builder->nodes, builder->constants};
    builder->buffers.size = builder->live_ranges.size = 0;
    builder->nodes.size = builder->constants.size = 0;
}

void builder_release(GraphBuilder *builder) {
    free(builder->buffers.data);
    free(builder->live_ranges.data);
    free(builder->nodes.data);
    free(builder->constants.data);
}

static int add_buffer(GraphBuilder *builder, UnresolvedGraphBuffer buffer) {
    UnresolvedGraphBuffer *added = extend(builder, &builder->buffers, sizeof *added);
    BufferLiveRange *range = extend(builder, &builder->live_ranges, sizeof *range);
    if (!added || !range)
        return NO_BUFFER;
    *added = buffer;
    *range = (BufferLiveRange){.first_use = INT32_MAX};
    return ++builder->buffer_count;
}

Tensor builder_add_array(GraphBuilder *builder, GraphBufferRole role, const Array *array) {
    UnresolvedGraphBuffer wanted = {role, array->data, array_bytes(array)};
    for (int buffer = 1; buffer <= builder->buffer_count; buffer++) {
        const UnresolvedGraphBuffer *known = pending_buffer(builder, buffer);
        if (wanted.size && wanted.data && known->data == wanted.data &&
            known->size == wanted.size && known->role == role)
            return tensor_dense(buffer, array->dtype, array->shape);
    }
    return tensor_dense(add_buffer(builder, wanted), array->dtype, array->shape);
}

void builder_set_data(GraphBuilder *builder, int buffer, const void *data) {
    if (buffer != NO_BUFFER)
        pending_buffer(builder, buffer)->data = data;
}

Tensor builder_add_bytes(GraphBuilder *builder, GraphBufferRole role, const void *data,
                         size_t size) {
    return builder_add_array(builder, role, &(Array){DTYPE_UINT8, {1, {size}}, (void *)data});
}

Tensor builder_add_temporary(GraphBuilder *builder, Dtype dtype, Shape shape) {
    Tensor tensor = tensor_dense(NO_BUFFER, dtype, shape);
    tensor.buffer =
        add_buffer(builder, (UnresolvedGraphBuffer){ROLE_TEMPORARY, NULL, tensor_bytes(&tensor)});
    return tensor;
}

// Makes room for a dense tensor among the graph's constants. Returns the room, which is zeroed, or
// NULL if the builder is out of memory.
static void *add_constant(GraphBuilder *builder, Dtype dtype, Shape shape, Tensor *tensor) {
    if (!builder->constants_buffer)
        builder->constants_buffer = add_buffer(builder, (UnresolvedGraphBuffer){ROLE_INPUT});
    *tensor = tensor_dense(builder->constants_buffer, dtype, shape);
    tensor->offset = builder->constants.size;
    size_t bytes = round_up(tensor_bytes(tensor), CONSTANT_ALIGNMENT);
    void *room = extend(builder, &builder->constants, bytes);
    return room ? memset(room, 0, bytes) : NULL;
}

Tensor builder_add_constant_array(GraphBuilder *builder, const Array *array) {
    Tensor tensor;
    void *room = add_constant(builder, array->dtype, array->shape, &tensor);
    if (room && array_bytes(array))
        memcpy(room, array->data, array_bytes(array));
    return tensor;
}

Tensor builder_add_constants(GraphBuilder *builder, Dtype dtype, const double *values,
                             size_t count) {
    assert(dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64);
    Tensor tensor;
    void *room = add_constant(builder, dtype, (Shape){1, {count}}, &tensor);
    for (size_t i = 0; room && i < count; i++) {
        if (dtype == DTYPE_FLOAT64)
            ((double *)room)[i] = values[i];
        else
            ((float *)room)[i] = (float)values[i];
    }
    return tensor;
}

// Gives a new node its slices. The node shares the graph's last slice if its whole cost still fits
// there.
static GraphNodeSliceRange assign_slices(GraphBuilder *builder, ComputeBackend backend,
                                         double cost) {
    size_t *slices = &builder->slices[backend];
    double *last_cost = &builder->last_slice_cost[backend];
    if (*slices && *last_cost + cost <= 1) {
        *last_cost += cost;
        return (GraphNodeSliceRange){*slices - 1, 1};
    }
    GraphNodeSliceRange range = {*slices, (size_t)fmax(ceil(cost), 1)};
    *slices += range.count;
    *last_cost = cost;
    return range;
}

static void note_use(GraphBuilder *builder, int buffer, int node) {
    if (buffer == NO_BUFFER || pending_buffer(builder, buffer)->role != ROLE_TEMPORARY)
        return;
    BufferLiveRange *range = live_range(builder, buffer);
    *range =
        (BufferLiveRange){pending_buffer(builder, buffer)->size, MIN(range->first_use, node), node};
}

void builder_add_node(GraphBuilder *builder, const GraphNodeSpec *spec) {
    int tensor_count = spec->input_count + spec->output_count;
    size_t bytes = sizeof(GraphNode) + (size_t)tensor_count * sizeof(Tensor) +
                   round_up(spec->attribute_bytes, _Alignof(GraphNode));
    GraphNode *node = extend(builder, &builder->nodes, bytes);
    if (!node)
        return;
    *node =
        (GraphNode){spec->op, builder->node_count++, spec->input_count, spec->output_count, bytes};
    for (ComputeBackend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        node->slices[backend] = assign_slices(builder, backend, spec->cost[backend]);
    Tensor *tensors = (Tensor *)(node + 1);
    for (int i = 0; i < tensor_count; i++) {
        tensors[i] = i < spec->input_count ? spec->inputs[i] : spec->outputs[i - spec->input_count];
        note_use(builder, tensors[i].buffer, node->index);
    }
    memcpy(tensors + tensor_count, spec->attributes, spec->attribute_bytes);
}

bool builder_place(GraphBuilder *builder, Error *error) {
    if (builder->is_out_of_memory)
        return fail_no_memory(error);
    assert(builder->node_count > 0);
    builder->scratch_bytes = place_by_liveness((BufferLiveRange *)builder->live_ranges.data,
                                               (size_t)builder->buffer_count);
    return true;
}

// The offset of the constants in the written graph, where they follow the nodes.
static size_t constants_offset(const GraphBuilder *builder) {
    size_t table_bytes = (size_t)(builder->buffer_count + 1) * sizeof(GraphBuffer);
    return round_up(sizeof(ComputeGraph) + table_bytes + builder->nodes.size, CONSTANT_ALIGNMENT);
}

size_t builder_graph_bytes(const GraphBuilder *builder) {
    return constants_offset(builder) + builder->constants.size;
}

static GraphBuffer resolve_buffer(const GraphBuilder *builder, int index,
                                  const SharedMemoryLease *lease, const char *constants,
                                  const char *scratch) {
    UnresolvedGraphBuffer buffer = *pending_buffer(builder, index);
    const BufferLiveRange *range = live_range(builder, index);
    if (index == builder->constants_buffer)
        buffer = (UnresolvedGraphBuffer){buffer.role, constants, builder->constants.size};
    if (buffer.role == ROLE_TEMPORARY)
        buffer = (UnresolvedGraphBuffer){buffer.role, scratch ? scratch + range->offset : NULL,
                                         range->size};
    return (GraphBuffer){buffer.role, buffer.size,
                         lease_region(lease, buffer.data, buffer.data ? buffer.size : 0),
                         range->offset};
}

SharedMemoryRegion builder_write(const GraphBuilder *builder, const SharedMemoryLease *lease,
                                 void *room, char *scratch) {
    ComputeGraph *graph = room;
    *graph = (ComputeGraph){builder->buffer_count + 1, builder->node_count, builder->scratch_bytes};
    GraphBuffer *buffers = (GraphBuffer *)(graph + 1);
    char *constants = (char *)room + constants_offset(builder);
    buffers[NO_BUFFER] = (GraphBuffer){ROLE_HOST_ONLY};
    for (int index = 1; index < graph->buffer_count; index++)
        buffers[index] = resolve_buffer(builder, index, lease, constants, scratch);
    memcpy(buffers + graph->buffer_count, builder->nodes.data, builder->nodes.size);
    if (builder->constants.size)
        memcpy(constants, builder->constants.data, builder->constants.size);
    return lease_region(lease, room, builder_graph_bytes(builder));
}
