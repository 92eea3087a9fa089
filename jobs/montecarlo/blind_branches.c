#include "jobs/montecarlo/blind_branches.h"

#include "base/size.h"
#include "jobs/montecarlo/learn/lone_peak.h"

// A margin that passes 0 is taken to go this share of its `typical_gap` farther.
#define TYPICAL_OVERSHOOT 0.05

// From this many hits of very unequal weights, a probability is trusted to within the factor.
enum { ROUGH_ESTIMATE_HITS = 8, ROUGH_ESTIMATE_FACTOR = 100 };

enum { STRIPES_PER_STRAY = 16 }; // see constant_margin
enum { HITS_PER_OUTPUT = 4 };    // the fewest effective hits that measure an outcome for an output

// The iterations that no steering reaches are taken to add this share to an outcome's probability.
#define UNCOVERED_SHARE 0.25

uint32_t output_at_stake(const MonteCarloEstimationState *estimator, int named) {
    if (named != ANY_OUTPUT)
        return (uint32_t)named;
    uint32_t widest = 0;
    double widest_range = 0;
    for (uint32_t output = 0; output < estimator->slice.outputs; output++) {
        double range = estimator_output(estimator, output).range;
        widest = range > widest_range ? output : widest;
        widest_range = larger(widest_range, range);
    }
    return widest;
}

// Whether the samples in which two comparisons with nearly equal margins disagree are too rare for
// the run, were not found by the search, and could move an output by half of its standard error. A
// min or max changes by the distance between the margins. The size of any other comparison's jump
// is unknown, and is taken to be like that of its margins, or 1.
static bool misses_bump(const MonteCarloEstimationState *estimator,
                        const RareEventSearchTarget *target) {
    const RareEventComparison *comparison =
        &estimator->formula.program->comparisons[target->comparison];
    const SamplingRunProgress *run = estimator_best_run(estimator);
    double probability = target->window.probability;
    if (target->goal != GOAL_APART || probability * (double)run_samples(run) >= FEW_HITS ||
        (target->state == TARGET_REACHED && target->probability > probability / 2))
        return false;
    double jump = comparison->kind == COMPARISON_MIN_MAX ? target->window.width / 2
                                                         : larger(target->typical_gap, 1);
    return probability * jump * comparison->gain >
           negligible_shift(
               estimator_output(estimator, output_at_stake(estimator, comparison->output)));
}

// The most probability that an outcome is taken to have, if the search has left it open. A search
// that stalls short of an outcome that some sample has had has lost its way, and its weights bound
// nothing. They may also be far too small if it met the outcome in an unlikely way.
static double bound_on_probability(const MonteCarloEstimationState *estimator,
                                   const RareEventSearchTarget *target) {
    double bound = target->level_probability;
    if (target->state == TARGET_CLIMBING && target->hits >= ROUGH_ESTIMATE_HITS)
        bound = fmin(bound, ROUGH_ESTIMATE_FACTOR * target->probability);
    if (target->closest > 0)
        bound = target_has_stalled(target) || target_has_void_bound(target)
                    ? 1
                    : larger(bound, target->extrapolated_probability);
    return fmin(bound, unseen_probability(estimator));
}

double constant_margin(const SamplingRunProgress *run, int comparison) {
    const SampleGroupMaxima *pair = run_margins(run, comparison);
    double greatest[STRIPES], negated_least[STRIPES];
    int stripes = MIN(sort_extremes(&pair[0], greatest), sort_extremes(&pair[1], negated_least));
    int strays = stripes / STRIPES_PER_STRAY;
    return stripes && greatest[strays] == -negated_least[strays] ? greatest[strays] : NAN;
}

static bool may_move(const MonteCarloEstimationState *estimator, uint32_t output,
                     double probability) {
    return probability * estimator->search.findings[output].largest >
           negligible_shift(estimator_output(estimator, output));
}

bool may_move_an_output(const MonteCarloEstimationState *estimator, double probability) {
    for (uint32_t output = 0; output < estimator->slice.outputs; output++)
        if (may_move(estimator, output, probability))
            return true;
    return false;
}

// Whether the search left open how often a series of tests is passed to its end, and that could
// matter if an output took its most extreme value there. Steered samples may reach the end with
// weights that say nothing of its probability, so only an unsteered run's hits count.
static bool misses_end_of_series(const MonteCarloEstimationState *estimator,
                                 const RareEventSearchTarget *target) {
    if (!target->is_progress || !target_is_open(target))
        return false;
    const SamplingRunProgress *run = estimator_best_run(estimator);
    double margins[STRIPES];
    int stripes = sort_extremes(run_margins(run, target->comparison), margins);
    if (!stripes || (margins[0] > 0 && run->slice.method != METHOD_RARE))
        return false;
    // If every group of samples ends at the same step, one test stops them all, as the last row of
    // a table of cumulative chances does. That test's own margin tells whether it can be passed.
    if (margins[0] < 0 && margins[0] == margins[stripes - 1])
        return false;
    return may_move_an_output(estimator, bound_on_probability(estimator, target));
}

