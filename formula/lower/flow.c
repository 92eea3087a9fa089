// What is true on every path, or on some, where paths meet.
#include "formula/lower/compiler.h"

bool has_link(Compiler *compiler, const Link *set, const Variable *variable,
              const Variable *other) {
    size_t passed = 0;
    for (; set && (set->variable != variable || set->other != other); set = set->next)
        passed++;
    spend(compiler->workspace, passed / 4);
    return set != NULL;
}

static int count_of(const Link *set) {
    return set ? set->count : 0;
}

const Link *with_link(Compiler *compiler, const Link *set, Variable *variable, Variable *other) {
    if (has_link(compiler, set, variable, other))
        return set;
    Link *added = NEW(compiler->workspace, Link, 1);
    *added = (Link){variable, other, set, count_of(set) + 1};
    return added;
}

// Sets that grew from one have it as their common tail, so only their heads need comparing.
static const Link *common_tail(const Link *a, const Link *b) {
    while (a && b && a != b) {
        if (a->count >= b->count)
            a = a->next;
        else
            b = b->next;
    }
    return a == b ? a : NULL;
}

const Link *join_links(Compiler *compiler, const Link *a, const Link *b) {
    for (const Link *tail = common_tail(a, b); b && b != tail; b = b->next)
        a = with_link(compiler, a, b->variable, b->other);
    return a;
}

static const Link *links_in_both(Compiler *compiler, const Link *a, const Link *b) {
    const Link *tail = common_tail(a, b), *both = tail;
    for (; a && a != tail; a = a->next)
        if (has_link(compiler, b, a->variable, a->other))
            both = with_link(compiler, both, a->variable, a->other);
    return both;
}

const Link *without_variable(Compiler *compiler, const Link *set, const Variable *variable) {
    const Link *last = NULL;
    spend(compiler->workspace, (size_t)count_of(set));
    for (const Link *at = set; at; at = at->next)
        if (at->variable == variable || at->other == variable)
            last = at;
    if (!last)
        return set;
    const Link *kept = last->next;
    for (; set != last; set = set->next)
        if (set->variable != variable && set->other != variable)
            kept = with_link(compiler, kept, set->variable, set->other);
    return kept;
}

Flow merge_flows(Compiler *compiler, Flow a, Flow b) {
    if (!a.reachable || !b.reachable)
        return a.reachable ? a : b;
    return (Flow){true, links_in_both(compiler, a.assigned, b.assigned),
                  join_links(compiler, a.aliases, b.aliases)};
}

void note_sharing(Compiler *compiler, Variable *variable, const Link *origins) {
    Flow *flow = &compiler->flow;
    for (; origins; origins = origins->next) {
        if (origins->variable == variable)
            continue;
        flow->aliases = with_link(compiler, flow->aliases, variable, origins->variable);
        flow->aliases = with_link(compiler, flow->aliases, origins->variable, variable);
    }
}

const Link *sharers_of(Compiler *compiler, const Variable *variable) {
    const Link *sharers = NULL;
    for (const Link *pair = compiler->flow.aliases; pair; pair = pair->next)
        if (pair->variable == variable)
            sharers = with_link(compiler, sharers, pair->other, NULL);
    return sharers;
}
