#include "jobs/montecarlo/learn/targets.h"

#include <float.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum { SAMPLES_PER_ELITE = 24, ELITES_PER_DRAW = 12, MIN_ELITES = 32, MAX_STALLS = 3 };
// A comparison's outcome with ENOUGH_HITS hits is common, and ENOUGH_PLAIN plain samples are enough
// to measure its rate.
enum { ENOUGH_HITS = 50, ENOUGH_PLAIN = 512 };
enum { TWIN_SAMPLES = 256, MIN_EFFECTIVE_HITS = 8 };

// When several comparisons must have their outcomes together (GOAL_JOINT), one that did not run
// counts as falling short by this many times its `typical_gap`.
#define GAPS_IF_NOT_RUN 3.0

// How close a sample came to one comparison's outcome: positive if it had the outcome, and minus
// infinity if the comparison did not run.
static double comparison_closeness(const RareEventSearchTarget *target,
                                   const PilotRunSampleRecords *pilot,
                                   const PilotSampleRecord *record) {
    const double *margins =
        record_numbers(record) + pilot->slice.outputs + 2 * (size_t)target->comparison;
    if (margins[0] > margins[1])
        return -INFINITY;
    double margin = margins[target->above == (target->goal != GOAL_ALWAYS)];
    return target->above ? margin : margin == 0 ? DBL_MIN : -margin;
}

bool is_joined(const RareEventSearchTarget *target) {
    return target->goal == GOAL_ONCE && !target->is_progress && target->plain_rate < UNLIKELY &&
           target->state != TARGET_ABANDONED && target->typical_gap > 0;
}

static double joint_closeness(const RareEventSearchTargets *targets,
                              const PilotRunSampleRecords *pilot, const PilotSampleRecord *record) {
    double lack = 0;
    for (const RareEventSearchTarget *part = targets->items;
         part < targets->items + targets->once_count; part++) {
        double closeness = is_joined(part) ? comparison_closeness(part, pilot, record) : 1;
        if (closeness <= 0)
            lack += isinf(closeness) ? GAPS_IF_NOT_RUN
                                     : larger(-closeness / part->typical_gap, DBL_MIN);
    }
    return lack > 0 ? -lack : 1;
}

// A comparison's greatest margin in one sample, or minus infinity if the comparison did not run.
static double margin_of(const PilotRunSampleRecords *pilot, const PilotSampleRecord *record,
                        int comparison) {
    return record_numbers(record)[pilot->slice.outputs + 2 * (size_t)comparison + 1];
}

static double apart_closeness(const RareEventSearchTarget *target,
                              const PilotRunSampleRecords *pilot, const PilotSampleRecord *record) {
    double own = margin_of(pilot, record, target->comparison);
    double twins = margin_of(pilot, record, target->twin);
    if (isinf(own) || isinf(twins))
        return -INFINITY;
    return ((own > 0) == (twins > 0)) == target->above ? -fabs(own) : 1;
}

static double closeness_of(const RareEventSearchTargets *targets,
                           const RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                           size_t sample) {
    const PilotSampleRecord *record = pilot_record(pilot, sample);
    switch (target->goal) {
    case GOAL_APART: return apart_closeness(target, pilot, record);
    case GOAL_STEEP:
    case GOAL_HARDEST: return side_goal_closeness(&target->side, pilot, record);
    case GOAL_OUTLIER:
        return outlier_offset(&target->outlier, pilot, sample) > target->outlier.bar ? 1 : -1;
    case GOAL_JOINT: return joint_closeness(targets, pilot, record);
    case GOAL_LONGER: return (double)record->comparisons_run - targets->longest + 0.5;
    default: return comparison_closeness(target, pilot, record);
    }
}

bool target_is_hit(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                   const PilotRunSampleRecords *pilot, size_t sample) {
    return closeness_of(targets, target, pilot, sample) > 0;
}

static bool may_be_elite(const RareEventSearchTarget *target, const PilotRunSampleRecords *pilot,
                         size_t sample) {
    int component = pilot_record(pilot, sample)->component;
    if (target->source == FROM_OWN)
        return component >= target->first_component && component < target->end_component;
    return target->source == FROM_ALL || component != COMPONENT_TAIL;
}

// Whether an outcome is that a Poisson or binomial count is 0, and is not worth following. A count
// that is usually 1 stands for a part that works, so its 0 is a fault like any other. The 0 of a
// larger count is followed if it is rare, but not so rare that the tail component never met it.
static bool is_idle_zero_count(const RareEventSearchTargets *targets,
                               const RareEventSearchTarget *target,
                               const PilotRunSampleRecords *pilot) {
    if (target->goal > GOAL_ALWAYS || target->above ||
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
        double closeness = closeness_of(targets, target, pilot, i);
        plain++;
        hits += closeness > 0;
        if (closeness <= 0 && isfinite(closeness))
            scratch[misses++] = -closeness;
    }
    target->plain_rate = (double)hits / (double)MAX(plain, 1);
    target->typical_gap = misses ? select_largest(scratch, misses, misses / 2) : 0;
    target->level_probability = 1;
    target->state = hits >= MIN(ENOUGH_HITS, plain / 20) ? TARGET_COMMON : TARGET_CLIMBING;
    bool is_early_exit = target->is_progress && !target->above;
    if (is_early_exit || is_idle_zero_count(targets, target, pilot)) {
        target->state = TARGET_COMMON;
        target->plain_rate = 1;
    }
}

