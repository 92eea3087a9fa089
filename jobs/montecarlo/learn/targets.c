#include "jobs/montecarlo/learn/targets.h"

#include <float.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum { SAMPLES_PER_ELITE = 24, ELITES_PER_DRAW = 12, MIN_ELITES = 32, MAX_STALLS = 3 };
enum { MIN_EFFECTIVE_HITS = 8, SAMPLES_AT_A_CEILING = 256 };

static bool may_be_elite(const RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                         size_t sample) {
    int component = pilot_record(pilot, sample)->component;
    if (target->source == FROM_OWN)
        return target_owns(target, component);
    return target->source == FROM_ALL || component != COMPONENT_TAIL;
}

// The next level of the cross-entropy method: the closeness of the worst of the `wanted` best
// samples. If many samples tie there, as with counts, it is the next higher closeness. Returns NaN
// if there are too few closenesses, or all are equal.
static double find_level(double *closenesses, size_t count, size_t wanted) {
    if (count < MIN_ELITES / 4)
        return NAN;
    wanted = MIN(wanted, count / 2);
    double level = select_largest(closenesses, count, wanted - 1), next_up = INFINITY;
    size_t at_least = 0;
    for (size_t i = 0; i < count; i++) {
        at_least += closenesses[i] >= level;
        next_up = closenesses[i] > level && closenesses[i] < next_up ? closenesses[i] : next_up;
    }
    if (isfinite(next_up) && (at_least > 3 * wanted || at_least == count))
        return next_up;
    return at_least < count ? level : NAN;
}

// Whether the outcome is the equality of two continuous numbers, which never happens and so is not
// searched for.
static bool is_hopeless(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                        double level) {
    return target->goal <= GOAL_ALWAYS && !target->above && level < 0 && level != floor(level) &&
           targets->program->comparisons[target->comparison].kind == COMPARISON_EQUALITY;
}

// Estimates the probability that a sample is as close to the rare outcome as the elites (the
// closest samples), from their importance weights. Returns 1 if the elites are too few to trust,
// since all of them may happen to have tiny weights.
static double weigh_elites(RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                           const double *closenesses) {
    DrawsPerSampleHistogram histogram = {0};
    size_t elites = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        if (may_be_elite(target, pilot, i) && closenesses[i] >= target->level) {
            draw_counts_add(&histogram, pilot_record(pilot, i));
            elites++;
        }
    }
    if (target->first_elites.total == 0)
        target->first_elites = histogram;
    return elites < MIN_ELITES / 4 ? 1 : histogram.total / (double)pilot->count;
}

static void climb(const RareEventSearchTargets *targets, RareEventSearchTarget *target,
                  const PilotRunSampleRecords *pilot, const double *closenesses, size_t wanted,
                  double *scratch) {
    size_t count = 0, hits = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        if (may_be_elite(target, pilot, i) && closenesses[i] > -INFINITY)
            scratch[count++] = closenesses[i];
        hits += may_be_elite(target, pilot, i) && closenesses[i] > 0;
    }
    bool is_reached = hits >= wanted / 2;
    // A fit lets some samples fail at every step of a series, so the level stops rising unless ever
    // fewer samples set it.
    if (target->is_progress)
        wanted = MAX(wanted >> (target->fits / 2), MIN_ELITES);
    double level = is_reached ? DBL_MIN : find_level(scratch, count, wanted);
    if (!(target->has_elites = !isnan(level)))
        return;
    target->level = fmin(level, DBL_MIN);
    double probability =
        is_hopeless(targets, target, level) ? 0 : weigh_elites(target, pilot, closenesses);
    bool has_risen = probability < target->level_probability / 2;
    target->stalls = has_risen ? 0 : target->stalls + target->is_followed;
    target->level_probability = fmin(target->level_probability, probability);
    target->state = is_reached ? TARGET_REACHED : TARGET_CLIMBING;
}

static void note_hits(RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                      const double *closenesses, double *rarities) {
    target->last_hits = (DrawsPerSampleHistogram){0};
    for (size_t i = 0; i < pilot->count; i++)
        if (closenesses[i] > 0)
            draw_counts_add(&target->last_hits, pilot_record(pilot, i));
    target->probability = target->last_hits.total / (double)pilot->count;
    double squared_shares = 0;
    target->hits = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        if (!(closenesses[i] > 0))
            continue;
        rarities[i] = fmin(rarities[i], target->probability);
        target->hits++;
        squared_shares += pow(pilot_record(pilot, i)->weight / target->last_hits.total, 2);
    }
    target->effective_hits = squared_shares > 0 ? 1 / squared_shares : 0;
}

