// What a statement assigns to, found from its syntax before it is lowered.
#include "formula/lower/compiler.h"

// Called for each name that is assigned to, or whose items are.
typedef void TargetVisit(Compiler *compiler, Text name, bool is_item, void *data);

typedef struct {
    TargetVisit *visit;
    void *data;
    bool items_only;
} TargetSearch;

static void visit_target(Compiler *compiler, const Node *target, TargetSearch search) {
    const Node *base = target;
    while (base->kind == NODE_INDEX)
        base = base->children[0];
    if (base->kind == NODE_NAME && (base != target || !search.items_only))
        search.visit(compiler, base->name, base != target, search.data);
    for (int i = 0; target->kind == NODE_LIST && i < target->count; i++)
        visit_target(compiler, target->children[i], search);
}

// A function inside the statement has names of its own, but may change the lists outside it.
static void visit_targets(Compiler *compiler, const Node *node, TargetSearch search) {
    spend(compiler->workspace, 1);
    int targets = node->kind == NODE_ASSIGN ? node->count - 1
                                            : node->kind == NODE_UPDATE || node->kind == NODE_FOR;
    for (int i = 0; i < targets; i++)
        visit_target(compiler, node->children[i], search);
    if (node->kind == NODE_DEF && !search.items_only)
        search.visit(compiler, node->name, false, search.data);
    search.items_only |= node->kind == NODE_DEF;
    for (int i = 0; i < node->count; i++)
        if (node->children[i]->kind >= NODE_BODY)
            visit_targets(compiler, node->children[i], search);
}

static void declare_name(Compiler *compiler, Text name, bool is_item, void *data) {
    (void)data;
    if (!is_item)
        declare(compiler, name);
}

static void note_change(Compiler *compiler, Text name, bool is_item, void *data) {
    (void)is_item, (void)data;
    Variable *variable = find_in_scope(compiler, compiler->context.scope, name);
    if (!variable && !compiler->context.scope->parent && find_constant(compiler, name))
        variable = declare(compiler, name);
    if (variable)
        variable->changes = true;
}

void declare_target(Compiler *compiler, const Node *target) {
    visit_target(compiler, target, (TargetSearch){.visit = declare_name});
}

void declare_assigned(Compiler *compiler, const Node *statement) {
    visit_targets(compiler, statement, (TargetSearch){.visit = declare_name});
    visit_targets(compiler, statement, (TargetSearch){.visit = note_change, .items_only = true});
}

static void forget_variable(Compiler *compiler, const Variable *variable, Sources sources) {
    if (variable && variable->value.kind == VALUE_LIST && !variable->is_alias)
        forget(compiler, variable->value.store, sources);
}

static void forget_name(Compiler *compiler, Text name, bool is_item, void *data) {
    (void)is_item;
    forget_variable(compiler, find_variable(compiler, name), *(Sources *)data);
}

void forget_assigned(Compiler *compiler, const Node *statement, Sources sources) {
    visit_targets(compiler, statement, (TargetSearch){.visit = forget_name, .data = &sources});
    for (const Carried *carried = compiler->carried; carried; carried = carried->next)
        forget(compiler, carried->store, sources);
    // Any function that the loop calls might change these.
    for (const Link *shared = compiler->changed_by_calls; shared; shared = shared->next)
        forget_variable(compiler, shared->variable, sources);
}

static void note_changed_by_call(Compiler *compiler, Text name, bool is_item, void *data) {
    (void)is_item, (void)data;
    Variable *variable = find_variable(compiler, name);
    if (variable)
        compiler->changed_by_calls =
            with_link(compiler, compiler->changed_by_calls, variable, NULL);
}

void note_changes_of(Compiler *compiler, const Node *definition) {
    visit_targets(compiler, definition,
                  (TargetSearch){.visit = note_changed_by_call, .items_only = true});
}

typedef struct {
    Text name;
    Effects effects;
} Wanted;

static void match_name(Compiler *compiler, Text name, bool is_item, void *data) {
    (void)compiler;
    Wanted *wanted = data;
    if (same_name(name, wanted->name))
        *(is_item ? &wanted->effects.changes : &wanted->effects.rebinds) = true;
}

Effects effects_on(Compiler *compiler, const Node *statement, const Variable *variable) {
    Wanted wanted = {variable->name,
                     {.changes = has_link(compiler, compiler->changed_by_calls, variable, NULL)}};
    visit_targets(compiler, statement, (TargetSearch){.visit = match_name, .data = &wanted});
    return wanted.effects;
}
