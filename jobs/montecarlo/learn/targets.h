// The targets of the rare-event search: outcomes of a formula's comparisons that plain samples
// seldom or never have, and how near the search has come to each.
//
// A comparison's margin is the difference between its two sides. From the margins, a target gives
// every sample a closeness, which is positive if the sample has the outcome, and otherwise says how
// far it fell short. As in the cross-entropy method, the closest few samples of a pilot run (the
// elites) set a level, and the next mixture is fitted to them. So the level climbs by a few powers
// of ten in probability with each pilot run. Each comparison is a separate target, and takes its
// elites from its own components. So the causes in `a or b` and in `min(a, b) < 0` cannot crowd
// each other out, whatever their units.
#pragma once

#include "base/error.h"
#include "formula/program.h"
#include "jobs/montecarlo/learn/cases.h"
#include "jobs/montecarlo/learn/draw_counts.h"
#include "jobs/montecarlo/learn/near_misses.h"
#include "jobs/montecarlo/learn/operand_goals.h"
#include "jobs/montecarlo/learn/outliers.h"
#include "jobs/montecarlo/learn/side_goals.h"

enum { MAX_TWINS = 4, MAX_LEAP_GOALS = 2, MAX_CASE_GOALS = 8, MAX_OUTLIER_GOALS = 4 };

// What must happen in a sample for it to have a RareEventSearchTarget.
typedef enum {
    GOAL_ONCE,    // a comparison has the outcome at least once in a sample
    GOAL_ALWAYS,  // a comparison in a loop has the outcome every time
    GOAL_APART,   // two comparisons with nearly equal margins disagree, as when a price is bumped
    GOAL_STEEP,   // a comparison's steep side passes the median of the other side (side_goals.h)
    GOAL_HARDEST, // one side of a comparison passes the hardest of its limits (side_goals.h)
    // GOAL_ONCE by the margin alone. Beside a GOAL_STEEP, GOAL_ONCE takes elites from both ways,
    // and would lose the way that comes near more slowly, such as a long sum beside one heavy term.
    GOAL_GRADUAL,
    GOAL_OPERAND, // one operand of a min or max brings about the outcome alone (operand_goals.h)
    GOAL_CASE,    // the outcome comes about within one case of the formula (case_goals.c)
    GOAL_NO_LEAP, // the outcome comes about with no leap far past it (leap_goals.c)
    GOAL_OUTLIER, // an output jumps far, and no other target tells why (outliers.h)
    GOAL_JOINT,   // all the comparisons with an unlikely outcome have it together
    GOAL_LONGER, // a sample gets as far as it can through `all`, `and` or a loop that may end early
} RareEventGoalKind;

// Which mixture components' samples may be the elites of a rare outcome. The tail component's
// samples are extreme in one draw only, and would lead away from a likelier cause that combines
// draws, so they are the last resort.
typedef enum { FROM_OWN, FROM_ALL_BUT_TAIL, FROM_ALL } EliteSampleSourceKind;

// How far the rare-event search has come with an outcome. It moves from CLIMBING to REACHED or
// ABANDONED. An outcome that is COMMON in the first pilot run stays so.
typedef enum {
    TARGET_COMMON,
    TARGET_CLIMBING,
    TARGET_REACHED,
    TARGET_ABANDONED
} RareOutcomeSearchStatus;

// Where two comparisons with nearly equal margins disagree, as plain samples nearby predict it.
typedef struct {
    double width; // the mean distance between the two margins
    double probability;
} TwinDisagreementWindow;

// How many samples had an outcome under a sliding pattern at an early place, and at a late place;
// and under the last copy of a stretch (loop_coverage.c).
typedef struct {
    int early, late, in_last_copy;
} LoopHitCounts;

