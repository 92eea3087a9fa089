// How close a pilot run's sample came to each kind of rare outcome (targets.h).
#include <float.h>

#include "jobs/montecarlo/learn/targets.h"

// When several comparisons must have their outcomes together (GOAL_JOINT), one that did not run
// counts as falling short by this many times its `typical_gap`.
#define GAPS_IF_NOT_RUN 3.0

// How close a sample came to one comparison's outcome: positive if it had the outcome, and minus
// infinity if the comparison did not run.
INLINED double comparison_closeness(const RareEventSearchTarget *target,
                                    const PilotRunSampleRecords *pilot,
                                    const PilotSampleRecord *record) {
    const double *margins = record_margins(pilot, record, target->comparison);
    if (margins[0] > margins[1])
        return -INFINITY;
    double margin = margins[target->above == (target->goal != GOAL_ALWAYS)] - target->step;
    return target->above ? margin : margin == 0 ? DBL_MIN : -margin;
}

bool is_joined(const RareEventSearchTarget *target) {
    return target->goal == GOAL_ONCE && !target->is_progress && !target->is_bend &&
           target->plain_rate < UNLIKELY && target->state != TARGET_ABANDONED &&
           target->typical_gap > 0;
}

// The outcomes that GOAL_JOINT tries to get in a single sample.
typedef struct {
    const RareEventSearchTarget *items[2 * MAX_COMPARISONS];
    int count;
} JoinedOutcomes;

static void list_joined(JoinedOutcomes *parts, const RareEventSearchTargets *targets) {
    parts->count = 0;
    for (int i = 0; i < targets->once_count; i++)
        if (is_joined(&targets->items[i]))
            parts->items[parts->count++] = &targets->items[i];
}

static double joint_closeness(const JoinedOutcomes *parts, const PilotRunSampleRecords *pilot,
                              const PilotSampleRecord *record) {
    double lack = 0;
    for (int i = 0; i < parts->count; i++) {
        const RareEventSearchTarget *part = parts->items[i];
        double closeness = comparison_closeness(part, pilot, record);
        if (closeness <= 0)
            lack += isinf(closeness) ? GAPS_IF_NOT_RUN
                                     : larger(-closeness / part->typical_gap, DBL_MIN);
    }
    return lack > 0 ? -lack : 1;
}

static double apart_closeness(const RareEventSearchTarget *target,
                              const PilotRunSampleRecords *pilot, const PilotSampleRecord *record) {
    double own = greatest_margin(pilot, record, target->comparison);
    double twins = greatest_margin(pilot, record, target->twin);
    if (isinf(own) || isinf(twins))
        return -INFINITY;
    return ((own > 0) == (twins > 0)) == target->above ? -fabs(own) : 1;
}

// Infinite margins may leave NaN, which counts as if the comparison had not run.
static double operand_closeness(const RareEventSearchTarget *target,
                                const PilotRunSampleRecords *pilot,
                                const PilotSampleRecord *record) {
    double closeness = comparison_closeness(target, pilot, record) -
                       operand_goal_lag(&target->operand, pilot, record);
    return isnan(closeness) ? -INFINITY : closeness;
}

double target_closeness(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                        const PilotRunSampleRecords *pilot, size_t sample) {
    const PilotSampleRecord *record = pilot_record(pilot, sample);
    switch (target->goal) {
    case GOAL_APART: return apart_closeness(target, pilot, record);
    case GOAL_STEEP:
    case GOAL_HARDEST: return side_goal_closeness(&target->side, pilot, record);
    case GOAL_OPERAND: return operand_closeness(target, pilot, record);
    case GOAL_CASE:
        return is_in_case(&target->within, pilot, record)
                   ? comparison_closeness(target, pilot, record)
                   : -INFINITY;
    case GOAL_NO_LEAP: {
        double closeness = comparison_closeness(target, pilot, record);
        return closeness > target->leap ? -INFINITY : closeness;
    }
    case GOAL_OUTLIER:
        return outlier_offset(&target->outlier, pilot, sample) > target->outlier.bar ? 1 : -1;
    case GOAL_JOINT: {
        JoinedOutcomes parts;
        list_joined(&parts, targets);
        return joint_closeness(&parts, pilot, record);
    }
    case GOAL_LONGER: return (double)record->comparisons_run - targets->longest + 0.5;
    default: return comparison_closeness(target, pilot, record);
    }
}

// The commonest goals have loops of their own, since the search spends much of its time here.
void target_closenesses(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                        const PilotRunSampleRecords *pilot, double *restrict closenesses) {
    if (target_is_an_outcome(target)) {
        for (size_t i = 0; i < pilot->count; i++)
            closenesses[i] = comparison_closeness(target, pilot, pilot_record(pilot, i));
    } else if (target->goal == GOAL_JOINT) {
        JoinedOutcomes parts;
        list_joined(&parts, targets);
        for (size_t i = 0; i < pilot->count; i++)
            closenesses[i] = joint_closeness(&parts, pilot, pilot_record(pilot, i));
    } else {
        for (size_t i = 0; i < pilot->count; i++)
            closenesses[i] = target_closeness(targets, target, pilot, i);
    }
}

bool target_is_hit(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                   const PilotRunSampleRecords *pilot, size_t sample) {
    return target_closeness(targets, target, pilot, sample) > 0;
}