// Two closenesses are equal if they differ by far less than they exceed a typical sample's, since
// an operand's closeness has rounding errors.
static void note_closest(RareEventSearchTarget *target, const double *closenesses, size_t count) {
    for (size_t i = 0; i < count; i++) {
        double rounding = 1e-6 * larger(fmin(closenesses[i], 0) + target->typical_gap, 0);
        if (!target->closest_count || closenesses[i] > target->closest + rounding) {
            target->closest = closenesses[i];
            target->closest_count = 0;
        }
        target->closest_count += closenesses[i] >= target->closest - rounding;
    }
}

// Checks the last pilot run's estimate of an outcome's probability against the plain samples' near
// misses. `scratch` has room for a number for each sample.
static void check_near_misses(RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                              const double *closenesses, double *scratch) {
    if (target->near_misses.plain == 0) {
        size_t count = 0;
        for (size_t i = 0; i < pilot->count; i++)
            if (pilot_record(pilot, i)->component == COMPONENT_PLAIN && closenesses[i] < 0 &&
                isfinite(closenesses[i]))
                scratch[count++] = -closenesses[i];
        target->near_misses = near_misses_start(scratch, count);
    }
    double squares = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        const PilotSampleRecord *record = pilot_record(pilot, i);
        near_misses_add(&target->near_misses, closenesses[i], record->component == COMPONENT_PLAIN);
        squares += closenesses[i] > 0 ? record->weight * record->weight : 0;
    }
    // An outcome in a tail, as of a lognormal number near 0, may grow rarer faster than any power.
    if (target->was_pinned || target->is_scattered)
        target->lost_probability = near_misses_shortfall(&target->near_misses, target->probability,
                                                         sqrt(squares) / (double)pilot->count);
}

// How many elite samples to take for each outcome. With fewer, the level rises faster but the fit
// is noisier.
static size_t elites_wanted(const RareEventSearchTargets *targets,
                            const PilotRunSampleRecords *pilot) {
    size_t climbers = 0;
    for (int i = 0; i < targets->count; i++)
        climbers += targets->items[i].is_followed && targets->items[i].state == TARGET_CLIMBING;
    size_t enough = (size_t)4 * MIN_ELITES + ELITES_PER_DRAW * (size_t)pilot->slice.dimensions;
    return MAX(MIN(pilot->count / SAMPLES_PER_ELITE / MAX(climbers, 1), enough), MIN_ELITES);
}

// An outcome takes its elites from its own components, unless a steep side has found another way to
// the outcome. The importance weights then decide between the two ways.
static EliteSampleSourceKind eligibility_of(const RareEventSearchTargets *targets,
                                            const RareEventSearchTarget *target) {
    for (int i = targets->once_count; target->goal == GOAL_ONCE && i < targets->count; i++) {
        const RareEventSearchTarget *steep = &targets->items[i];
        if (steep->goal == GOAL_STEEP && steep->comparison == target->comparison &&
            steep->above == target->above && steep->fits)
            return FROM_ALL_BUT_TAIL;
    }
    bool has_own = target->first_component < target->end_component;
    return has_own && target->goal < GOAL_JOINT ? FROM_OWN : FROM_ALL_BUT_TAIL;
}

// Whether to stop following an outcome, because it is too unlikely to matter. A steep side, the
// gradual way or another single cause is only one way to its outcome, and no longer matters once
// that is far likelier.
static bool is_negligible(const RareEventSearchTargets *targets,
                          const RareEventSearchTarget *target, bool has_flat_output) {
    double least = has_flat_output ? NEGLIGIBLE_ALONE : NEGLIGIBLE;
    if (target->goal == GOAL_STEEP || target->goal == GOAL_GRADUAL || target_is_one_cause(target))
        least = larger(least,
                       1e-3 * target_once(targets, target->comparison, target->above)->probability);
    return larger(target->level_probability, target->probability) < least;
}