// Whether every output that an outcome of this probability could move has a warning of its own.
static bool is_warned_of_already(const MonteCarloEstimationState *estimator, double probability) {
    for (uint32_t output = 0; output < estimator->slice.outputs; output++)
        if (may_move(estimator, output, probability) &&
            !estimator_output(estimator, output).rests_on_few)
            return false;
    return true;
}

// Whether the rare side of a min, a max or a bend, with this probability, could move an output. It
// makes no jump, so it must lead to values far beyond those of the estimate, as a steep penalty
// does. The search has seen such values, or the formula's constants predict them.
static bool is_steep_hinge(const MonteCarloEstimationState *estimator,
                           const RareEventSearchTarget *target, double probability) {
    const RareEventComparison *comparison =
        &estimator->formula.program->comparisons[target->comparison];
    uint32_t magnified = output_at_stake(estimator, comparison->output);
    for (uint32_t output = 0; output < estimator->slice.outputs; output++) {
        double seen = target->closest > 0 ? estimator->search.findings[output].largest : 0;
        double predicted =
            output == magnified ? comparison->gain * TYPICAL_OVERSHOOT * target->typical_gap : 0;
        double stake = larger(seen, predicted);
        Estimate estimate = estimator_output(estimator, output);
        if (SHOWN_SHARE * stake > estimate.range &&
            probability * stake > negligible_shift(estimate))
            return true;
    }
    return false;
}

// Whether an outcome in a loop may lead to each output in a way of its own, and the search has
// measured too few of those ways. Some output shows the strain, and others may lack their way.
static bool is_spread_thin(const MonteCarloEstimationState *estimator,
                           const RareEventSearchTarget *target) {
    uint32_t outputs = estimator->slice.outputs;
    if (target->state != TARGET_REACHED || target->effective_hits >= HITS_PER_OUTPUT * outputs ||
        !estimator->formula.program->comparisons[target->comparison].repeats)
        return false;
    for (uint32_t output = 0; output < outputs; output++)
        if (estimator_output(estimator, output).rests_on_few)
            return true;
    return false;
}

// Whether the search gave up on a comparison's outcome, or on one cause of it, that could
// matter. An outcome that steered samples met with wild weights may show in the outputs' own
// warnings instead.
static bool misses_cause(const MonteCarloEstimationState *estimator,
                         const RareEventSearchTarget *target) {
    if (!(target_is_open(target) || is_spread_thin(estimator, target)) || !target->has_elites ||
        target_has_ceiling(target))
        return false;
    RareEventComparisonKind kind = estimator->formula.program->comparisons[target->comparison].kind;
    // A search that stalls less than half way has lost its way too.
    bool is_lost = target->stalls && target->level < -target->typical_gap / 2;
    double probability =
        is_lost ? unseen_probability(estimator) : bound_on_probability(estimator, target);
    if (target_is_one_cause(target) || (target->goal == GOAL_ONCE && is_relation(kind)))
        return target->state == TARGET_REACHED ? !is_warned_of_already(estimator, probability)
                                               : may_move_an_output(estimator, probability);
    return target->goal == GOAL_ONCE && !may_jump(kind) &&
           is_steep_hinge(estimator, target, probability);
}

static bool has_common_condition_in_a_loop(const RareEventSearchTargets *targets) {
    for (int i = 0; i < targets->once_count / 2; i++) {
        const RareEventComparison *comparison = &targets->program->comparisons[i];
        if (comparison->repeats && may_jump(comparison->kind) && goes_both_ways(targets, i))
            return true;
    }
    return false;
}

// Whether many choices decide a comparison's margin, or one of its sides, and yet that never
// varied, as the greatest of forty dice does not. Nothing then tells how often they bring about its
// outcome. So it is with a margin that never varied beside a loop's common conditions.
static bool is_stuck(const MonteCarloEstimationState *estimator,
                     const RareEventSearchTarget *target) {
    const FormulaProgram *program = estimator->formula.program;
    if (target->goal != GOAL_ONCE || target->state == TARGET_COMMON || !target->plain_misses ||
        !is_relation(program->comparisons[target->comparison].kind))
        return false;
    bool is_flat = target->closest <= 0 &&
                   !isnan(constant_margin(estimator_best_run(estimator), target->comparison));
    // A hit that led to no further fit tells nothing either.
    bool is_stray = target->closest > 0 && target->fits <= 1 && target_is_open(target);
    bool has_choices = program->choice_count >= MANY_CHOICES;
    bool has_many_ways = has_choices || has_common_condition_in_a_loop(&estimator->search.targets);
    bool lacks_a_lead =
        (has_many_ways && (is_flat || is_stray)) || (has_choices && target->has_constant_side);
    return lacks_a_lead && may_move_an_output(estimator, unseen_probability(estimator));
}

