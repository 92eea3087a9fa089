#include "graph/control.h"

#include <assert.h>
#include <string.h>

#include "graph/progress.h"

// The prices of nodes that run no op, in slices. A GPU must finish its queued work before a bool
// can be read.
#define STEP_COST (MIN_OP_COST / 100)
#define GPU_READ_COST (MIN_OP_COST * 2)

// A label is a size_t in the builder's `labels`. Until the label is placed, its jumps form a list:
// the label, and then each jump's target, holds the offset in `nodes` of the next jump's target.
#define NO_MORE_JUMPS ((size_t)0)
#define LABEL_IS_PLACED SIZE_MAX

static size_t *label_at(const GraphBuilder *builder, int label) {
    return (size_t *)builder->labels.data + label;
}

// `condition` may be NULL. Returns the room for the node's attributes, or NULL.
static void *add_control_node(GraphBuilder *builder, GraphNodeKind kind, const Tensor *condition,
                              size_t attribute_bytes) {
    assert(!condition || (condition->dtype == DTYPE_BOOL && tensor_bytes(condition) == 1));
    GraphNodeSpec spec = {
        .inputs = condition,
        .input_count = condition != NULL,
        .attribute_bytes = attribute_bytes,
        .cost = {
            [BACKEND_CUDA] = condition ? GPU_READ_COST : STEP_COST, [BACKEND_CPU] = STEP_COST}};
    return builder_append_node(builder, kind, &spec);
}

int builder_new_label(GraphBuilder *builder) {
    int label = (int)(builder->labels.size / sizeof(size_t));
    if (builder_extend(builder, &builder->labels, sizeof(size_t)))
        *label_at(builder, label) = NO_MORE_JUMPS;
    return label;
}

void builder_place_label(GraphBuilder *builder, int label) {
    if (builder->is_out_of_memory)
        return;
    size_t next = *label_at(builder, label);
    assert(next != LABEL_IS_PLACED);
    for (; next != NO_MORE_JUMPS; builder->open_jumps--) {
        size_t *target = (size_t *)(builder->nodes.data + next);
        next = *target;
        *target = builder->nodes.size;
    }
    *label_at(builder, label) = LABEL_IS_PLACED;
}

static void add_jump(GraphBuilder *builder, const Tensor *condition, int label) {
    size_t *target = add_control_node(builder, NODE_JUMP, condition, sizeof *target);
    if (!target)
        return;
    *target = *label_at(builder, label);
    assert(*target != LABEL_IS_PLACED);
    *label_at(builder, label) = (size_t)((char *)target - builder->nodes.data);
    builder->open_jumps++;
}

void builder_add_jump(GraphBuilder *builder, int label) {
    add_jump(builder, NULL, label);
}

void builder_add_jump_unless(GraphBuilder *builder, Tensor condition, int label) {
    add_jump(builder, &condition, label);
}

void builder_begin_loop(GraphBuilder *builder, size_t count, int line) {
    assert(count > 0);
    GraphLoop *loop = builder_extend(builder, &builder->loops, sizeof *loop);
    if (!loop)
        return;
    *loop = (GraphLoop){count, line, builder->open_loop, .first_node = builder->node_count};
    builder->open_loop = ++builder->loop_count;
    add_control_node(builder, NODE_LOOP_BEGIN, NULL, 0);
    loop->body = builder->nodes.size;
    memcpy(loop->work_before, builder->work, sizeof builder->work);
}

void builder_end_loop(GraphBuilder *builder) {
    add_control_node(builder, NODE_LOOP_END, NULL, 0);
    if (builder->is_out_of_memory)
        return;
    assert(builder->open_loop != NO_LOOP);
    GraphLoop *loop = builder_loop(builder, builder->open_loop);
    loop->last_node = builder->node_count - 1;
    for (ComputeBackend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++) {
        loop->body_work[backend] = builder->work[backend] - loop->work_before[backend];
        builder->work[backend] = loop->work_before[backend] + loop_work(loop, backend);
    }
    builder->open_loop = loop->parent;
}

void builder_add_check(GraphBuilder *builder, Tensor has_failed, int line, const char *message) {
    size_t bytes = strlen(message) + 1;
    GraphCheckAttributes *check =
        add_control_node(builder, NODE_CHECK, &has_failed, sizeof *check + bytes);
    if (!check)
        return;
    check->line = line;
    memcpy(check->message, message, bytes);
}
