#include "jobs/montecarlo/learn/targets.h"

#include <float.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum { SAMPLES_PER_ELITE = 24, ELITES_PER_DRAW = 12, MIN_ELITES = 32, MAX_STALLS = 3 };
enum {
    SEVERAL_HITS = 4,
    MIN_EFFECTIVE_HITS = 8,
    WELL_MEASURED_HITS = 64,
    SAMPLES_AT_A_CEILING = 256
};

#define LOST_FACTOR 30   // see has_lost_a_cause
#define SLIGHT_RISE 1.5  // likewise
#define VOID_FACTOR 1000 // see target_has_void_bound
#define STRAY_FACTOR 4   // a hit is a stray if it multiplies a well measured probability by this
#define HUGE_JUMP 1e9    // a larger jump may matter even at a NEGLIGIBLE probability

// Limits on draw_counts_distance.
#define LIKE_LENGTHS 0.25
#define UNLIKE_LENGTHS 0.6

// The working memory for updating targets from one pilot run.
typedef struct {
    PilotSampleList plain, picked; // the plain samples, and a target's hits or elites
    // For each sample: its closeness to the target at hand; the same, but minus infinity if the
    // sample may not be an elite; and a spare number.
    double closenesses[MAX_PILOT], eligible[MAX_PILOT], scratch[MAX_PILOT];
} TargetWorkspace;

static TargetWorkspace *workspace_create(const PilotRunSampleRecords *pilot) {
    TargetWorkspace *work = malloc(sizeof *work);
    if (work)
        list_plain_samples(pilot, &work->plain);
    return work;
}

// Copies the closenesses, with minus infinity for the samples that may not be elites.
static void mask_ineligible(const RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                            const double *closenesses, double *eligible) {
    for (size_t i = 0; i < pilot->count; i++) {
        int component = pilot_record(pilot, i)->component;
        bool may_be_elite = target->source == FROM_OWN
                                ? target_owns(target, component)
                                : target->source == FROM_ALL || component != COMPONENT_TAIL;
        // A branch here would be mispredicted.
        eligible[i] = (double[]){-INFINITY, closenesses[i]}[may_be_elite];
    }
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
    return target_is_an_outcome(target) && !target->above && level < 0 && level != floor(level) &&
           targets->program->comparisons[target->comparison].kind == COMPARISON_EQUALITY;
}

// Estimates the probability that a sample is as close to the rare outcome as the elites (the
// closest samples), from their importance weights. Returns 1 if the elites are too few to trust,
// since all of them may happen to have tiny weights.
static double weigh_elites(RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                           TargetWorkspace *work) {
    pilot_list_at_least(pilot, work->eligible, target->level, &work->picked);
    DrawsPerSampleHistogram histogram = draw_counts_of(pilot, &work->picked);
    if (target->first_elites.total == 0)
        target->first_elites = histogram;
    return work->picked.count < MIN_ELITES / 4 ? 1 : histogram.total / (double)pilot->count;
}

// Returns the estimate of weigh_elites, unless the level was reached before. A lower probability
// would then show only that the weights have collapsed.
static double weigh_new_level(RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                              TargetWorkspace *work) {
    double probability = weigh_elites(target, pilot, work);
    // A compound target's levels cannot be compared.
    if (target_is_compound(target) || probability == 1)
        return probability;
    if (target->level_probability < 1 && target->level <= target->highest_level)
        return target->level_probability;
    target->highest_level = target->level;
    return probability;
}