// Whether an outcome seems to recur in iterations of a loop that no steering reaches, and that too
// few plain samples measure.
static bool misses_late_iterations(const MonteCarloEstimationState *estimator,
                                   const RareEventSearchTarget *target) {
    const SamplingRunProgress *run = estimator_best_run(estimator);
    if (!recurs_beyond_coverage(&estimator->search, target) || run->slice.method != METHOD_RARE)
        return false;
    double lost = UNCOVERED_SHARE * target->probability;
    double plain_samples =
        (double)run_samples(run) * search_mixture(&estimator->search)->plain_share;
    return lost * plain_samples < FEW_HITS && may_move_an_output(estimator, lost);
}

// Whether some sample had a rare count, or passed the hardest of a comparison's limits, and showed
// a large value, but no fit could follow it there. So it is with a draw that comes too late, or at
// no fixed position.
static bool misses_late_item(const MonteCarloEstimationState *estimator,
                             const RareEventSearchTarget *target) {
    double probability = unseen_probability(estimator);
    return target_is_an_item(&estimator->search.targets, target) && target->plain_rate == 0 &&
           target->closest > 0 && target_is_open(target) &&
           !is_warned_of_already(estimator, probability);
}

// Whether an outcome that is too rare for plain samples has combinations of causes, of which the
// search may have kept only the likeliest.
static bool misses_combinations(const MonteCarloEstimationState *estimator,
                                const RareEventSearchTarget *target) {
    return target->goal == GOAL_ONCE && target->state != TARGET_COMMON && target->probability > 0 &&
           target->probability < FEW_HITS * unseen_probability(estimator) &&
           has_combinations_of_operands(estimator->formula.program, target->comparison,
                                        target->above) &&
           may_move_an_output(estimator, target->probability);
}

// The ways in which the estimate may lack one of the search's outcomes.
static const struct {
    bool (*applies)(const MonteCarloEstimationState *estimator,
                    const RareEventSearchTarget *target);
    const char *reason;
} doubts[] = {
    {misses_bump, "a comparison is made twice with nearly the same numbers, as in a bumped "
                  "difference. The two disagree too seldom to be measured, so the mean may lack a "
                  "jump or a kink there. Take a larger bump."},
    {misses_end_of_series, "too few samples got through every step of a loop, `all`, `any`, `and` "
                           "or `or` to tell how often that happens, and it may move the answer. "
                           "Take more samples, or estimate that case alone."},
    {misses_late_iterations,
     "a rare outcome that takes several draws recurs in more iterations of a loop than the search "
     "can cover, so the mean may lack the later ones. Estimate one iteration, or a shorter loop, "
     "and scale the answer."},
    {misses_late_item,
     "a rare count, or one item or class that seldom passes its limit, could not be steered, and "
     "may move the answer. Make its draws first, or estimate it alone."},
    {is_stuck, "a number that is compared was the same in every sample, so nothing shows how often "
               "it differs. If that takes many choices or conditions to go one way, write it with "
               "`all` and a comparison for each."},
    {misses_combinations, "a rare outcome takes one operand from each of several `min` or `max`, "
                          "and the search may have lost the less likely combinations. Compare each "
                          "operand, and join them with `or` and `and`."},
    {misses_cause, "the search could not tell how often a comparison has its rare outcome, or one "
                   "of the ways to it, and that may move the answer. If it has many causes, as the "
                   "greatest of several sums has, estimate each of them alone."},
};

BlindBranch find_blind_branch(const MonteCarloEstimationState *estimator, LineTest *is_named,
                              const void *context) {
    const FormulaProgram *program = estimator->formula.program;
    const RareEventSearchTargets *targets = &estimator->search.targets;
    for (const RareEventSearchTarget *target = targets->items;
         target < targets->items + targets->count; target++)
        for (size_t i = 0; i < LENGTH(doubts); i++)
            if (doubts[i].applies(estimator, target) &&
                !is_named(context, program->comparisons[target->comparison].line))
                return (BlindBranch){program->comparisons[target->comparison].line,
                                     doubts[i].reason};
    const char *reason = doubt_of_largest_jump(estimator);
    if (reason && !is_named(context, program->largest_jump.line))
        return (BlindBranch){program->largest_jump.line, reason};
    int comparison = comparison_with_lone_peak(&estimator->search);
    if (comparison >= 0 && !is_named(context, program->comparisons[comparison].line))
        return (BlindBranch){
            program->comparisons[comparison].line,
            "a condition or a choice has several common cases, and the search found a narrow peak "
            "in only some. The others may hide a peak too, as a second model's "
            "likelihood does. Estimate each case alone."};
    return (BlindBranch){0};
}
