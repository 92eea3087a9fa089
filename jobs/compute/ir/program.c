// The list of statements of an array program, and the lifting of expressions out of loops.
#include "jobs/compute/ir/schedule.h"

// The most values in one array, even one that is never stored. The limit keeps every position far
// inside 64 bits, and the work of a reduction's slice within seconds.
#define MAX_ARRAY_VALUES ((size_t)1 << 44)

// An array with more values is not lifted out of a branch, which may never run. Lifted, it would
// take time, and keep its memory for the whole loop.
enum { MAX_SPECULATED_VALUES = 1 << 16 };

void ir_start(ArrayIrBuilder *ir, CompilerMemory *workspace, GraphBuilder *graph) {
    workspace->size_advice =
        "Every call and every iteration of an unrolled loop is compiled anew. A loop is unrolled "
        "if "
        "it appends to a list, picks from one or changes a shape. In place of p.append(...), write "
        "p = np.zeros(n) before the loop, and p[t] = ... in it.";
    ArrayIrStatement *start = NEW(workspace, ArrayIrStatement, 1);
    *ir = (ArrayIrBuilder){.workspace = workspace, .graph = graph, .first = start, .last = start};
}

static ArrayIrStatement *insert_after(ArrayIrBuilder *ir, ArrayIrStatement *previous,
                                      ArrayIrStatement statement) {
    ArrayIrStatement *added = NEW(ir->workspace, ArrayIrStatement, 1);
    *added = statement;
    added->line = ir->workspace->location.line;
    added->previous = previous;
    added->next = previous->next;
    *(added->next ? &added->next->previous : &ir->last) = added;
    return previous->next = added;
}

static ArrayIrStatement *append(ArrayIrBuilder *ir, ArrayIrStatement statement) {
    statement.loop = ir->loop;
    return insert_after(ir, ir->last, statement);
}

static int depth_of(const ArrayIrLoop *loop) {
    return loop ? loop->depth : 0;
}

static const ArrayIrLoop *loop_of_changes(const ArrayIrBuilder *ir, const ArrayExpr *expr) {
    if (expr->kind == EXPR_VARIABLE || (expr->kind == EXPR_OP && expr->op->is_random))
        return ir->loop;
    bool is_large = count_values(expr) > MAX_SPECULATED_VALUES;
    const ArrayIrLoop *deepest = is_large ? ir->branching_loop : NULL;
    for (int i = 0; i < expr->operand_count; i++)
        if (depth_of(expr->operands[i]->loop) > depth_of(deepest))
            deepest = expr->operands[i]->loop;
    return deepest;
}

// Puts the expression before the outermost open loop in which it does not change.
static void place(ArrayIrBuilder *ir, ArrayExpr *expr) {
    ArrayIrStatement *previous = ir->last;
    expr->loop = loop_of_changes(ir, expr);
    for (const ArrayIrLoop *loop = ir->loop; depth_of(loop) > depth_of(expr->loop);
         loop = loop->parent)
        previous = loop->begin->previous;
    insert_after(ir, previous,
                 (ArrayIrStatement){STATEMENT_EXPR, .loop = expr->loop, .expr = expr});
}

static void check_size(ArrayIrBuilder *ir, const Shape *shape) {
    if (shape_extent(shape) <= MAX_ARRAY_VALUES)
        return;
    error_set_too_large(ir->workspace->error, MAX_ARRAY_VALUES,
                        "Line %d of the formula makes an array of shape %s, which is too large.",
                        ir->workspace->location.line, shape_text(shape).text);
    abort_compilation(ir->workspace);
}

ArrayExpr *ir_add(ArrayIrBuilder *ir, ArrayExpr expr) {
    check_size(ir, &expr.shape);
    ArrayExpr *added = NEW(ir->workspace, ArrayExpr, 1);
    bool is_empty = !count_values(&expr) && expr.kind != EXPR_VARIABLE;
    *added = is_empty ? (ArrayExpr){EXPR_EMPTY, expr.dtype, expr.shape} : expr;
    added->operands = NEW(ir->workspace, ArrayExpr *, added->operand_count);
    for (int i = 0; i < added->operand_count; i++)
        added->operands[i] = expr.operands[i];
    added->schedule = NEW(ir->workspace, ArrayNodeSchedulingInfo, 1);
    set_fold_cost(added);
    set_bounds(added);
    place(ir, added);
    ir->device_steps += !isfinite(added->fold_cost) || added->shape.rank;
    return added;
}