// One outcome of the formula's comparisons that the search may steer samples towards, and its
// progress.
typedef struct {
    RareEventGoalKind goal;
    int comparison;
    bool above; // the rare outcome is that the comparison's margin is positive
    // For GOAL_APART, the index of the second comparison; `above` then means that the two
    // comparisons' margins usually have the same sign.
    int twin;
    TwinDisagreementWindow window; // for GOAL_APART
    bool is_progress, is_bend; // the comparison's kind is COMPARISON_PROGRESS, or COMPARISON_BEND
    double step; // for a rounded number, the margin at which the outcome begins (steps.h); else 0
    ComparisonSideThresholdTarget
        side;            // for GOAL_STEEP and GOAL_HARDEST, what the comparison's side must do
    OperandGoal operand; // for GOAL_OPERAND
    SampleCase within;   // for GOAL_CASE
    double leap;         // for GOAL_NO_LEAP, the least closeness of a leap
    OutlierGoal outlier; // for GOAL_OUTLIER
    RareOutcomeSearchStatus state;
    // The outcome's hit rate, and the median by which samples fell short of it, in the first pilot
    // run's plain samples.
    double plain_rate, typical_gap;
    size_t plain_misses; // how many of those samples ran the comparison and fell short
    // The outcome's probability if the tail of those samples' closenesses went on exponentially, or
    // 0. That owes nothing to steering, and is too high for a tail as light as the normal one.
    double extrapolated_probability;
    // The outcome's probability as the last pilot run estimated it; 0 if no sample had the outcome.
    double probability;
    double greatest_probability; // of those that any pilot run has measured with several hits
    double greatest_estimate;    // of all the pilot runs, however few their hits
    // What was well measured before a stray hit, of a far greater weight, showed a further cause;
    // or 0.
    double probability_before_stray;
    // How many samples of the last pilot run had the outcome, and how many hits of equal weight
    // would estimate `probability` as well.
    double hits, effective_hits;
    NearMissStatistics near_misses; // kept only for GOAL_ONCE
    // The probability that the near misses predict for the outcome, less `probability`; 0 unless
    // that difference is significant and the outcome lies in a window.
    double lost_probability;
    double level;         // the least closeness to the outcome that makes a sample an elite
    double highest_level; // the highest `level` whose probability was estimated
    // The lowest estimate so far of the chance that a sample reaches `level`, which is an upper
    // bound on the outcome's probability.
    double level_probability;
    // The closest that any sample of any pilot run came, and how many came as close. Both stay as
    // they are once a sample has had the outcome.
    double closest;
    size_t closest_count;
    int stalls; // the number of pilot runs since `level_probability` last halved
    // The pilot run's samples differ enough in their closeness to the outcome for the closest (the
    // elites) to be picked.
    bool has_elites;
    bool is_followed; // the present proposal mixture has components for this outcome
    // The range of this outcome's components in the proposal mixture.
    int first_component, end_component;
    int fits;            // how many times components were fitted to the outcome's elite samples
    int severity_pilots; // how many mixtures were to have a severity scout (severity.h) for it
    // The first pilot run's near misses of this outcome lay in no particular direction in the space
    // of the random draws.
    bool is_scattered;
    bool was_judged_as_a_case; // for a rare outcome: see case_goals.c
    bool has_no_direction;     // most plain samples that missed the outcome had a margin of 0
    bool
        has_constant_side; // one of the comparison's two sides hardly varied in the first pilot run
    LoopHitCounts loop_hits; // kept only for GOAL_ONCE
    // The outcome seems not to depend on how many draws a sample makes, but the search has found it
    // only with certain numbers of them.
    bool is_tied_to_a_length;
    bool was_pinned; // some fit to the outcome's elites confined a draw to a narrow window
    EliteSampleSourceKind source;
    // How many random draws the outcome's first elite samples made, and the last pilot run's
    // samples that had the outcome.
    DrawsPerSampleHistogram first_elites, last_hits;
} RareEventSearchTarget;

// All the outcomes that the rare-event search considers for one formula.
typedef struct {
    const FormulaProgram *program;
    RareEventSearchTarget items[4 * MAX_COMPARISONS + 6 * MAX_COMPARISONS_WITH_SIDES + MAX_TWINS +
                                MAX_OPERAND_GOALS + MAX_CASE_GOALS + MAX_LEAP_GOALS +
                                MAX_OUTLIER_GOALS + 2];
    // The number of outcomes, and how many of the first outcomes have GOAL_ONCE (see target_once).
    int count, once_count;
    // How many outcomes have GOAL_CASE, GOAL_NO_LEAP and GOAL_OUTLIER.
    int case_count, leap_count, outlier_count;
    CommonConditions conditions; // as the first pilot run found them
    double longest;       // the most comparisons that any sample of the last pilot run executed
    bool has_tiny_output; // some output's mass is below NEGLIGIBLE
} RareEventSearchTargets;

// A comparison's outcome with a lower rate than this in plain samples may be one of several that a
// rare event needs together.
#define UNLIKELY 0.3

// The search abandons an outcome less likely than NEGLIGIBLE, or still less if the formula has a
// huge jump. If some output is flat, and so may consist of that outcome alone, it goes on down to
// NEGLIGIBLE_ALONE. So it does for a bend if some output is tiny, as a likelihood is far from its
// peak.
#define NEGLIGIBLE 1e-15
#define NEGLIGIBLE_ALONE 1e-60

// Adds a target that is yet to be climbed, and returns its place in the list.
RareEventSearchTarget *targets_append(RareEventSearchTargets *targets,
                                      RareEventSearchTarget target);

// Lists the outcomes from the first pilot run. `scratch` has room for a number for each sample.
void targets_list(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                  bool has_flat_output, double *scratch);

// Whether some target has this goal for the same outcome of the same comparison as `like`.
bool targets_have_goal(const RareEventSearchTargets *targets, RareEventGoalKind goal,
                       const RareEventSearchTarget *like);

// Adds a GOAL_CASE wherever the search may overlook an outcome within one case, or has lost it
// there. Call this before the targets are updated from the pilot run.
bool targets_add_cases(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                       bool is_first_pilot, Error *error);

// Adds a GOAL_NO_LEAP for an outcome that samples leap to, if the search has lost the gradual way
// or measures it poorly. `closenesses` holds each sample's, and `scratch` has room for as many
// numbers.
void targets_add_no_leap(RareEventSearchTargets *targets, const RareEventSearchTarget *once,
                         const PilotRunSampleRecords *pilot, const double *closenesses,
                         double *scratch);

