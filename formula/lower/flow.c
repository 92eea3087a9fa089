// Dataflow facts about variables: which are assigned on every path, and which may share a list on
// some path. The facts are merged where paths meet.
#include "formula/lower/emit.h"

bool set_contains(FormulaCompiler *compiler, const FormulaVariableSet *set,
                  const MonteCarloSourceVariable *variable, const MonteCarloSourceVariable *other) {
    size_t passed = 0;
    for (; set && (set->variable != variable || set->other != other); set = set->next)
        passed++;
    charge_work(compiler->workspace, passed / 4);
    return set != NULL;
}

static int count_of(const FormulaVariableSet *set) {
    return set ? set->count : 0;
}

const FormulaVariableSet *set_with(FormulaCompiler *compiler, const FormulaVariableSet *set,
                                   MonteCarloSourceVariable *variable,
                                   MonteCarloSourceVariable *other) {
    if (set_contains(compiler, set, variable, other))
        return set;
    FormulaVariableSet *added = NEW(compiler->workspace, FormulaVariableSet, 1);
    *added = (FormulaVariableSet){variable, other, set, count_of(set) + 1};
    return added;
}

// Returns the tail that two variable sets share. Sets derived from the same set have it as their
// tail, so only the elements before the tail need comparing.
static const FormulaVariableSet *common_tail(const FormulaVariableSet *a,
                                             const FormulaVariableSet *b) {
    while (a && b && a != b) {
        if (a->count >= b->count)
            a = a->next;
        else
            b = b->next;
    }
    return a == b ? a : NULL;
}

const FormulaVariableSet *set_union(FormulaCompiler *compiler, const FormulaVariableSet *a,
                                    const FormulaVariableSet *b) {
    for (const FormulaVariableSet *tail = common_tail(a, b); b && b != tail; b = b->next)
        a = set_with(compiler, a, b->variable, b->other);
    return a;
}

static const FormulaVariableSet *set_intersection(FormulaCompiler *compiler,
                                                  const FormulaVariableSet *a,
                                                  const FormulaVariableSet *b) {
    const FormulaVariableSet *tail = common_tail(a, b), *both = tail;
    for (; a && a != tail; a = a->next)
        if (set_contains(compiler, b, a->variable, a->other))
            both = set_with(compiler, both, a->variable, a->other);
    return both;
}

const FormulaVariableSet *without_variable(FormulaCompiler *compiler, const FormulaVariableSet *set,
                                           const MonteCarloSourceVariable *variable) {
    const FormulaVariableSet *last = NULL;
    charge_work(compiler->workspace, (size_t)count_of(set));
    for (const FormulaVariableSet *at = set; at; at = at->next)
        if (at->variable == variable || at->other == variable)
            last = at;
    if (!last)
        return set;
    const FormulaVariableSet *kept = last->next;
    for (; set != last; set = set->next)
        if (set->variable != variable && set->other != variable)
            kept = set_with(compiler, kept, set->variable, set->other);
    return kept;
}

AssignedAndAliasedVariables merge_flows(FormulaCompiler *compiler, AssignedAndAliasedVariables a,
                                        AssignedAndAliasedVariables b) {
    if (!a.reachable || !b.reachable)
        return a.reachable ? a : b;
    return (AssignedAndAliasedVariables){true, set_intersection(compiler, a.assigned, b.assigned),
                                         set_union(compiler, a.aliases, b.aliases)};
}

void note_sharing(FormulaCompiler *compiler, MonteCarloSourceVariable *variable,
                  const FormulaVariableSet *origins) {
    AssignedAndAliasedVariables *flow = &compiler->flow;
    for (; origins; origins = origins->next) {
        if (origins->variable == variable)
            continue;
        flow->aliases = set_with(compiler, flow->aliases, variable, origins->variable);
        flow->aliases = set_with(compiler, flow->aliases, origins->variable, variable);
    }
}

const FormulaVariableSet *sharers_of(FormulaCompiler *compiler,
                                     const MonteCarloSourceVariable *variable) {
    const FormulaVariableSet *sharers = NULL;
    for (const FormulaVariableSet *pair = compiler->flow.aliases; pair; pair = pair->next)
        if (pair->variable == variable)
            sharers = set_with(compiler, sharers, pair->other, NULL);
    return sharers;
}
