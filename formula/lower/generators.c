// Generators, and the comprehensions that make lists of them.
#include "formula/lower/compiler.h"

// One for-clause of a comprehension or generator, or a bare sequence.
typedef struct {
    const Node *node;
    int clause;
    bool needs_length; // so every clause is unrolled, and every test decided
    Sequence sequence;
    Number turn;
    Visit *visit;
    void *data;
} Clauses;

static void run_clauses(Compiler *compiler, Clauses clauses);

static void run_clause_turn(Compiler *compiler, Number turn, void *data) {
    Clauses clauses = *(Clauses *)data;
    const Node *clause = clauses.node->children[clauses.clause++];
    Context outside = compiler->context;
    const Link *assigned = compiler->flow.assigned;
    count_turn(compiler, clause);
    Value item = sequence_item(compiler, &clauses.sequence, turn);
    enter_scope(compiler, outside.scope);
    declare_target(compiler, clause->children[0]);
    assign_parameters(compiler, clause->children[0], item);
    ((Clauses *)data)->turn = turn;
    run_clauses(compiler, clauses);
    leave_scope(compiler, &outside, assigned, NULL);
}

static void run_if_clause(Compiler *compiler, Clauses clauses) {
    const Node *clause = clauses.node->children[clauses.clause++];
    Number test = lower_number(compiler, clause->children[0]);
    if (clauses.needs_length || is_decided(compiler, test)) {
        if (decide(compiler, test, clause, LENGTH_NEEDS_NO_DRAW) != 0)
            run_clauses(compiler, clauses);
        return;
    }
    Branch branch = begin_if(compiler, test);
    run_clauses(compiler, clauses);
    end_if(compiler, &branch);
}

static void run_for_clause(Compiler *compiler, Clauses clauses) {
    const Node *clause = clauses.node->children[clauses.clause];
    clauses.sequence = lower_sequence(compiler, clause->children[1]);
    detach_sequence(compiler, &clauses.sequence, clause);
    Number count = clauses.sequence.count;
    if (clauses.needs_length)
        unroll(compiler, decide(compiler, count, clause, LENGTH_NEEDS_NO_DRAW), run_clause_turn,
               &clauses);
    else
        run_turns(compiler, clause, count, clauses.node->weight, run_clause_turn, &clauses);
}

static void run_clauses(Compiler *compiler, Clauses clauses) {
    const Node *node = clauses.node;
    descend_into(compiler, node);
    if (clauses.clause == node->count)
        clauses.visit(compiler, lower_value(compiler, node->children[0]), clauses.data);
    else if (node->children[clauses.clause]->kind == NODE_IF_CLAUSE)
        run_if_clause(compiler, clauses);
    else
        run_for_clause(compiler, clauses);
    compiler->depth--;
}

static void visit_item(Compiler *compiler, Number turn, void *data) {
    const Clauses *bare = data;
    if (!bare->sequence.list.type)
        count_turn(compiler, bare->node);
    else if (!turn.known) // sum(items) takes no steps, but it does take time
        emit(compiler, OP_STEP, 0, 0, NULL);
    bare->visit(compiler, sequence_item(compiler, &bare->sequence, turn), bare->data);
}

void visit_items(Compiler *compiler, const Node *node, Visit *visit, void *data) {
    Clauses clauses = {.node = node, .clause = 1, .visit = visit, .data = data};
    if (node->kind == NODE_GENERATOR) {
        run_clauses(compiler, clauses);
        return;
    }
    clauses.sequence = lower_sequence(compiler, node);
    run_turns(compiler, node, clauses.sequence.count, 2, visit_item, &clauses);
}

typedef struct {
    Clauses clauses;
    const Scope *scope; // around the comprehension
    Value *items;       // when unrolled
    int count;
    double length; // when not
    Value list;
} Builder;

// The comprehension's own names end with it, so they share nothing afterwards.
static Value without_own_names(Compiler *compiler, const Builder *builder, Value item) {
    for (const Scope *scope = compiler->context.scope; scope != builder->scope;
         scope = scope->parent)
        for (int i = 0; i < scope->count; i++)
            item.origins = without_variable(compiler, item.origins, scope->variables[i]);
    return item;
}

static void gather_item(Compiler *compiler, Value item, void *data) {
    Builder *builder = data;
    *APPEND(compiler->workspace, builder->items, builder->count) =
        without_own_names(compiler, builder, item);
    check_list_size(compiler, builder->clauses.node, builder->count);
}

static void store_item(Compiler *compiler, Value item, void *data) {
    Builder *builder = data;
    const Node *node = builder->clauses.node;
    builder->list = new_list(compiler, node, item.type, builder->length);
    write_view(compiler, item_view(compiler, node, builder->list, builder->clauses.turn), item);
    builder->list.origins = share_item(compiler, NULL, without_own_names(compiler, builder, item));
}

Value lower_comprehension(Compiler *compiler, const Node *node) {
    Builder builder = {.scope = compiler->context.scope};
    Clauses *clauses = &builder.clauses;
    const Node *first = node->children[1];
    *clauses = (Clauses){
        .node = node, .clause = 1, .needs_length = true, .visit = gather_item, .data = &builder};
    clauses->sequence = lower_sequence(compiler, first->children[1]);
    detach_sequence(compiler, &clauses->sequence, first);
    builder.length = decide(compiler, clauses->sequence.count, first, LENGTH_NEEDS_NO_DRAW);
    if (node->count == 2 && !unrolls(compiler, first, known(builder.length), node->weight)) {
        clauses->visit = store_item;
        roll(compiler, first, known(builder.length), run_clause_turn, clauses);
        return builder.list;
    }
    unroll(compiler, builder.length, run_clause_turn, clauses);
    return list_of(compiler, node, builder.items, builder.count);
}
