// Goals for the gradual way to an outcome that a single leap also brings about.
//
// A portfolio may lose much by many small defaults, or by one large default. The search climbs the
// first way. If it loses that way, it takes its elites from any sample, finds the large default,
// and calls the outcome reached. Or its fit to the first way decays once the outcome is reached.
// In either case the gradual way gets a goal that no leap satisfies.
#include "jobs/montecarlo/learn/targets.h"

enum {
    MIN_LEAPS = 32,
    MIN_NEAR_HITS = 8,
    LEAPS_PER_NEAR_SAMPLE = 10,
    MIN_PLAIN_MISSES = 32, // fewer do not tell an outcome's `typical_gap`
};

// A sample is near the threshold within this share of `typical_gap`, and a leap lands farther past
// it.
#define NEAR 0.25

// Whether the outcome's own components have stalled, or have reached it and no longer do.
static bool has_lost_its_way(const RareEventSearchTarget *once, const PilotRunSampleRecords *pilot,
                             const double *closenesses) {
    if (once->state == TARGET_CLIMBING)
        return !target_can_climb(once);
    for (size_t i = 0; i < pilot->count; i++)
        if (closenesses[i] > 0 && target_owns(once, pilot_record(pilot, i)->component))
            return false;
    return true;
}

// The closeness beyond which a sample leapt to the outcome, or 0 if the samples that have it did
// not leap. They did if few samples of other components lie near the threshold, on either side.
static double find_leap(const RareEventSearchTarget *once, const PilotRunSampleRecords *pilot,
                        const double *closenesses, double *scratch) {
    memcpy(scratch, closenesses, pilot->count * sizeof *scratch);
    // Half as far as nine in ten of the hits go.
    double leap = select_largest(scratch, pilot->count, (size_t)(0.9 * once->hits)) / 2, near = 0;
    for (size_t i = 0; i < pilot->count; i++)
        near += closenesses[i] > -NEAR * once->typical_gap && closenesses[i] <= leap &&
                !target_owns(once, pilot_record(pilot, i)->component);
    bool is_far = isfinite(leap) && 2 * leap > NEAR * once->typical_gap;
    return is_far && LEAPS_PER_NEAR_SAMPLE * near <= once->hits ? leap : 0;
}

// Whether some samples have the outcome with no leap, but add little to its probability and are too
// few, for their unequal weights, to tell what they should add.
static bool has_stray_near_hits(const RareEventSearchTarget *once,
                                const PilotRunSampleRecords *pilot, const double *closenesses) {
    double shares = 0, squares = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        if (closenesses[i] > 0 && closenesses[i] <= NEAR * once->typical_gap) {
            double share = pilot_record(pilot, i)->weight / once->last_hits.total;
            shares += share;
            squares += share * share;
        }
    }
    return LEAPS_PER_NEAR_SAMPLE * shares <= 1 && shares * shares < MIN_NEAR_HITS * squares;
}

void targets_add_no_leap(RareEventSearchTargets *targets, const RareEventSearchTarget *once,
                         const PilotRunSampleRecords *pilot, const double *closenesses,
                         double *scratch) {
    if (once->goal != GOAL_ONCE || once->source != FROM_OWN || once->hits < MIN_LEAPS ||
        once->plain_misses < MIN_PLAIN_MISSES || !(once->typical_gap > 0) ||
        targets->leap_count == MAX_LEAP_GOALS || targets_have_goal(targets, GOAL_NO_LEAP, once))
        return;
    double leap = has_lost_its_way(once, pilot, closenesses)
                      ? find_leap(once, pilot, closenesses, scratch)
                      : 0;
    if (leap == 0 && !target_can_climb(once) && has_stray_near_hits(once, pilot, closenesses))
        leap = NEAR * once->typical_gap;
    if (!(leap > 0))
        return;
    targets->leap_count++;
    targets_append(targets,
                   (RareEventSearchTarget){GOAL_NO_LEAP, once->comparison, once->above,
                                           .leap = leap, .typical_gap = once->typical_gap});
}
