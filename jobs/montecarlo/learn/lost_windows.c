// Signs that the search has found only some of the narrow windows in which a rare outcome lies.
#include "base/size.h"
#include "jobs/montecarlo/learn/fit.h"
#include "jobs/montecarlo/learn/search.h"

// The share of plain samples in a final run whose mixture may lack part of an event. With the 55%
// of the budget that learning leaves, the missing part's error is at most 1.5 times plain
// sampling's.
#define HEDGED_PLAIN_SHARE 0.875

// Plain samples meet likelier windows so often that they measure them alone.
#define LIKELY_WINDOWS 1e-3

static bool pins_very_narrowly(const RareEventSearch *search, const RareEventSearchTarget *target) {
    const ProposalMixture *mixture = search_mixture(search);
    int end = MIN(target->end_component, (int)mixture->count);
    for (int component = target->first_component; component < end; component++)
        for (uint32_t draw = 0; draw < mixture->dimensions; draw++)
            if (draw_proposal(mixture, (uint32_t)component, draw)->scale < PINNED / 10)
                return target->probability > 0;
    return false;
}

// Whether the search met this rare outcome in a narrow window of some draw, by itself or by a steep
// side. Nothing then leads the search to other windows with the same outcome.
static bool found_narrow_window(const RareEventSearch *search, const RareEventSearchTarget *once) {
    const RareEventSearchTargets *targets = &search->targets;
    for (const RareEventSearchTarget *way = targets->items + targets->once_count;
         way < targets->items + targets->count; way++)
        if ((way->goal == GOAL_STEEP || way->goal == GOAL_GRADUAL) &&
            way->comparison == once->comparison && way->above == once->above &&
            pins_very_narrowly(search, way))
            return true;
    return pins_very_narrowly(search, once);
}

// Whether the outcome comes from a min or max whose operands have narrow windows, and some operands
// share one goal. That goal keeps only one of their windows.
static bool has_more_windows_than_goals(const RareEventSearch *search,
                                        const RareEventSearchTarget *once) {
    const RareEventSearchTargets *targets = &search->targets;
    bool is_narrow = false, is_shared = false;
    for (const RareEventSearchTarget *way = targets->items + targets->once_count;
         way < targets->items + targets->count; way++) {
        if (way->goal != GOAL_OPERAND || way->comparison != once->comparison ||
            way->above != once->above)
            continue;
        is_narrow |= pins_very_narrowly(search, way);
        is_shared |= way->operand.is_several;
    }
    return is_narrow && is_shared && once->probability < LIKELY_WINDOWS;
}

const char *search_why_windows_lost(const RareEventSearch *search,
                                    const RareEventSearchTarget *target) {
    bool is_narrow = target->probability < LIKELY_WINDOWS && found_narrow_window(search, target);
    bool is_rare = target->probability > 0 && target->probability < RARE_OUTCOME;
    bool is_scattered = target->is_scattered && is_rare;
    if (is_narrow && draw_counts_have_gap(&target->first_elites, &target->last_hits))
        return "It was found only in samples with certain numbers of draws. Make the draws that "
               "decide it first, before any loop of random length.";
    const FormulaProgram *program = search->targets.program;
    if (has_more_windows_than_goals(search, target))
        return "A min or max has more operands than the search follows. Estimate a few at a time, "
               "and add the answers if their windows do not overlap.";
    // A remainder can repeat even a window that lies in a draw's tail.
    if (((is_narrow || is_scattered || (is_rare && target->has_no_direction)) &&
         program->is_periodic) ||
        (is_rare && program->has_remainder && !target->is_bend))
        return "The formula has steps or periods, as from sin, %, floor, integers or choice, which "
               "may repeat the window. If they do, estimate one period at a time.";
    bool is_slid = search->draws.varies || program->comparisons[target->comparison].repeats;
    return is_narrow && is_scattered && !is_slid
               ? "Samples came near it in several places. Give each place a comparison of its own, "
                 "and join them with `or`."
               : NULL;
}

void search_hedge_lost_windows(RareEventSearch *search) {
    bool has_lost = false;
    for (int i = 0; i < search->targets.once_count; i++) {
        const RareEventSearchTarget *target = &search->targets.items[i];
        has_lost |= search_why_windows_lost(search, target) != NULL ||
                    target->lost_probability > target->probability;
    }
    ProposalMixture *mixture = search_mixture(search);
    if (!has_lost || mixture->plain_share >= HEDGED_PLAIN_SHARE)
        return;
    double factor = (1 - HEDGED_PLAIN_SHARE) / (1 - mixture->plain_share);
    mixture->plain_share = HEDGED_PLAIN_SHARE;
    mixture->tail_share *= factor;
    mixture->faults_share *= factor;
    mixture->sliding_share *= factor;
    for (uint32_t i = 0; i < mixture->count; i++)
        mixture->shares[i] *= factor;
}
