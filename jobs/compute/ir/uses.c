// Decides which expressions of an array program get memory, and finds the last use of each.
//
// An item-by-item expression is fused into the kernel that reads it. It is stored instead if that
// would compute its values more than once, unless computing them is as cheap as loading them. The
// program is walked backwards, so that all the readers of an expression are seen before it.
#include "base/size.h"
#include "jobs/compute/ir/schedule.h"

enum {
    // An expression is cheap if it takes at most so many fused instructions and additions.
    MAX_CHEAP_SIZE = 6,
    MAX_CHEAP_COST = 12,
    NEGLIGIBLE_BYTES = 64,
    // A kernel of this many instructions takes in no more expressions. What is left of
    // MAX_FUSED_INSTRUCTIONS is room for the operands of the last one that it took.
    FULL_KERNEL_SIZE = 120,
    INSTRUCTIONS_PER_INDEX = 3,
};

// One reading of an array by a statement, or by an expression that is fused into a statement.
typedef struct {
    NeededArrayForm need;
    // The reading happens somewhere from the position `from` up to `position`.
    int from, position;
    const ArrayIrLoop *loop;
    const void *reader;
    int *kernel_size; // NULL if the kernel's size already includes the array's instructions
    bool repeats;     // the reader computes some of the array's values more than once
    const SourceAxisMapping *last_axis; // set if the reader is a view, which may read only a part
    const Shape *view_shape;
} IrArrayReadSite;

static double bytes_of(const ArrayExpr *expr) {
    return (double)count_values(expr) * (double)dtype_size(expr->dtype);
}

static void measure_tree(const ArrayExpr *expr) {
    ArrayNodeSchedulingInfo *own = expr->schedule;
    own->tree_size = expr->kind == EXPR_ARANGE ? INSTRUCTIONS_PER_INDEX : expr->kind != EXPR_VIEW;
    own->bytes_read = is_fusable(expr) ? 0 : bytes_of(expr);
    if (!is_fusable(expr))
        return;
    if (expr->kind == EXPR_APPLY)
        own->tree_cost = expr->function < FN_COUNT ? functions[expr->function].cost : 1;
    if (expr->kind == EXPR_GATHER)
        own->tree_cost = MAX_CHEAP_COST + 1;
    for (int i = 0; i < expr->operand_count; i++) {
        const ArrayNodeSchedulingInfo *operand = expr->operands[i]->schedule;
        own->tree_size = MIN(own->tree_size + operand->tree_size, MAX_CHEAP_SIZE + 1);
        own->tree_cost = MIN(own->tree_cost + operand->tree_cost, MAX_CHEAP_COST + 1);
        own->bytes_read += operand->bytes_read;
    }
    if (expr->kind == EXPR_VIEW)
        own->bytes_read *= fmin(bytes_of(expr) / bytes_of(expr->operands[0]), 1);
}

static bool is_cheap(const ArrayExpr *expr) {
    const ArrayNodeSchedulingInfo *own = expr->schedule;
    return own->tree_size <= MAX_CHEAP_SIZE && own->tree_cost <= MAX_CHEAP_COST &&
           own->bytes_read <= bytes_of(expr) + NEGLIGIBLE_BYTES;
}

// The live arrays whose operands and sources have not been marked as live yet.
typedef struct {
    CompilerMemory *workspace;
    const ArrayExpr **arrays;
    size_t count;
} ArrayLivenessWorklist;

static void mark_live(ArrayLivenessWorklist *queue, const ArrayExpr *array) {
    if (!array->schedule->is_live)
        *APPEND(queue->workspace, queue->arrays, queue->count) = array;
    array->schedule->is_live = true;
}

static void link_sources(const ArrayIrStatement *statement) {
    for (int i = 0; i < statement->move_count; i++) {
        ArrayIrAssignment *move = &statement->moves[i];
        ArrayNodeSchedulingInfo *variable = move->variable->schedule;
        move->next_source = variable->sources;
        variable->sources = move;
        if (move->variable->carried_by && !is_carried_at(move->variable, statement->position))
            variable->set_at = statement->position;
    }
}

// The outputs' variables are live from the start, and so are the tests of jumps and checks.
static void find_live_expressions(ArrayIrBuilder *ir) {
    ArrayLivenessWorklist queue = {ir->workspace};
    for (const ArrayIrStatement *statement = ir->last; statement; statement = statement->previous) {
        link_sources(statement);
        if (statement->kind == STATEMENT_EXPR && statement->expr->schedule->is_live)
            *APPEND(ir->workspace, queue.arrays, queue.count) = statement->expr;
    }
    for (const ArrayIrStatement *statement = ir->first; statement; statement = statement->next)
        if (statement->expr && statement->kind != STATEMENT_EXPR)
            mark_live(&queue, statement->expr);
    for (size_t next = 0; next < queue.count; next++) {
        const ArrayExpr *array = queue.arrays[next];
        for (int i = 0; i < array->operand_count; i++)
            mark_live(&queue, array->operands[i]);
        for (const ArrayIrAssignment *move = array->schedule->sources; move;
             move = move->next_source)
            mark_live(&queue, move->value);
    }
}

