// Adds the nodes of an array program to a graph, and gives each stored array a buffer.
//
// To save copies, a result is computed right in the buffer of the variable that it will be moved
// to, and an update changes its array in place. Either is done only if nothing will read the
// buffer's old values again.
#include "base/size.h"
#include "graph/control.h"
#include "jobs/compute/ir/schedule.h"

// The buffer of the variable that a statement's expression is moved to, if the expression may be
// computed there. Otherwise NULL.
static PlannedBufferWithOccupants *
free_destination(ArrayIrBuilder *ir, const ArrayIrStatement *statement, bool may_read_buffer) {
    const ArrayNodeSchedulingInfo *own = statement->expr->schedule;
    if (!own->destination || own->last_use > own->moved_at)
        return NULL;
    PlannedBufferWithOccupants *buffer = buffer_of_variable(ir, own->destination, statement);
    return buffer_can_take(buffer, statement->expr, statement, may_read_buffer) ? buffer : NULL;
}

static Tensor dense_copy(ArrayIrBuilder *ir, Tensor source) {
    Tensor copy = builder_add_temporary(ir->graph, source.dtype, source.shape);
    fused_add_copy(ir->graph, source, copy);
    return copy;
}

static void emit_fused(FusedKernelBuilder *kernel, const ArrayIrStatement *statement) {
    const ArrayExpr *expr = statement->expr;
    fuse_computing(kernel, expr);
    PlannedBufferWithOccupants *free = free_destination(kernel->ir, statement, true);
    if (free && fuse_would_overwrite_input(kernel, &free->tensor))
        free = NULL;
    fuse_finish(kernel, buffer_occupy(kernel->ir, free, expr));
}

// Writes an update's new values into the target, which holds the old values. Any index or value
// that is computed from the target is first put aside.
static void write_update(FusedKernelBuilder *kernel, const ArrayExpr *update, Tensor target) {
    Tensor put_aside[MAX_UPDATE_OPERANDS] = {0};
    for (int i = FIRST_UPDATE_INDEX; i < update->operand_count; i++) {
        fuse_reading(kernel, update->operands[i]);
        if (fuse_reads_buffer(kernel, target.buffer))
            put_aside[i] = fuse_into_temporary(kernel, update->operands[i]);
    }
    Tensor part = fuse_update(kernel, update, target, put_aside);
    if (fuse_would_overwrite_input(kernel, &part)) {
        put_aside[UPDATE_VALUES] = fuse_into_temporary(kernel, update->operands[UPDATE_VALUES]);
        part = fuse_update(kernel, update, target, put_aside);
    }
    fuse_finish(kernel, part);
}

static void emit_update(FusedKernelBuilder *kernel, const ArrayIrStatement *statement) {
    const ArrayExpr *update = statement->expr, *old = update->operands[UPDATED_ARRAY];
    PlannedBufferWithOccupants *buffer = old->schedule->buffer;
    bool is_in_place = buffer && buffer_can_take(buffer, update, statement, true);
    if (!is_in_place)
        buffer = free_destination(kernel->ir, statement, false);
    Tensor target = buffer_occupy(kernel->ir, buffer, update);
    if (!is_in_place && old->kind != EXPR_EMPTY) {
        fuse_reading(kernel, old);
        fuse_finish(kernel, target);
    }
    write_update(kernel, update, target);
}

size_t ir_first_needed(const ArrayExpr *expr) {
    return expr->schedule->first_needed;
}

// Only the needed part of the last axis gets memory. The array's tensor is a view that would reach
// beyond that memory, where nothing reads.
static Tensor allocate_needed_part(ArrayIrBuilder *ir, const ArrayExpr *expr) {
    ArrayNodeSchedulingInfo *own = expr->schedule;
    Shape shape = expr->shape;
    shape.axes[shape.rank - 1] = own->end_needed - own->first_needed;
    Tensor part = builder_add_temporary(ir->graph, expr->dtype, shape);
    own->tensor = part;
    own->tensor.shape = expr->shape;
    own->tensor.offset -= own->first_needed * dtype_size(expr->dtype);
    return part;
}

