// Dataflow facts about variables: which are assigned on every path, and which may share a list on
// some path. The facts are merged where paths meet.
#include "formula/lower/compiler.h"

bool set_contains(Compiler *compiler, const VariableSet *set, const Variable *variable,
                  const Variable *other) {
    size_t passed = 0;
    for (; set && (set->variable != variable || set->other != other); set = set->next)
        passed++;
    charge_work(compiler->workspace, passed / 4);
    return set != NULL;
}

static int count_of(const VariableSet *set) {
    return set ? set->count : 0;
}

const VariableSet *set_with(Compiler *compiler, const VariableSet *set, Variable *variable,
                            Variable *other) {
    if (set_contains(compiler, set, variable, other))
        return set;
    VariableSet *added = NEW(compiler->workspace, VariableSet, 1);
    *added = (VariableSet){variable, other, set, count_of(set) + 1};
    return added;
}

// Returns the tail that two variable sets share. Sets derived from the same set have it as their
// tail, so only the elements before the tail need comparing.
static const VariableSet *common_tail(const VariableSet *a, const VariableSet *b) {
    while (a && b && a != b) {
        if (a->count >= b->count)
            a = a->next;
        else
            b = b->next;
    }
    return a == b ? a : NULL;
}

const VariableSet *set_union(Compiler *compiler, const VariableSet *a, const VariableSet *b) {
    for (const VariableSet *tail = common_tail(a, b); b && b != tail; b = b->next)
        a = set_with(compiler, a, b->variable, b->other);
    return a;
}

static const VariableSet *set_intersection(Compiler *compiler, const VariableSet *a,
                                           const VariableSet *b) {
    const VariableSet *tail = common_tail(a, b), *both = tail;
    for (; a && a != tail; a = a->next)
        if (set_contains(compiler, b, a->variable, a->other))
            both = set_with(compiler, both, a->variable, a->other);
    return both;
}

const VariableSet *without_variable(Compiler *compiler, const VariableSet *set,
                                    const Variable *variable) {
    const VariableSet *last = NULL;
    charge_work(compiler->workspace, (size_t)count_of(set));
    for (const VariableSet *at = set; at; at = at->next)
        if (at->variable == variable || at->other == variable)
            last = at;
    if (!last)
        return set;
    const VariableSet *kept = last->next;
    for (; set != last; set = set->next)
        if (set->variable != variable && set->other != variable)
            kept = set_with(compiler, kept, set->variable, set->other);
    return kept;
}

DataflowFacts merge_flows(Compiler *compiler, DataflowFacts a, DataflowFacts b) {
    if (!a.reachable || !b.reachable)
        return a.reachable ? a : b;
    return (DataflowFacts){true, set_intersection(compiler, a.assigned, b.assigned),
                           set_union(compiler, a.aliases, b.aliases)};
}

void note_sharing(Compiler *compiler, Variable *variable, const VariableSet *origins) {
    DataflowFacts *flow = &compiler->flow;
    for (; origins; origins = origins->next) {
        if (origins->variable == variable)
            continue;
        flow->aliases = set_with(compiler, flow->aliases, variable, origins->variable);
        flow->aliases = set_with(compiler, flow->aliases, origins->variable, variable);
    }
}

const VariableSet *sharers_of(Compiler *compiler, const Variable *variable) {
    const VariableSet *sharers = NULL;
    for (const VariableSet *pair = compiler->flow.aliases; pair; pair = pair->next)
        if (pair->variable == variable)
            sharers = set_with(compiler, sharers, pair->other, NULL);
    return sharers;
}