static void climb(const RareEventSearchTargets *targets, RareEventSearchTarget *target,
                  const PilotRunSampleRecords *pilot, size_t wanted, TargetWorkspace *work) {
    mask_ineligible(target, pilot, work->closenesses, work->eligible);
    size_t count = 0, hits = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        work->scratch[count] = work->eligible[i];
        count += work->eligible[i] > -INFINITY;
        hits += work->eligible[i] > 0;
    }
    bool is_reached = hits >= wanted / 2;
    // A fit lets some samples fail at every step of a series, so the level stops rising unless ever
    // fewer samples set it.
    if (target->is_progress)
        wanted = MAX(wanted >> (target->fits / 2), MIN_ELITES);
    double level = is_reached ? DBL_MIN : find_level(work->scratch, count, wanted);
    if (!(target->has_elites = !isnan(level)))
        return;
    target->level = fmin(level, DBL_MIN);
    double probability =
        is_hopeless(targets, target, level) ? 0 : weigh_new_level(target, pilot, work);
    bool has_risen = probability < target->level_probability / 2;
    target->stalls = has_risen ? 0 : target->stalls + target->is_followed;
    target->level_probability = fmin(target->level_probability, probability);
    target->state = is_reached ? TARGET_REACHED : TARGET_CLIMBING;
}

static void note_hits(RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                      TargetWorkspace *work, double *rarities) {
    const PilotSampleList *hits = &work->picked;
    pilot_list_at_least(pilot, work->closenesses, DBL_TRUE_MIN, &work->picked);
    target->last_hits = draw_counts_of(pilot, hits);
    double total = target->last_hits.total, probability = total / (double)pilot->count;
    double squared_shares = 0;
    for (const uint32_t *hit = hits->items; hit < hits->items + hits->count; hit++) {
        rarities[*hit] = probability < rarities[*hit] ? probability : rarities[*hit];
        squared_shares += pow(pilot_record(pilot, *hit)->weight / total, 2);
    }
    if (target->effective_hits >= WELL_MEASURED_HITS &&
        probability > STRAY_FACTOR * target->probability)
        target->probability_before_stray = target->probability;
    target->probability = probability;
    target->greatest_estimate = larger(target->greatest_estimate, probability);
    target->hits = (double)hits->count;
    target->effective_hits = squared_shares > 0 ? 1 / squared_shares : 0;
    if (target->effective_hits >= SEVERAL_HITS)
        target->greatest_probability = larger(target->greatest_probability, probability);
}

// Two closenesses are equal if they differ by far less than they exceed a typical sample's, since
// an operand's closeness has rounding errors. Once a sample has had the outcome, no ceiling is left
// to look for.
static void note_closest(RareEventSearchTarget *target, const double *closenesses, size_t count) {
    for (size_t i = 0; i < count && !(target->closest > 0); i++) {
        double rounding = 1e-6 * larger(target->typical_gap - larger(-closenesses[i], 0), 0);
        if (!target->closest_count || closenesses[i] > fmin(target->closest + rounding, 0)) {
            target->closest = closenesses[i];
            target->closest_count = 0;
        }
        target->closest_count += closenesses[i] >= target->closest - rounding;
    }
}

// Checks the last pilot run's estimate of an outcome's probability against the plain samples' near
// misses.
static void check_near_misses(RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                              TargetWorkspace *work) {
    if (target->near_misses.plain == 0) {
        size_t count = 0;
        for (size_t i = 0; i < work->plain.count; i++) {
            double gap = -work->closenesses[work->plain.items[i]];
            if (gap > 0 && isfinite(gap))
                work->scratch[count++] = gap;
        }
        target->near_misses = near_misses_start(work->scratch, count);
    }
    near_misses_add(&target->near_misses, pilot, &work->plain, work->closenesses);
    double error = target->probability / sqrt(larger(target->effective_hits, 1));
    // An outcome in a tail, as of a lognormal number near 0, may grow rarer faster than any power.
    if (target->was_pinned || target->is_scattered)
        target->lost_probability =
            near_misses_shortfall(&target->near_misses, target->probability, error);
}