// `closenesses` is scratch space, with room for two numbers for each sample.
static void update_target(const RareEventSearchTargets *targets, RareEventSearchTarget *target,
                          const PilotRunSampleRecords *pilot, size_t wanted, double *closenesses,
                          double *rarities) {
    double *scratch = closenesses + pilot->count;
    target->source = eligibility_of(targets, target);
    for (size_t i = 0; i < pilot->count; i++)
        closenesses[i] = target_closeness(targets, target, pilot, i);
    note_hits(target, pilot, closenesses, rarities);
    note_closest(target, closenesses, pilot->count);
    if (target->goal == GOAL_ONCE && !target->is_progress)
        check_near_misses(target, pilot, closenesses, scratch);
    if (target->state == TARGET_CLIMBING)
        climb(targets, target, pilot, closenesses, wanted, scratch);
    if (target->state == TARGET_CLIMBING && !target->has_elites && target->probability > 0) {
        target->source = FROM_ALL;
        target->has_no_direction |=
            !target->fits && target->plain_misses > 0 && target->typical_gap == 0;
        climb(targets, target, pilot, closenesses, wanted, scratch);
    }
}

bool targets_update(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                    bool has_flat_output, double *rarities, Error *error) {
    AUTO_FREE double *closenesses = calloc(2 * pilot->count, sizeof *closenesses);
    if (!closenesses)
        return fail_no_memory(error);
    double *scratch = closenesses + pilot->count;
    targets->longest = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        rarities[i] = 1;
        if (pilot_record(pilot, i)->component != COMPONENT_TAIL)
            targets->longest =
                larger(targets->longest, (double)pilot_record(pilot, i)->comparisons_run);
    }
    if (!targets->count)
        targets_list(targets, pilot, has_flat_output, scratch);
    targets_add_cases(targets, pilot, scratch);
    size_t wanted = elites_wanted(targets, pilot);
    for (RareEventSearchTarget *target = targets->items; target < targets->items + targets->count;
         target++) {
        if (target->state == TARGET_COMMON)
            continue;
        update_target(targets, target, pilot, wanted, closenesses, rarities);
        targets_add_no_leap(targets, target, pilot, closenesses);
        if (target->state == TARGET_CLIMBING && is_negligible(targets, target, has_flat_output))
            target->state = TARGET_ABANDONED;
    }
    return true;
}

bool targets_add_outliers(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                          OutlierGoal goal, double *rarities, Error *error) {
    while (targets->program->has_jumps && targets->outlier_count < MAX_OUTLIER_GOALS &&
           outlier_goal_if_apart(&goal, pilot, rarities)) {
        AUTO_FREE double *closenesses = calloc(2 * pilot->count, sizeof *closenesses);
        if (!closenesses)
            return fail_no_memory(error);
        targets->outlier_count++;
        RareEventSearchTarget *target = &targets->items[targets->count++];
        *target = (RareEventSearchTarget){GOAL_OUTLIER, .outlier = goal, .state = TARGET_CLIMBING,
                                          .level_probability = 1};
        update_target(targets, target, pilot, elites_wanted(targets, pilot), closenesses, rarities);
    }
    return true;
}

bool target_can_climb(const RareEventSearchTarget *target) {
    return target->state == TARGET_CLIMBING && target->has_elites && target->stalls < MAX_STALLS;
}

bool target_is_open(const RareEventSearchTarget *target) {
    return (target->state == TARGET_CLIMBING || target->state == TARGET_REACHED) &&
           target->effective_hits < MIN_EFFECTIVE_HITS;
}

bool target_has_ceiling(const RareEventSearchTarget *target) {
    return target->closest <= 0 && target->closest_count >= SAMPLES_AT_A_CEILING;
}

bool targets_can_climb(const RareEventSearchTargets *targets) {
    for (int i = 0; i < targets->count; i++)
        if (target_can_climb(&targets->items[i]))
            return true;
    return false;
}

void target_importances(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                        const PilotRunSampleRecords *pilot, double *importances) {
    for (size_t i = 0; i < pilot->count; i++) {
        bool is_elite = may_be_elite(target, pilot, i) &&
                        target_closeness(targets, target, pilot, i) >= target->level;
        importances[i] = is_elite ? pilot_record(pilot, i)->weight : 0;
    }
}
