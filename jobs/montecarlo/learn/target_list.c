// Lists the rare outcomes that the search considers (targets.h), and judges each by plain samples.
#include <assert.h>

#include "base/size.h"
#include "jobs/montecarlo/learn/steps.h"
#include "jobs/montecarlo/learn/tail_fit.h"
#include "jobs/montecarlo/learn/targets.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum { ENOUGH_PLAIN = 512 }; // to measure a common outcome's rate
enum { TWIN_SAMPLES = 256 };

#define NEAREST_SHARE                                                                              \
    0.02 // the share of the plain samples from which a probability is extrapolated

// Whether an outcome is that a Poisson or binomial count is 0, and is not worth following. A count
// that is usually 1 stands for a part that works, so its 0 is a fault like any other. The 0 of a
// larger count is followed if it is rare, but not so rare that the tail component never met it.
static bool is_idle_zero_count(const RareEventSearchTargets *targets,
                               const RareEventSearchTarget *target,
                               const PilotRunSampleRecords *pilot) {
    if (!target_is_an_outcome(target) || target->above ||
        targets->program->comparisons[target->comparison].kind != COMPARISON_COUNT)
        return false;
    if (target->goal == GOAL_ALWAYS)
        return true;
    if (target->state == TARGET_COMMON)
        return target->typical_gap > 0.5;
    for (size_t i = 0; i < pilot->count; i++)
        if (target_is_hit(targets, target, pilot, i))
            return false;
    return true;
}

static void judge_by_plain_samples(const RareEventSearchTargets *targets,
                                   RareEventSearchTarget *target,
                                   const PilotRunSampleRecords *pilot, double *scratch) {
    size_t plain = 0, hits = 0, misses = 0;
    for (size_t i = 0; i < pilot->count && (hits < ENOUGH_HITS || plain < ENOUGH_PLAIN); i++) {
        if (pilot_record(pilot, i)->component != COMPONENT_PLAIN)
            continue;
        double closeness = target_closeness(targets, target, pilot, i);
        plain++;
        hits += closeness > 0;
        if (closeness <= 0 && isfinite(closeness))
            scratch[misses++] = closeness;
    }
    target->plain_rate = (double)hits / (double)MAX(plain, 1);
    target->typical_gap = misses ? -select_largest(scratch, misses, misses - 1 - misses / 2) : 0;
    target->plain_misses = misses;
    target->has_no_direction = misses >= ENOUGH_HITS && target->typical_gap == 0;
    double rarity = fit_tail(scratch, misses, NEAREST_SHARE).rarity;
    target->extrapolated_probability =
        rarity > 0 ? exp(-rarity) * (double)misses / (double)plain : 0;
    target->state = is_common(hits, plain) ? TARGET_COMMON : TARGET_CLIMBING;
    bool is_early_exit = target->is_progress && !target->above;
    if (is_early_exit || is_idle_zero_count(targets, target, pilot)) {
        target->state = TARGET_COMMON;
        target->plain_rate = 1;
    }
}

RareEventSearchTarget *targets_append(RareEventSearchTargets *targets,
                                      RareEventSearchTarget target) {
    assert(targets->count < (int)LENGTH(targets->items));
    target.state = TARGET_CLIMBING;
    target.level_probability = 1;
    // A further goal for the same outcome begins at the same step.
    if (targets->count >= targets->once_count && targets->once_count)
        target.step = target_once(targets, target.comparison, target.above)->step;
    targets->items[targets->count] = target;
    return &targets->items[targets->count++];
}

static void add_target(RareEventSearchTargets *targets, RareEventSearchTarget target,
                       const PilotRunSampleRecords *pilot, double *scratch) {
    judge_by_plain_samples(targets, targets_append(targets, target), pilot, scratch);
}

static void add_outcome(RareEventSearchTargets *targets, int comparison, bool above,
                        const PilotRunSampleRecords *pilot, double *scratch) {
    RareEventComparisonKind kind = targets->program->comparisons[comparison].kind;
    RareEventSearchTarget target = {
        GOAL_ONCE,
        comparison,
        above,
        .is_progress = kind == COMPARISON_PROGRESS,
        .is_bend = kind == COMPARISON_BEND,
        .step = step_of_outcome(targets->program, pilot, comparison, above, scratch)};
    if (isnan(target.step)) {
        target.plain_rate = 1;
        target.step = 0;
        targets_append(targets, target)->state = TARGET_COMMON;
    } else {
        add_target(targets, target, pilot, scratch);
    }
}

// Whether two comparisons are twins: their margins are nearly equal (or nearly opposite) in the
// first plain samples, but differ by more than rounding.
static bool are_twins(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                      const PilotRunSampleRecords *pilot) {
    double sizes = 0, differences = 0, sign = target->above ? 1 : -1;
    for (size_t i = 0; i < TWIN_SAMPLES; i++) {
        const PilotSampleRecord *record = pilot_record(pilot, i);
        double own = greatest_margin(pilot, record, target->comparison);
        double twins = greatest_margin(pilot, record, target->twin);
        if (record->component == COMPONENT_PLAIN && isfinite(own) && isfinite(twins)) {
            sizes += fabs(own);
            differences += fabs(own - sign * twins);
        }
    }
    double rounding = targets->program->single ? 1e-6 : 1e-13;
    return differences < 3e-3 * sizes && differences > rounding * sizes;
}