// An array that is read in a deeper loop than its own is needed until that loop ends.
static void note_read(ArrayIrBuilder *ir, const ArrayExpr *expr, IrArrayReadSite use) {
    ArrayNodeSchedulingInfo *own = expr->schedule;
    bool is_in_own_loop = is_carried_at(expr, use.position);
    const ArrayIrLoop *home = is_in_own_loop ? expr->carried_by : expr->loop;
    for (const ArrayIrLoop *loop = use.loop; loop && loop != home; loop = loop->parent)
        use.position = loop->end->position;
    int *last = is_in_own_loop ? &own->last_use_in_loop : &own->last_use;
    *last = MAX(*last, use.position);
    ArrayLiveRange *span = NEW(ir->workspace, ArrayLiveRange, 1);
    *span = (ArrayLiveRange){use.from, use.position, own->reads};
    own->reads = span;
}

static void note_needed_part(const ArrayExpr *expr, IrArrayReadSite use) {
    ArrayNodeSchedulingInfo *own = expr->schedule;
    size_t first = 0, end = expr->shape.rank ? expr->shape.axes[expr->shape.rank - 1] : 1;
    if (use.last_axis) {
        SourceAxisMapping map = *use.last_axis;
        size_t steps = map.axis == NO_AXIS ? 0 : use.view_shape->axes[map.axis] - 1;
        int64_t last = map.start + (int64_t)steps * map.step;
        first = (size_t)MIN(map.start, last);
        end = (size_t)MAX(map.start, last) + 1;
    }
    own->first_needed = own->need ? MIN(own->first_needed, first) : first;
    own->end_needed = MAX(own->end_needed, end);
}

static void note_use(ArrayIrBuilder *ir, const ArrayExpr *expr, IrArrayReadSite use) {
    ArrayNodeSchedulingInfo *own = expr->schedule;
    note_read(ir, expr, use);
    note_needed_part(expr, use);
    own->is_shared |=
        use.repeats || use.loop != expr->loop || (own->need && own->reader != use.reader);
    own->need = MAX(own->need, use.need);
    own->reader = use.reader;
    own->kernel_size = use.kernel_size;
    const ArrayExpr *source = expr->kind == EXPR_VIEW ? expr->operands[0] : expr;
    if (use.kernel_size && !use.view_shape)
        *use.kernel_size += is_cheap(source) ? source->schedule->tree_size : 1;
}

// Whether to give a view memory of its own. If a tuned op reads a view of item-by-item work, it is
// often less to compute just the view than all of its source.
static bool should_store_view(const ArrayExpr *view) {
    const ArrayExpr *source = view->operands[0];
    NeededArrayForm need = view->schedule->need;
    return is_fusable(source) &&
           (need == NEED_DENSE_TENSOR ||
            (need == NEED_TENSOR && count_values(view) != count_values(source)));
}

// Whether fusing the expression into its readers would keep an operand from being updated in place.
static bool outlives_operand(const ArrayExpr *expr) {
    for (int i = 0; i < expr->operand_count; i++) {
        int updated_at = expr->operands[i]->schedule->updated_at;
        if (updated_at && updated_at < expr->schedule->last_use &&
            count_values(expr) <= count_values(expr->operands[i]))
            return true;
    }
    return false;
}

static bool should_store(const ArrayExpr *expr) {
    const ArrayNodeSchedulingInfo *own = expr->schedule;
    if (outlives_operand(expr))
        return true;
    if (expr->kind == EXPR_VIEW)
        return should_store_view(expr);
    if (!is_fusable(expr) || own->need > NEED_VALUES)
        return true;
    if (!expr->operand_count)
        return false;
    bool is_full = own->kernel_size && *own->kernel_size >= FULL_KERNEL_SIZE;
    return own->destination || (!is_cheap(expr) && (own->is_shared || is_full));
}

static NeededArrayForm need_of_operand(const ArrayExpr *expr, int operand) {
    if (expr->kind == EXPR_OP)
        return expr->op->can_read ? NEED_TENSOR : NEED_DENSE_TENSOR;
    if (expr->kind == EXPR_VIEW && !expr->schedule->is_stored)
        return MIN(expr->schedule->need, NEED_TENSOR);
    bool needs_address = expr->kind == EXPR_RESHAPE || (expr->kind == EXPR_GATHER && !operand);
    return needs_address ? NEED_TENSOR : NEED_VALUES;
}

