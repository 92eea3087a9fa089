// Goals for a rare outcome within one case of an earlier condition.
//
// In `(a if uniform() < 0.99 else b) > c`, the nearest misses may all be of `a`, while `b` starts
// farther away but spreads more widely, and gets there as often. The search would then never see
// `b`. So a case that differs from the whole, and may catch up with it, gets a goal of its own.
#include "base/size.h"
#include "jobs/montecarlo/learn/tail_fit.h"
#include "jobs/montecarlo/learn/targets.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum {
    MIN_SAMPLES_OF_A_CASE = 128,
    MIN_TAIL_SAMPLES = 16,
    SAMPLES_PER_TAIL_SAMPLE = 24,
    MAX_OUTCOMES_WITH_CASES = 4,
};

// A case differs from the whole if its tail is WIDER times as wide, or starts FARTHER widths
// farther away. It may have RARER times the whole's rarity and still matter, since the rarities are
// rough.
#define WIDER 1.5
#define FARTHER 2
#define RARER 3

// Whether a sample is plain, or was steered only towards the case `condition`, which may be NULL.
static bool is_fair(const RareEventSearchTarget *condition, const PilotSampleRecord *record) {
    return record->component == COMPONENT_PLAIN ||
           (condition && target_owns(condition, record->component));
}

// Lists the finite closenesses of the fair samples, and returns their count.
static size_t list_closenesses(const RareEventSearchTargets *targets,
                               const RareEventSearchTarget *target,
                               const RareEventSearchTarget *condition,
                               const PilotRunSampleRecords *pilot, double *closenesses) {
    size_t count = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        if (!is_fair(condition, pilot_record(pilot, i)))
            continue;
        closenesses[count] = target_closeness(targets, target, pilot, i);
        count += isfinite(closenesses[count]) != 0;
    }
    return count;
}

// Whether a case's tail differs from that of all samples, and may reach the outcome about as often.
static bool may_catch_up(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                         const PilotRunSampleRecords *pilot, double *scratch) {
    const RareEventSearchTarget *condition = &targets->items[target->condition];
    size_t count = list_closenesses(targets, target, condition, pilot, scratch);
    if (count < (size_t)2 * MIN_TAIL_SAMPLES)
        return false;
    double share = larger(1.0 / SAMPLES_PER_TAIL_SAMPLE, MIN_TAIL_SAMPLES / (double)count);
    ExponentialTailFit own = fit_tail(scratch, count, share);
    count = list_closenesses(targets, target_once(targets, target->comparison, target->above), NULL,
                             pilot, scratch);
    ExponentialTailFit all = fit_tail(scratch, count, share);
    double chance = larger(condition->plain_rate, condition->probability);
    bool differs = own.width > WIDER * all.width || own.level < all.level - FARTHER * all.width;
    return differs && all.width > 0 && own.rarity - log(chance) < RARER * all.rarity;
}

// Whether an outcome is one case of a condition, and this pilot run has enough samples of it.
static bool is_case_to_judge(const RareEventSearchTargets *targets,
                             const RareEventSearchTarget *condition,
                             const PilotRunSampleRecords *pilot) {
    const RareEventComparison *comparison = &targets->program->comparisons[condition->comparison];
    if (condition->was_judged_as_a_case || comparison->repeats || condition->is_progress)
        return false;
    if (condition->state == TARGET_COMMON) // the first pilot run has the most plain samples
        return condition->plain_rate < 1;
    if (condition->probability == 0)
        return false;
    size_t hits = 0;
    for (size_t i = 0; i < pilot->count && hits < MIN_SAMPLES_OF_A_CASE; i++)
        hits += is_fair(condition, pilot_record(pilot, i)) &&
                target_is_hit(targets, condition, pilot, i);
    return hits == MIN_SAMPLES_OF_A_CASE;
}

static bool may_have_cases(const RareEventSearchTargets *targets,
                           const RareEventSearchTarget *once) {
    RareEventComparisonKind kind = targets->program->comparisons[once->comparison].kind;
    return (once->state == TARGET_CLIMBING || once->state == TARGET_REACHED) &&
           (kind == COMPARISON_ORDER || kind == COMPARISON_MIN_MAX);
}

// Comparisons are numbered backwards, so those with a lower number than the condition mostly
// come after it in the formula.
static void add_goals_within(RareEventSearchTargets *targets, int condition,
                             const PilotRunSampleRecords *pilot, double *scratch) {
    int tried = 0, end = 2 * targets->items[condition].comparison;
    for (const RareEventSearchTarget *once = targets->items;
         once < targets->items + end && tried < MAX_OUTCOMES_WITH_CASES; once++) {
        if (!may_have_cases(targets, once) || targets->case_count == MAX_CASE_GOALS)
            continue;
        tried++;
        RareEventSearchTarget target = {GOAL_CASE,
                                        once->comparison,
                                        once->above,
                                        .condition = condition,
                                        .state = TARGET_CLIMBING,
                                        .typical_gap = once->typical_gap,
                                        .level_probability = 1};
        if (may_catch_up(targets, &target, pilot, scratch)) {
            targets->items[targets->count++] = target;
            targets->case_count++;
        }
    }
}

void targets_add_cases(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                       double *scratch) {
    for (int i = 0; i < targets->once_count; i++) {
        if (!is_case_to_judge(targets, &targets->items[i], pilot))
            continue;
        targets->items[i].was_judged_as_a_case = true;
        add_goals_within(targets, i, pilot, scratch);
    }
}