static void add_target(RareEventSearchTargets *targets, RareEventSearchTarget target,
                       const PilotRunSampleRecords *pilot, double *scratch) {
    targets->items[targets->count] = target;
    judge_by_plain_samples(targets, &targets->items[targets->count++], pilot, scratch);
}

// Whether two comparisons are twins: their margins are nearly equal (or nearly opposite) in the
// first plain samples, but differ by more than rounding.
static bool are_twins(const RareEventSearchTargets *targets, const RareEventSearchTarget *target,
                      const PilotRunSampleRecords *pilot) {
    double sizes = 0, differences = 0, sign = target->above ? 1 : -1;
    for (size_t i = 0; i < TWIN_SAMPLES; i++) {
        const PilotSampleRecord *record = pilot_record(pilot, i);
        double own = margin_of(pilot, record, target->comparison);
        double twins = margin_of(pilot, record, target->twin);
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
        double own = margin_of(pilot, record, target->comparison);
        double twins = margin_of(pilot, record, target->twin);
        plain++;
        if (fabs(own) < band && isfinite(twins)) {
            distances += fabs(target->above ? own - twins : own + twins);
            near++;
        }
    }
    if (near > 0)
        target->window = (TwinDisagreementWindow){distances / near, distances / (2 * band * plain)};
}

static bool goes_both_ways(const RareEventSearchTargets *targets, int comparison) {
    return target_once(targets, comparison, true)->state == TARGET_COMMON &&
           target_once(targets, comparison, false)->state == TARGET_COMMON;
}

static void add_twins(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                      double *scratch) {
    int count = targets->program->comparison_count, end = targets->count + MAX_TWINS;
    for (int i = 0; i < 2 * count; i++) {
        for (int twin = 0; twin < i / 2 && targets->count < end; twin++) {
            RareEventSearchTarget target = {GOAL_APART, i / 2, i % 2 == 0, twin};
            if (!goes_both_ways(targets, twin) || !are_twins(targets, &target, pilot))
                continue;
            add_target(targets, target, pilot, scratch);
            measure_twins(&targets->items[targets->count - 1], pilot);
        }
    }
}

// Whether some target has this goal for the same outcome of the same comparison as `like`.
static bool has_goal(const RareEventSearchTargets *targets, RareEventGoalKind goal,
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
        if (target.goal == GOAL_STEEP && !has_goal(targets, GOAL_GRADUAL, &target))
            add_target(targets,
                       (RareEventSearchTarget){GOAL_GRADUAL, target.comparison, target.above},
                       pilot, scratch);
    }
}

// Lists the outcomes that the rare-event search considers, from the first pilot run. A min or max
// is continuous, so its always going one way changes little, and its other outcome is sought only
// if some output is flat (the same in all plain samples).
static void list_targets(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                         bool has_flat_output, double *scratch) {
    const FormulaProgram *program = targets->program;
    int joined = 0;
    targets->once_count = 2 * program->comparison_count;
    for (int i = 0; i < targets->once_count; i++) {
        RareEventSearchTarget target = {GOAL_ONCE, i / 2, i % 2 == 0};
        target.is_progress = program->comparisons[i / 2].kind == COMPARISON_PROGRESS;
        add_target(targets, target, pilot, scratch);
        joined += is_joined(&targets->items[i]);
    }
    for (int i = 0; i < 2 * program->comparison_count; i++) {
        const RareEventComparison *comparison = &program->comparisons[i / 2];
        if (comparison->repeats && comparison->kind != COMPARISON_PROGRESS &&
            (comparison->kind < COMPARISON_MIN_MAX || has_flat_output))
            add_target(targets, (RareEventSearchTarget){GOAL_ALWAYS, i / 2, i % 2 == 0}, pilot,
                       scratch);
    }
    add_side_goals(targets, pilot, scratch);
    add_twins(targets, pilot, scratch);
    if (joined > 1)
        add_target(targets, (RareEventSearchTarget){GOAL_JOINT}, pilot, scratch);
    add_target(targets, (RareEventSearchTarget){GOAL_LONGER}, pilot, scratch);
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

// Whether to stop following an outcome, because it is too unlikely to matter. A steep side or the
// gradual way is only one way to its outcome, and no longer matters once that is far likelier.
static bool is_negligible(const RareEventSearchTargets *targets,
                          const RareEventSearchTarget *target, bool has_flat_output) {
    double least = has_flat_output ? NEGLIGIBLE_ALONE : NEGLIGIBLE;
    if (target->goal == GOAL_STEEP || target->goal == GOAL_GRADUAL)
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
        closenesses[i] = closeness_of(targets, target, pilot, i);
    note_hits(target, pilot, closenesses, rarities);
    if (target->goal == GOAL_ONCE && !target->is_progress)
        check_near_misses(target, pilot, closenesses, scratch);
    if (target->state == TARGET_CLIMBING)
        climb(targets, target, pilot, closenesses, wanted, scratch);
    if (target->state == TARGET_CLIMBING && !target->has_elites && target->probability > 0) {
        target->source = FROM_ALL;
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
        list_targets(targets, pilot, has_flat_output, scratch);
    size_t wanted = elites_wanted(targets, pilot);
    for (RareEventSearchTarget *target = targets->items; target < targets->items + targets->count;
         target++) {
        if (target->state == TARGET_COMMON)
            continue;
        update_target(targets, target, pilot, wanted, closenesses, rarities);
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
                        closeness_of(targets, target, pilot, i) >= target->level;
        importances[i] = is_elite ? pilot_record(pilot, i)->weight : 0;
    }
}
