// Judges whether the estimate lacks the largest amount that a condition switches on.
#include "jobs/montecarlo/blind_branches.h"

#define LOST_FACTOR 10 // a product of rough rates may be off by less

// Whether the search showed an outcome to be less likely than `negligible`. A search that has
// stalled may have lost its way, so its bound on a probability is void.
static bool is_ruled_out(const RareEventSearchTarget *target, double negligible) {
    return target->state == TARGET_ABANDONED ||
           (target_can_climb(target) && target->level_probability <= negligible);
}

// Whether one outcome of some comparison or series would explain a jump that the estimate lacks: an
// outcome that is ruled out, or, if the search met the jump, one that is rare. Otherwise the jump
// needs a combination of outcomes, whose probability the search does not measure.
static bool has_explaining_branch(const RareEventSearchTargets *targets, double negligible,
                                  bool was_met) {
    for (int i = 0; i < targets->once_count; i++) {
        const RareEventSearchTarget *target = &targets->items[i];
        if (may_jump(targets->program->comparisons[target->comparison].kind) &&
            (was_met ? target->state != TARGET_COMMON : is_ruled_out(target, negligible)))
            return true;
    }
    return false;
}

// The chance that all the unlikely conditions hold together, if they are independent; or 0 if the
// search found about as much. It may not where a condition changes which draws follow.
static double chance_of_lost_combination(const RareEventSearchTargets *targets) {
    double chance = 1, found = INFINITY;
    int conditions = 0;
    for (const RareEventSearchTarget *target = targets->items;
         target < targets->items + targets->count; target++) {
        found = target->goal == GOAL_JOINT && target->state != TARGET_COMMON ? target->probability
                                                                             : found;
        if (is_joined(target) && may_jump(targets->program->comparisons[target->comparison].kind)) {
            chance *= target->state == TARGET_COMMON ? target->plain_rate : target->probability;
            conditions++;
        }
    }
    return conditions > 1 && LOST_FACTOR * found < chance ? chance : 0;
}

bool largest_jump_is_unshown(const MonteCarloEstimationState *estimator) {
    FormulaLargestJump jump = estimator->formula.program->largest_jump;
    Estimate estimate = estimator_output(estimator, output_at_stake(estimator, jump.output));
    bool is_mostly_on = fabs(estimate.mean) >= jump.size / 2;
    return estimate.varied && estimate.range < SHOWN_SHARE * jump.size && !is_mostly_on &&
           jump.size * unseen_probability(estimator) > negligible_shift(estimate);
}

// Whether the search failed to rule out the largest jump. If it met the jump, its weights tell what
// the jump adds, unless they are in doubt for an outcome of a single comparison or series.
static bool is_left_open(const MonteCarloEstimationState *estimator) {
    const RareEventSearch *search = &estimator->search;
    FormulaLargestJump jump = estimator->formula.program->largest_jump;
    uint32_t output = output_at_stake(estimator, jump.output);
    double negligible = negligible_shift(estimator_output(estimator, output)) / jump.size;
    if (chance_of_lost_combination(&search->targets) > negligible)
        return true;
    bool was_met = search->findings[output].largest >= SHOWN_SHARE * jump.size;
    if (was_met && estimator_best_run(estimator)->slice.method == METHOD_RARE)
        return false;
    for (int i = 0; i < (was_met ? search->targets.once_count : search->targets.count); i++) {
        const RareEventSearchTarget *target = &search->targets.items[i];
        if (target_is_open(target) && !is_ruled_out(target, negligible))
            return true;
    }
    return !jump.may_never_apply && !has_explaining_branch(&search->targets, negligible, was_met);
}

const char *doubt_of_largest_jump(const MonteCarloEstimationState *estimator) {
    FormulaLargestJump jump = estimator->formula.program->largest_jump;
    if (!largest_jump_is_unshown(estimator))
        return NULL;
    if (estimator->search.targets.count && is_left_open(estimator))
        return "a large amount depends on a condition or an index that no sample of the estimate "
               "met, and that the search could not rule out. Take more samples, or estimate that "
               "case alone.";
    if (estimator->method == METHOD_AUTO && !estimator->search.pilots && !jump.has_fixed_switch)
        return "a large amount depends on a condition or a count that no sample met, and `auto` "
               "made no search for it. Set method=rare, with 100,000 samples or more.";
    return NULL;
}