// Estimates from plain samples how often two twins disagree. Where one twin's margin is near 0 it
// is spread evenly, so the chance that 0 lies between the two margins grows with their distance.
static void measure_twins(RareEventSearchTarget *target, const PilotRunSampleRecords *pilot) {
    double band = target->typical_gap / 4, distances = 0, near = 0, plain = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        const PilotSampleRecord *record = pilot_record(pilot, i);
        if (record->component != COMPONENT_PLAIN)
            continue;
        double own = greatest_margin(pilot, record, target->comparison);
        double twins = greatest_margin(pilot, record, target->twin);
        plain++;
        if (fabs(own) < band && isfinite(twins)) {
            distances += fabs(target->above ? own - twins : own + twins);
            near++;
        }
    }
    if (near > 0)
        target->window = (TwinDisagreementWindow){distances / near, distances / (2 * band * plain)};
}

static void add_twins(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                      double *scratch) {
    int count = targets->program->comparison_count, end = targets->count + MAX_TWINS;
    for (int i = 0; i < 2 * count && !targets->items[i].is_bend; i++) { // the bends come last
        for (int twin = 0; twin < i / 2 && targets->count < end; twin++) {
            RareEventSearchTarget target = {GOAL_APART, i / 2, i % 2 == 0, twin};
            if (!goes_both_ways(targets, twin) || !are_twins(targets, &target, pilot))
                continue;
            add_target(targets, target, pilot, scratch);
            measure_twins(&targets->items[targets->count - 1], pilot);
        }
    }
}

bool targets_have_goal(const RareEventSearchTargets *targets, RareEventGoalKind goal,
                       const RareEventSearchTarget *like) {
    for (const RareEventSearchTarget *each = targets->items; each < targets->items + targets->count;
         each++)
        if (each->goal == goal && each->comparison == like->comparison &&
            each->above == like->above)
            return true;
    return false;
}

// Adds a goal for each side and outcome of a comparison where the margin would mislead the search.
static void add_side_goals(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                           double *scratch) {
    const FormulaProgram *program = targets->program;
    for (int i = 0; i < 4 * program->sides_count; i++) {
        RareEventSearchTarget target = {GOAL_STEEP, program->sides[i / 4].comparison, i % 2 == 0};
        ComparisonSideThresholdTarget start =
            side_goal_start(program, i / 4, i / 2 % 2, target.above);
        target.side = start;
        const RareEventSearchTarget *once = target_once(targets, target.comparison, target.above);
        if (once->state == TARGET_COMMON ||
            !side_goal_if_steep(&target.side, pilot, once->typical_gap)) {
            target.goal = GOAL_HARDEST;
            target.side = start;
            if (!side_goal_if_limit_varies(&target.side, pilot))
                continue;
        }
        add_target(targets, target, pilot, scratch);
        if (target.goal == GOAL_STEEP && !targets_have_goal(targets, GOAL_GRADUAL, &target))
            add_target(targets,
                       (RareEventSearchTarget){GOAL_GRADUAL, target.comparison, target.above},
                       pilot, scratch);
    }
}

static void note_constant_sides(RareEventSearchTargets *targets,
                                const PilotRunSampleRecords *pilot) {
    for (int i = 0; i < targets->program->sides_count; i++) {
        RareEventSearchTarget *outcomes =
            &targets->items[2 * (size_t)targets->program->sides[i].comparison];
        if (has_constant_side(pilot, i))
            outcomes[0].has_constant_side = outcomes[1].has_constant_side = true;
    }
}

// Adds a goal for each operand of a min or max that can bring about a rare outcome alone.
static void add_operand_goals(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                              double *scratch) {
    int end = targets->count + MAX_OPERAND_GOALS;
    for (const RareEventSearchTarget *once = targets->items;
         once < targets->items + targets->once_count; once++) {
        if (once->state == TARGET_COMMON)
            continue;
        OperandGoal goals[MAX_OPERAND_GOALS];
        int count = operand_goals_list(targets->program, once->comparison, once->above,
                                       end - targets->count, goals);
        RareEventSearchTarget target = {GOAL_OPERAND, once->comparison, once->above};
        for (int i = 0; i < count; i++) {
            target.operand = goals[i];
            add_target(targets, target, pilot, scratch);
        }
    }
}

void targets_list(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                  bool has_flat_output, double *scratch) {
    const FormulaProgram *program = targets->program;
    int joined = 0;
    targets->once_count = 2 * program->comparison_count;
    for (int i = 0; i < targets->once_count; i++) {
        add_outcome(targets, i / 2, i % 2 == 0, pilot, scratch);
        joined += is_joined(&targets->items[i]);
    }
    // A min or max is continuous, so its always going one way matters only to a flat output.
    for (int i = 0; i < 2 * program->comparison_count; i++) {
        const RareEventComparison *comparison = &program->comparisons[i / 2];
        if (comparison->repeats && (is_relation(comparison->kind) ||
                                    (has_flat_output && (comparison->kind == COMPARISON_MIN_MAX ||
                                                         comparison->kind == COMPARISON_COUNT))))
            add_target(targets, (RareEventSearchTarget){GOAL_ALWAYS, i / 2, i % 2 == 0}, pilot,
                       scratch);
    }
    list_common_conditions(&targets->conditions, program, pilot);
    note_constant_sides(targets, pilot);
    add_side_goals(targets, pilot, scratch);
    add_operand_goals(targets, pilot, scratch);
    add_twins(targets, pilot, scratch);
    if (joined > 1)
        add_target(targets, (RareEventSearchTarget){GOAL_JOINT}, pilot, scratch);
    add_target(targets, (RareEventSearchTarget){GOAL_LONGER}, pilot, scratch);
}