// Draws are steered by their position. So to reach a cause that follows a loop of random length,
// the search may fix that length, and lose every other. The outcome itself may change a sample's
// length too, as the first operand of `or` does, but not that of the steered samples that miss it.
static bool is_tied_to_a_length(const RareEventSearchTarget *target,
                                const PilotRunSampleRecords *pilot, TargetWorkspace *work) {
    const DrawsPerSampleHistogram *first = &target->first_elites;
    if (!(draw_counts_distance(first, &target->last_hits) > UNLIKE_LENGTHS))
        return false;
    PilotSampleList *misses = &work->picked;
    misses->count = 0;
    for (uint32_t i = 0; i < pilot->count; i++)
        if (target_owns(target, pilot_record(pilot, i)->component) && work->closenesses[i] <= 0)
            misses->items[misses->count++] = i;
    DrawsPerSampleHistogram of_misses = draw_counts_of(pilot, misses),
                            of_plain = draw_counts_of(pilot, &work->plain);
    return draw_counts_distance(first, &of_misses) > UNLIKE_LENGTHS &&
           draw_counts_distance(first, &of_plain) < LIKE_LENGTHS;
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
    return has_own && !target_is_compound(target) ? FROM_OWN : FROM_ALL_BUT_TAIL;
}

// Whether to stop following an outcome, because it is too unlikely to matter. A steep side, the
// gradual way or another single cause is only one way to its outcome, and no longer matters once
// that is far likelier.
static bool is_negligible(const RareEventSearchTargets *targets,
                          const RareEventSearchTarget *target, bool has_flat_output) {
    if (target->goal == GOAL_OUTLIER && target->stalls) // its weights may have collapsed
        return false;
    double stake = larger(targets->program->largest_jump.size / HUGE_JUMP, 1);
    bool may_be_alone = has_flat_output || (target->is_bend && targets->has_tiny_output);
    double least = larger(may_be_alone ? 0 : NEGLIGIBLE / stake, NEGLIGIBLE_ALONE);
    if (target_is_one_way(target))
        least = larger(least,
                       1e-3 * target_once(targets, target->comparison, target->above)->probability);
    return larger(target->level_probability, target->probability) < least;
}

static void update_target(const RareEventSearchTargets *targets, RareEventSearchTarget *target,
                          const PilotRunSampleRecords *pilot, size_t wanted, TargetWorkspace *work,
                          double *rarities) {
    target->source = eligibility_of(targets, target);
    target_closenesses(targets, target, pilot, work->closenesses);
    note_hits(target, pilot, work, rarities);
    note_closest(target, work->closenesses, pilot->count);
    if (target->goal == GOAL_ONCE && !target->is_progress) {
        if (!target->is_bend) // a peak's flank has no sharp edge for the check to go by
            check_near_misses(target, pilot, work);
        target->is_tied_to_a_length = is_tied_to_a_length(target, pilot, work);
    }
    if (target->state == TARGET_CLIMBING)
        climb(targets, target, pilot, wanted, work);
    if (target->state == TARGET_CLIMBING && !target->has_elites && target->probability > 0) {
        target->source = FROM_ALL;
        climb(targets, target, pilot, wanted, work);
    }
}

bool targets_update(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                    bool has_flat_output, double *rarities, Error *error) {
    AUTO_FREE TargetWorkspace *work = workspace_create(pilot);
    if (!work)
        return fail_no_memory(error);
    targets->longest = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        rarities[i] = 1;
        if (pilot_record(pilot, i)->component != COMPONENT_TAIL)
            targets->longest =
                larger(targets->longest, (double)pilot_record(pilot, i)->comparisons_run);
    }
    bool is_first_pilot = !targets->count;
    if (is_first_pilot)
        targets_list(targets, pilot, has_flat_output, work->scratch);
    if (!targets_add_cases(targets, pilot, is_first_pilot, error))
        return false;
    size_t wanted = elites_wanted(targets, pilot);
    for (RareEventSearchTarget *target = targets->items; target < targets->items + targets->count;
         target++) {
        if (target->state == TARGET_COMMON)
            continue;
        update_target(targets, target, pilot, wanted, work, rarities);
        targets_add_no_leap(targets, target, pilot, work->closenesses, work->scratch);
        if (target->state == TARGET_CLIMBING && is_negligible(targets, target, has_flat_output))
            target->state = TARGET_ABANDONED;
    }
    return true;
}