ArrayIrLabel *ir_new_label(ArrayIrBuilder *ir) {
    return NEW(ir->workspace, ArrayIrLabel, 1);
}

void ir_place_label(ArrayIrBuilder *ir, ArrayIrLabel *label) {
    if (ir->last->kind == STATEMENT_JUMP && ir->last->label == label) {
        ir->last->kind = STATEMENT_NOTHING;
        ir->last->label = NULL;
        label->jumps--;
    }
    if (label->jumps)
        append(ir, (ArrayIrStatement){STATEMENT_LABEL, .label = label});
}

void ir_jump(ArrayIrBuilder *ir, ArrayIrLabel *label) {
    label->jumps++;
    append(ir, (ArrayIrStatement){STATEMENT_JUMP, .label = label});
}

void ir_jump_unless(ArrayIrBuilder *ir, ArrayExpr *condition, ArrayIrLabel *label) {
    label->jumps++;
    ir->device_steps++;
    append(ir, (ArrayIrStatement){STATEMENT_JUMP_UNLESS, .expr = condition, .label = label});
}

void ir_begin_loop(ArrayIrBuilder *ir, size_t count) {
    ArrayIrLoop *loop = NEW(ir->workspace, ArrayIrLoop, 1);
    *loop = (ArrayIrLoop){ir->loop, depth_of(ir->loop) + 1, count};
    ir->loop = loop;
    ir->device_steps++;
    loop->begin = append(ir, (ArrayIrStatement){STATEMENT_BEGIN_LOOP});
}

void ir_end_loop(ArrayIrBuilder *ir, const ArrayIrStatement *moves, const ArrayIrLabel *done) {
    ir->loop->done = done;
    ir->loop->end = append(ir, (ArrayIrStatement){STATEMENT_END_LOOP});
    ir->loop->last_moves = moves;
    ir->loop = ir->loop->parent;
    for (int i = 0; i < moves->move_count; i++)
        moves->moves[i].variable->loop = ir->loop;
}

void ir_check(ArrayIrBuilder *ir, ArrayExpr *has_failed, const char *message) {
    ArrayExpr *any = ir_reduce(ir, REDUCE_MAX, has_failed, all_axes(has_failed->shape.rank));
    if (any->kind != EXPR_NUMBER || any->number.whole)
        append(ir, (ArrayIrStatement){STATEMENT_CHECK, .expr = any, .message = message});
}

ArrayExpr *ir_variable(ArrayIrBuilder *ir, Dtype dtype, Shape shape, bool is_carried) {
    return ir_add(
        ir, (ArrayExpr){EXPR_VARIABLE, dtype, shape, .carried_by = is_carried ? ir->loop : NULL});
}

ArrayIrStatement *ir_add_moves(ArrayIrBuilder *ir) {
    return append(ir, (ArrayIrStatement){STATEMENT_MOVES});
}

void ir_move(ArrayIrBuilder *ir, ArrayIrStatement *moves, ArrayExpr *variable, ArrayExpr *value) {
    *APPEND(ir->workspace, moves->moves, moves->move_count) = (ArrayIrAssignment){variable, value};
}

void ir_output(ArrayIrBuilder *ir, ArrayIrStatement *moves, Tensor output, ArrayExpr *value) {
    ArrayExpr *variable = ir_variable(ir, output.dtype, output.shape, false);
    variable->schedule->is_live = true;
    PlannedBufferWithOccupants *buffer = NEW(ir->workspace, PlannedBufferWithOccupants, 1);
    buffer->tensor = output;
    buffer_occupy(ir, buffer, variable);
    ir_move(ir, moves, variable, value);
}

// An expression that was lifted out of a loop may lie before the point that the program is rolled
// back to. It stays there as dead code.
void ir_roll_back(ArrayIrBuilder *ir, const ArrayIrBuilder *earlier) {
    ir->last = earlier->last;
    ir->last->next = NULL;
    ir->loop = earlier->loop;
    ir->branching_loop = earlier->branching_loop;
    ir->device_steps = earlier->device_steps;
    ir->has_own_seed = earlier->has_own_seed;
    ir->risks_overflow = earlier->risks_overflow;
}
