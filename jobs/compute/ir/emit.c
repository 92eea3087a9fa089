// Adds the nodes of an array program to a graph, and gives each stored array a buffer.
//
// To save copies, a result is computed right in the buffer of the variable that it will be moved
// to, and an update changes its array in place. Either is done only if nothing will read the
// buffer's old values again.
#include "base/size.h"
#include "graph/control.h"
#include "jobs/compute/ir/schedule.h"

static ReusableArrayBuffer *new_buffer(ArrayProgram *ir, Dtype dtype, Shape shape) {
    ReusableArrayBuffer *buffer = NEW(ir->workspace, ReusableArrayBuffer, 1);
    buffer->tensor = builder_add_temporary(ir->graph, dtype, shape);
    return buffer;
}

static ReusableArrayBuffer *buffer_of_variable(ArrayProgram *ir, const ArrayExpr *variable) {
    ArrayExprSchedule *own = variable->schedule;
    return own->buffer ? own->buffer
                       : (own->buffer = new_buffer(ir, variable->dtype, variable->shape));
}

static Tensor occupy(const ArrayExpr *expr, ReusableArrayBuffer *buffer) {
    ArrayExprSchedule *own = expr->schedule;
    buffer->busy_until = own->last_use;
    own->buffer = buffer;
    return own->tensor = buffer->tensor;
}

// The buffer of the variable that the expression is moved to, if the expression may be computed
// there by a statement that begins to write after position `free_from`. Otherwise NULL.
static ReusableArrayBuffer *free_destination(ArrayProgram *ir, const ArrayExpr *expr,
                                             int free_from) {
    const ArrayExprSchedule *own = expr->schedule;
    if (!own->destination || own->last_use > own->moved_at)
        return NULL;
    ReusableArrayBuffer *buffer = buffer_of_variable(ir, own->destination);
    return buffer->busy_until <= free_from ? buffer : NULL;
}

static Tensor occupy_or_allocate(ArrayProgram *ir, const ArrayExpr *expr,
                                 ReusableArrayBuffer *free) {
    return occupy(expr, free ? free : new_buffer(ir, expr->dtype, expr->shape));
}

static Tensor dense_copy(ArrayProgram *ir, Tensor source) {
    Tensor copy = builder_add_temporary(ir->graph, source.dtype, source.shape);
    fused_add_copy(ir->graph, source, copy);
    return copy;
}

static Tensor compute_temporary(FusedKernelBuilder *kernel, const ArrayExpr *array) {
    Tensor temporary = builder_add_temporary(kernel->ir->graph, array->dtype, array->shape);
    fuse_reading(kernel, array);
    fuse_finish(kernel, temporary);
    return temporary;
}

static void emit_fused(FusedKernelBuilder *kernel, const IrStatement *statement) {
    const ArrayExpr *expr = statement->expr;
    fuse_computing(kernel, expr);
    ReusableArrayBuffer *free = free_destination(kernel->ir, expr, statement->position);
    if (free && fuse_would_overwrite_input(kernel, &free->tensor))
        free = NULL;
    fuse_finish(kernel, occupy_or_allocate(kernel->ir, expr, free));
}

static bool is_read_by_indexes(FusedKernelBuilder *kernel, const ArrayExpr *update, int buffer) {
    for (int i = 2; i < update->operand_count; i++) {
        fuse_reading(kernel, update->operands[i]);
        if (fuse_reads_buffer(kernel, buffer))
            return true;
    }
    return false;
}

static void emit_update(FusedKernelBuilder *kernel, const IrStatement *statement) {
    const ArrayExpr *update = statement->expr, *old = update->operands[0];
    ReusableArrayBuffer *buffer = old->schedule->buffer;
    bool is_in_place = buffer && buffer->busy_until <= statement->position &&
                       !is_read_by_indexes(kernel, update, buffer->tensor.buffer);
    if (!is_in_place)
        buffer = free_destination(kernel->ir, update, statement->position - 1);
    Tensor target = occupy_or_allocate(kernel->ir, update, buffer);
    if (!is_in_place && old->kind != EXPR_EMPTY) {
        fuse_reading(kernel, old);
        fuse_finish(kernel, target);
    }
    Tensor part = fuse_update(kernel, update, target, NULL);
    if (fuse_would_overwrite_input(kernel, &part)) {
        Tensor values = compute_temporary(kernel, update->operands[1]);
        part = fuse_update(kernel, update, target, &values);
    }
    fuse_finish(kernel, part);
}

size_t ir_first_needed(const ArrayExpr *expr) {
    return expr->schedule->first_needed;
}

// Only the needed part of the last axis gets memory. The array's tensor is a view that would reach
// beyond that memory, where nothing reads.
static Tensor allocate_needed_part(ArrayProgram *ir, const ArrayExpr *expr) {
    ArrayExprSchedule *own = expr->schedule;
    Shape shape = expr->shape;
    shape.axes[shape.rank - 1] = own->end_needed - own->first_needed;
    Tensor part = builder_add_temporary(ir->graph, expr->dtype, shape);
    own->tensor = part;
    own->tensor.shape = expr->shape;
    own->tensor.offset -= own->first_needed * dtype_size(expr->dtype);
    return part;
}

static void emit_op(ArrayProgram *ir, const IrStatement *statement) {
    const ArrayExpr *expr = statement->expr;
    const ArrayExprSchedule *own = expr->schedule;
    Tensor *operands = NEW(ir->workspace, Tensor, expr->operand_count);
    for (int i = 0; i < expr->operand_count; i++) {
        operands[i] = tensor_of(expr->operands[i]);
        if (!(expr->op->can_read ? expr->op->can_read : tensor_is_dense)(&operands[i]))
            operands[i] = dense_copy(ir, operands[i]);
    }
    bool is_narrowed = expr->op->can_narrow &&
                       own->end_needed - own->first_needed < expr->shape.axes[expr->shape.rank - 1];
    Tensor target =
        is_narrowed
            ? allocate_needed_part(ir, expr)
            : occupy_or_allocate(ir, expr, free_destination(ir, expr, statement->position - 1));
    expr->op->add_nodes(ir, expr, operands, target);
}