static void emit_op(ArrayIrBuilder *ir, const ArrayIrStatement *statement) {
    const ArrayExpr *expr = statement->expr;
    const ArrayNodeSchedulingInfo *own = expr->schedule;
    Tensor *operands = NEW(ir->workspace, Tensor, expr->operand_count);
    for (int i = 0; i < expr->operand_count; i++) {
        operands[i] = tensor_of(expr->operands[i]);
        if (!(expr->op->can_read ? expr->op->can_read : tensor_is_dense)(&operands[i]))
            operands[i] = dense_copy(ir, operands[i]);
    }
    bool is_narrowed = expr->op->can_narrow &&
                       own->end_needed - own->first_needed < expr->shape.axes[expr->shape.rank - 1];
    Tensor target = is_narrowed ? allocate_needed_part(ir, expr)
                                : buffer_occupy(ir, free_destination(ir, statement, false), expr);
    expr->op->add_nodes(ir, expr, operands, target);
}

static Tensor reshaped(ArrayIrBuilder *ir, Tensor tensor, Shape shape) {
    return tensor_try_reshape(&tensor, shape)
               ? tensor
               : tensor_dense(dense_copy(ir, tensor).buffer, tensor.dtype, shape);
}

static Tensor add_constants(ArrayIrBuilder *ir, const ArrayExpr *expr, const ElementValue *values) {
    size_t size = dtype_size(expr->dtype), count = count_values(expr);
    char *data = allocate(ir->workspace, count, size);
    for (size_t i = 0; i < count; i++) {
        if (is_float(expr->dtype))
            (void)dtype_store(expr->dtype, values[i].real, data + i * size); // already rounded
        else
            memcpy(data + i * size, &values[i].whole, size);
    }
    return builder_add_constant_array(ir->graph, &(Array){expr->dtype, expr->shape, data});
}

static void emit_expression(FusedKernelBuilder *kernel, const ArrayIrStatement *statement) {
    ArrayIrBuilder *ir = kernel->ir;
    const ArrayExpr *expr = statement->expr;
    Tensor *tensor = &expr->schedule->tensor;
    switch (expr->kind) {
    case EXPR_INPUT: *tensor = *expr->input; break;
    case EXPR_CONSTANT: *tensor = add_constants(ir, expr, expr->values); break;
    case EXPR_NUMBER: *tensor = add_constants(ir, expr, &expr->number); break;
    case EXPR_EMPTY: buffer_occupy(ir, NULL, expr); break;
    case EXPR_VARIABLE: buffer_of_variable(ir, expr, statement); break;
    case EXPR_RESHAPE: *tensor = reshaped(ir, tensor_of(expr->operands[0]), expr->shape); break;
    case EXPR_UPDATE: emit_update(kernel, statement); break;
    case EXPR_OP: emit_op(ir, statement); break;
    default: emit_fused(kernel, statement); break;
    }
}

static int graph_label_of(ArrayIrBuilder *ir, ArrayIrLabel *label) {
    if (!label->graph_label)
        label->graph_label = 1 + builder_new_label(ir->graph);
    return label->graph_label - 1;
}

static void emit_statement(FusedKernelBuilder *kernel, const ArrayIrStatement *statement) {
    GraphBuilder *graph = kernel->ir->graph;
    int label = statement->label ? graph_label_of(kernel->ir, statement->label) : 0;
    const ArrayExpr *expr = statement->expr;
    switch (statement->kind) {
    case STATEMENT_NOTHING: break;
    case STATEMENT_EXPR:
        if (expr->schedule->is_stored)
            emit_expression(kernel, statement);
        break;
    case STATEMENT_MOVES: emit_moves(kernel, statement); break;
    case STATEMENT_LABEL: builder_place_label(graph, label); break;
    case STATEMENT_JUMP: builder_add_jump(graph, label); break;
    case STATEMENT_JUMP_UNLESS: builder_add_jump_unless(graph, tensor_of(expr), label); break;
    case STATEMENT_BEGIN_LOOP:
        builder_begin_loop(graph, statement->loop->count, statement->line);
        break;
    case STATEMENT_END_LOOP: builder_end_loop(graph); break;
    case STATEMENT_CHECK:
        builder_add_check(graph, tensor_of(expr), statement->line, statement->message);
        break;
    }
}

void ir_emit(ArrayIrBuilder *ir) {
    decide_storage(ir);
    FusedKernelBuilder kernel; // too large to clear for every small request
    kernel.ir = ir;
    for (const ArrayIrStatement *statement = ir->first; statement; statement = statement->next) {
        ir->workspace->location = (SourceLocation){MAX(statement->line, 1), 1};
        emit_statement(&kernel, statement);
        if (ir->graph->is_out_of_memory)
            abort_out_of_memory(ir->workspace);
    }
}