bool targets_add_outlier(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                         OutlierGoal goal, double *rarities, Error *error) {
    AUTO_FREE TargetWorkspace *work = workspace_create(pilot);
    if (!work)
        return fail_no_memory(error);
    targets->outlier_count++;
    RareEventSearchTarget *target =
        targets_append(targets, (RareEventSearchTarget){GOAL_OUTLIER, .outlier = goal});
    update_target(targets, target, pilot, elites_wanted(targets, pilot), work, rarities);
    return true;
}

bool target_can_climb(const RareEventSearchTarget *target) {
    return target->state == TARGET_CLIMBING && target->has_elites && target->stalls < MAX_STALLS;
}

// Whether the last pilot run found far less than an earlier one, or little more than was known
// before a stray hit. Importance weights seldom overestimate, so the larger figure is the one to
// believe.
static bool has_lost_a_cause(const RareEventSearchTarget *target) {
    return LOST_FACTOR * target->probability < target->greatest_probability ||
           target->probability < SLIGHT_RISE * target->probability_before_stray;
}

// Hits of like weights may still be a fluke of a failed fit. So more are needed after a stall, or
// if they differ in length from the first elites; and after a stall, they must not be negligible.
bool target_is_open(const RareEventSearchTarget *target) {
    if (target->state != TARGET_CLIMBING && target->state != TARGET_REACHED)
        return false;
    bool is_suspect =
        target_has_stalled(target) ||
        draw_counts_distance(&target->first_elites, &target->last_hits) > LIKE_LENGTHS;
    return target->effective_hits < (is_suspect ? 4 * MIN_EFFECTIVE_HITS : MIN_EFFECTIVE_HITS) ||
           target->is_tied_to_a_length || has_lost_a_cause(target) ||
           (target_has_stalled(target) && target->probability < NEGLIGIBLE);
}

double mass_of_open_outliers(const RareEventSearchTargets *targets, uint32_t output,
                             double probability) {
    double mass = 0;
    for (int i = targets->once_count; targets->outlier_count && i < targets->count; i++) {
        const OutlierGoal *goal = &targets->items[i].outlier;
        if (goal->output == output && target_is_open(&targets->items[i]))
            mass = larger(mass, larger(goal->mass, goal->jump * probability));
    }
    return mass;
}

bool target_has_void_bound(const RareEventSearchTarget *target) {
    return target->greatest_estimate > VOID_FACTOR * target->level_probability;
}

bool target_has_stalled(const RareEventSearchTarget *target) {
    return target->state == TARGET_CLIMBING && target->stalls >= MAX_STALLS;
}

bool target_has_ceiling(const RareEventSearchTarget *target) {
    return target->closest <= 0 && target->closest_count >= SAMPLES_AT_A_CEILING;
}

bool targets_met_rare_outcome(const RareEventSearchTargets *targets) {
    for (int i = 0; i < targets->once_count; i++)
        if (targets->items[i].state != TARGET_COMMON && !targets->items[i].is_bend &&
            targets->items[i].probability > 0)
            return true;
    return false;
}

bool targets_can_climb(const RareEventSearchTargets *targets) {
    for (int i = 0; i < targets->count; i++)
        if (target_can_climb(&targets->items[i]))
            return true;
    return false;
}

void target_importances(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                        const PilotRunSampleRecords *pilot, double *importances) {
    target_closenesses(targets, target, pilot, importances);
    mask_ineligible(target, pilot, importances, importances);
    for (size_t i = 0; i < pilot->count; i++)
        importances[i] = (importances[i] >= target->level) * pilot_record(pilot, i)->weight;
}