// Updates every rare outcome's probability, level and state from a new pilot run. An output is flat
// if plain samples would all give it the same value. `rarities` gets, for each sample, the
// probability of its least likely uncommon outcome, or 1.
bool targets_update(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                    bool has_flat_output, double *rarities, Error *error);

// Adds a GOAL_OUTLIER, for which there must be room, and updates `rarities`. Call this after
// targets_update.
bool targets_add_outlier(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                         OutlierGoal goal, double *rarities, Error *error);

// Whether this is one of the unlikely outcomes that GOAL_JOINT tries to get in a single sample.
bool is_joined(const RareEventSearchTarget *target);

// How close a sample of the pilot run came to this outcome: positive if it has the outcome.
double target_closeness(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                        const PilotRunSampleRecords *pilot, size_t sample);

// Writes target_closeness for every sample of the pilot run.
void target_closenesses(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                        const PilotRunSampleRecords *pilot, double *restrict closenesses);

// Whether a sample of the pilot run has this outcome.
bool target_is_hit(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                   const PilotRunSampleRecords *pilot, size_t sample);

// Whether another pilot run may bring samples closer to an outcome that is not yet reached.
bool target_can_climb(const RareEventSearchTarget *target);

// Whether the search has neither measured an outcome's probability nor shown it to be negligible.
bool target_is_open(const RareEventSearchTarget *target);

// What an output's far values seemed to add to its mean, if the search could not measure them
// since. A jump is taken to have this `probability`.
double mass_of_open_outliers(const RareEventSearchTargets *targets, uint32_t output,
                             double probability);

// Whether some pilot run found an outcome far likelier than `level_probability` allows. The search
// has then reached its levels in an unlikely way, and their probabilities bound nothing.
bool target_has_void_bound(const RareEventSearchTarget *target);

// Whether the search has given up on an outcome, because samples came no closer.
bool target_has_stalled(const RareEventSearchTarget *target);

// Whether so many samples came as close as the closest that it seems impossible to come
// closer, as for a die above 6.
bool target_has_ceiling(const RareEventSearchTarget *target);

// Whether the last pilot run had a rare outcome of some comparison, other than a bend.
bool targets_met_rare_outcome(const RareEventSearchTargets *targets);

// Whether another pilot run may bring samples closer to any outcome that is not yet reached.
bool targets_can_climb(const RareEventSearchTargets *targets);

// Writes each sample's importance weight if the sample is an elite for this outcome, and otherwise
// 0.
void target_importances(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                        const PilotRunSampleRecords *pilot, double *importances);

// Whether a component of the present mixture was fitted to this outcome.
static inline bool target_owns(const RareEventSearchTarget *target, int component) {
    return (component >= target->first_component) & (component < target->end_component);
}

// Whether a target is a comparison's outcome as such, so that its margin alone gives the closeness.
static inline bool target_is_an_outcome(const RareEventSearchTarget *target) {
    return target->goal == GOAL_ONCE || target->goal == GOAL_ALWAYS;
}

// Whether a target is a count's outcome, or the hardest of a comparison's limits. One draw mostly
// decides those.
static inline bool target_is_an_item(const RareEventSearchTargets *targets,
                                     const RareEventSearchTarget *target) {
    return target->goal == GOAL_HARDEST ||
           (target->goal == GOAL_ONCE &&
            targets->program->comparisons[target->comparison].kind == COMPARISON_COUNT);
}

// Whether a target joins the outcomes of several comparisons, and so measures closeness anew in
// each pilot run.
static inline bool target_is_compound(const RareEventSearchTarget *target) {
    return target->goal == GOAL_JOINT || target->goal == GOAL_LONGER;
}

// Whether a target is only one of the ways to a comparison's outcome, of which each may be the
// likeliest.
static inline bool target_is_one_cause(const RareEventSearchTarget *target) {
    return target->goal == GOAL_OPERAND || target->goal == GOAL_CASE ||
           target->goal == GOAL_NO_LEAP;
}

// Whether a target is one cause of a comparison's outcome, or the way to it by a steep side or by
// the margin alone.
static inline bool target_is_one_way(const RareEventSearchTarget *target) {
    return target->goal == GOAL_STEEP || target->goal == GOAL_GRADUAL ||
           target_is_one_cause(target);
}

// The GOAL_ONCE entry for one outcome of a comparison, or NULL before the first targets_update.
static inline const RareEventSearchTarget *target_once(const RareEventSearchTargets *targets,
                                                       int comparison, bool above) {
    return targets->count ? &targets->items[2 * comparison + !above] : NULL;
}

// Whether both of a comparison's outcomes are common.
static inline bool goes_both_ways(const RareEventSearchTargets *targets, int comparison) {
    return target_once(targets, comparison, true)->state == TARGET_COMMON &&
           target_once(targets, comparison, false)->state == TARGET_COMMON;
}
