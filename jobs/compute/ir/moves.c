// Adds the nodes for a statement of moves, which must act as if all at once.
//
// A move waits until no other needs the old values of its target. Where moves wait for each other,
// as in a swap, the value of one is put aside in a temporary.
#include "jobs/compute/ir/schedule.h"

// A move that has to write to its variable's buffer.
typedef struct {
    const ArrayExpr *value;
    Tensor target;
    Tensor put_aside; // a temporary with the move's value, or NO_BUFFER
    int readers;      // how many other moves have yet to read the target
    bool has_read;    // the move no longer needs the buffers that its value is computed from
} PendingIrVariableMove;

// The state of ordering the moves of one statement.
typedef struct {
    FusedKernelBuilder *kernel;
    PendingIrVariableMove *moves; // in the order of their targets' buffers
    size_t count;
    PendingIrVariableMove *
        *ready; // a stack of the moves whose targets no other move has yet to read
    size_t ready_count;
} ArrayCopyOrderingState;

static int compare_targets(const void *a, const void *b) {
    return ((const PendingIrVariableMove *)a)->target.buffer -
           ((const PendingIrVariableMove *)b)->target.buffer;
}

static void find_pending_moves(ArrayCopyOrderingState *order, const ArrayIrStatement *statement) {
    for (int i = 0; i < statement->move_count; i++) {
        const ArrayIrAssignment *move = &statement->moves[i];
        if (!move->variable->schedule->is_live || !count_values(move->value))
            continue;
        Tensor target = buffer_of_variable(order->kernel->ir, move->variable, statement)->tensor;
        fuse_reading(order->kernel, move->value);
        if (!fuse_is_copy_of(order->kernel, &target))
            order->moves[order->count++] = (PendingIrVariableMove){move->value, target};
    }
    qsort(order->moves, order->count, sizeof *order->moves, compare_targets);
}

// Adds `change` to the count of readers of each other move whose target this move reads.
static void count_as_reader(ArrayCopyOrderingState *order, const PendingIrVariableMove *move,
                            int change) {
    FusedKernelBuilder *kernel = order->kernel;
    fuse_reading(kernel, move->value);
    for (int i = 0; i < kernel->spec.input_count; i++) {
        PendingIrVariableMove *writer =
            bsearch(&(PendingIrVariableMove){.target = kernel->inputs[i]}, order->moves,
                    order->count, sizeof *writer, compare_targets);
        if (!writer || writer == move)
            continue;
        writer->readers += change;
        if (!writer->readers)
            order->ready[order->ready_count++] = writer;
    }
}

static void finish_reading(ArrayCopyOrderingState *order, PendingIrVariableMove *move) {
    count_as_reader(order, move, -1);
    move->has_read = true;
}

static void put_aside(ArrayCopyOrderingState *order, PendingIrVariableMove *move) {
    move->put_aside = fuse_into_temporary(order->kernel, move->value);
    finish_reading(order, move);
}

static void write_target(ArrayCopyOrderingState *order, PendingIrVariableMove *move) {
    FusedKernelBuilder *kernel = order->kernel;
    fuse_reading(kernel, move->value);
    if (!move->has_read && fuse_would_overwrite_input(kernel, &move->target))
        put_aside(order, move);
    if (move->has_read) {
        fused_add_copy(kernel->ir->graph, move->put_aside, move->target);
        return;
    }
    fuse_finish(kernel, move->target);
    finish_reading(order, move);
}

void emit_moves(FusedKernelBuilder *kernel, const ArrayIrStatement *statement) {
    CompilerMemory *workspace = kernel->ir->workspace;
    ArrayCopyOrderingState order = {
        kernel, NEW(workspace, PendingIrVariableMove, statement->move_count),
        .ready = NEW(workspace, PendingIrVariableMove *, statement->move_count)};
    find_pending_moves(&order, statement);
    for (size_t i = 0; i < order.count; i++)
        count_as_reader(&order, &order.moves[i], 1);
    for (size_t i = order.count; i--;)
        if (!order.moves[i].readers)
            order.ready[order.ready_count++] = &order.moves[i];
    for (PendingIrVariableMove *next = order.moves;
         next < order.moves + order.count || order.ready_count;) {
        if (order.ready_count)
            write_target(&order, order.ready[--order.ready_count]);
        else if (next->has_read)
            next++;
        else
            put_aside(&order, next);
    }
}