static Tensor reshaped(ArrayProgram *ir, Tensor tensor, Shape shape) {
    return tensor_try_reshape(&tensor, shape)
               ? tensor
               : tensor_dense(dense_copy(ir, tensor).buffer, tensor.dtype, shape);
}

static Tensor add_constants(ArrayProgram *ir, const ArrayExpr *expr, const ElementValue *values) {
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

static void emit_variable(ArrayProgram *ir, const ArrayExpr *variable) {
    occupy(variable, buffer_of_variable(ir, variable));
    if (variable->carried_by)
        variable->schedule->buffer->busy_until = variable->schedule->last_use_in_loop;
}

static void emit_expression(FusedKernelBuilder *kernel, const IrStatement *statement) {
    ArrayProgram *ir = kernel->ir;
    const ArrayExpr *expr = statement->expr;
    Tensor *tensor = &expr->schedule->tensor;
    switch (expr->kind) {
    case EXPR_INPUT: *tensor = *expr->input; break;
    case EXPR_CONSTANT: *tensor = add_constants(ir, expr, expr->values); break;
    case EXPR_NUMBER: *tensor = add_constants(ir, expr, &expr->number); break;
    case EXPR_EMPTY: occupy_or_allocate(ir, expr, NULL); break;
    case EXPR_VARIABLE: emit_variable(ir, expr); break;
    case EXPR_RESHAPE: *tensor = reshaped(ir, tensor_of(expr->operands[0]), expr->shape); break;
    case EXPR_UPDATE: emit_update(kernel, statement); break;
    case EXPR_OP: emit_op(ir, statement); break;
    default: emit_fused(kernel, statement); break;
    }
}

// Whether the kernel, which computes the value of one move, reads memory that the moves overwrite.
static bool conflicts_with_moves(const FusedKernelBuilder *kernel, const IrStatement *statement,
                                 const IrVariableMove *own) {
    charge_work(kernel->ir->workspace, (size_t)statement->move_count);
    for (int i = 0; i < statement->move_count; i++) {
        const IrVariableMove *move = &statement->moves[i];
        const ReusableArrayBuffer *buffer = move->variable->schedule->buffer;
        if (buffer && (move == own ? fuse_would_overwrite_input(kernel, &buffer->tensor)
                                   : fuse_reads_buffer(kernel, buffer->tensor.buffer)))
            return true;
    }
    return false;
}

static bool has_effect(const IrVariableMove *move) {
    return move->variable->schedule->is_live && count_values(move->value);
}

// The moves must act as if all at once, so a value that another move could overwrite is first put
// aside.
static void emit_moves(FusedKernelBuilder *kernel, const IrStatement *statement) {
    ArrayProgram *ir = kernel->ir;
    Tensor *put_aside = NEW(ir->workspace, Tensor, statement->move_count);
    for (int i = 0; i < statement->move_count; i++) {
        const IrVariableMove *move = &statement->moves[i];
        if (!has_effect(move))
            continue;
        fuse_reading(kernel, move->value);
        if (conflicts_with_moves(kernel, statement, move))
            put_aside[i] = compute_temporary(kernel, move->value);
    }
    for (int i = 0; i < statement->move_count; i++) {
        const IrVariableMove *move = &statement->moves[i];
        if (!has_effect(move))
            continue;
        ReusableArrayBuffer *target = buffer_of_variable(ir, move->variable);
        fuse_reading(kernel, move->value);
        if (put_aside[i].buffer != NO_BUFFER)
            fused_add_copy(ir->graph, put_aside[i], target->tensor);
        else if (!fuse_is_copy_of(kernel, &target->tensor))
            fuse_finish(kernel, target->tensor);
    }
}

// After a loop, the buffers of its variables hold their last values again.
static void end_loop(GraphBuilder *graph, const IrStatement *moves) {
    builder_end_loop(graph);
    for (int i = 0; i < moves->move_count; i++) {
        const ArrayExprSchedule *variable = moves->moves[i].variable->schedule;
        if (variable->buffer)
            variable->buffer->busy_until = variable->last_use;
    }
}

static int graph_label_of(ArrayProgram *ir, IrLabel *label) {
    if (!label->graph_label)
        label->graph_label = 1 + builder_new_label(ir->graph);
    return label->graph_label - 1;
}

static void emit_statement(FusedKernelBuilder *kernel, const IrStatement *statement) {
    GraphBuilder *graph = kernel->ir->graph;
    int label = statement->label && statement->kind != STATEMENT_NOTHING
                    ? graph_label_of(kernel->ir, statement->label)
                    : 0;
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
    case STATEMENT_END_LOOP: end_loop(graph, statement->loop->last_moves); break;
    case STATEMENT_CHECK:
        builder_add_check(graph, tensor_of(expr), statement->line, statement->message);
        break;
    }
}

void ir_emit(ArrayProgram *ir) {
    decide_storage(ir);
    FusedKernelBuilder *kernel = NEW(ir->workspace, FusedKernelBuilder, 1);
    kernel->ir = ir;
    for (const IrStatement *statement = ir->first; statement; statement = statement->next) {
        ir->workspace->location = (SourceLocation){MAX(statement->line, 1), 1};
        emit_statement(kernel, statement);
        if (ir->graph->is_out_of_memory)
            abort_out_of_memory(ir->workspace);
    }
}