// How an expression reads its operands: at its own statement if it is stored, and otherwise where
// its readers are.
static IrArrayReadSite use_by(ArrayIrBuilder *ir, const ArrayIrStatement *statement) {
    const ArrayExpr *expr = statement->expr;
    const ArrayNodeSchedulingInfo *own = expr->schedule;
    IrArrayReadSite use = {NEED_NOTHING, statement->position, statement->position, statement->loop,
                           expr};
    if (own->is_stored) {
        use.kernel_size = NEW(ir->workspace, int, 1);
    } else {
        use.reader = expr->kind == EXPR_VIEW ? expr : own->reader;
        use.repeats = own->is_shared;
        use.kernel_size = expr->kind != EXPR_VIEW && is_cheap(expr) ? NULL : own->kernel_size;
    }
    // A reshape often shares its operand's memory.
    if (!own->is_stored || expr->kind == EXPR_RESHAPE)
        use.position = own->last_use;
    if (expr->kind == EXPR_VIEW) {
        int rank = expr->operands[0]->shape.rank;
        use.last_axis = rank ? &expr->selection->map[rank - 1] : NULL;
        use.view_shape = &expr->shape;
    }
    if (expr->kind == EXPR_GATHER && use.kernel_size)
        *use.kernel_size += INSTRUCTIONS_PER_INDEX * (expr->operand_count - 1);
    return use;
}

// Asks for a value to be computed right in the memory of the variable that it is moved to.
static void offer_destination(const ArrayExpr *value, ArrayExpr *variable, const ArrayIrLoop *loop,
                              int moved_at) {
    bool is_computed =
        value->kind >= EXPR_CAST && value->kind != EXPR_VIEW && value->kind != EXPR_RESHAPE;
    if (!is_computed || value->loop != loop || value->schedule->destination)
        return;
    value->schedule->destination = variable;
    value->schedule->moved_at = moved_at;
}

static void decide_expression(ArrayIrBuilder *ir, const ArrayIrStatement *statement) {
    const ArrayExpr *expr = statement->expr;
    ArrayNodeSchedulingInfo *own = expr->schedule;
    own->is_stored = should_store(expr);
    const IrArrayReadSite common = use_by(ir, statement);
    for (int i = 0; i < expr->operand_count; i++) {
        const ArrayExpr *operand = expr->operands[i];
        bool is_updated_array = expr->kind == EXPR_UPDATE && i == UPDATED_ARRAY;
        // The kernel reads the operand once for each value of this array.
        const ArrayExpr *computed =
            expr->kind == EXPR_UPDATE && !is_updated_array ? expr->operands[UPDATE_VALUES] : expr;
        IrArrayReadSite use = common;
        use.need = need_of_operand(expr, i);
        use.repeats |= count_values(operand) < count_values(computed);
        if (is_updated_array) {
            use.reader = own; // a kernel of its own copies the array
            operand->schedule->updated_at = statement->position;
        }
        note_use(ir, operand, use);
    }
    // An update works in place, so its array had best be where the result is wanted.
    if (expr->kind == EXPR_UPDATE && own->destination && own->last_use <= own->moved_at)
        offer_destination(expr->operands[UPDATED_ARRAY], own->destination, expr->loop,
                          statement->position);
}

static void decide_statement(ArrayIrBuilder *ir, const ArrayIrStatement *statement) {
    IrArrayReadSite use = {NEED_TENSOR, statement->position, statement->position, statement->loop,
                           statement};
    if (statement->kind == STATEMENT_EXPR && statement->expr->schedule->is_live)
        decide_expression(ir, statement);
    if (statement->kind != STATEMENT_EXPR && statement->expr)
        note_use(ir, statement->expr, use);
    // What follows a loop may read its variables as the loop's test leaves them.
    if (statement->label && use.loop && statement->label == use.loop->done)
        for (int i = 0; i < use.loop->last_moves->move_count; i++)
            note_read(ir, use.loop->last_moves->moves[i].variable, use);
    for (int i = 0; i < statement->move_count; i++) {
        const ArrayIrAssignment *move = &statement->moves[i];
        if (!move->variable->schedule->is_live)
            continue;
        use.need = NEED_VALUES;
        use.reader = move;
        use.kernel_size = NEW(ir->workspace, int, 1);
        note_use(ir, move->value, use);
        offer_destination(move->value, move->variable, use.loop, use.position);
    }
}

void decide_storage(ArrayIrBuilder *ir) {
    int position = 0;
    for (ArrayIrStatement *statement = ir->first; statement; statement = statement->next) {
        statement->position = ++position;
        if (statement->kind != STATEMENT_EXPR)
            continue;
        statement->expr->schedule->set_at = position;
        measure_tree(statement->expr);
    }
    find_live_expressions(ir);
    for (const ArrayIrStatement *statement = ir->last; statement; statement = statement->previous)
        decide_statement(ir, statement);
}
