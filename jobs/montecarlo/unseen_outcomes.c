#include "jobs/montecarlo/unseen_outcomes.h"

#include "base/size.h"
#include "jobs/montecarlo/blind_branches.h"

// Whether no sample had this outcome of a comparison, though more samples well might. A margin is
// the difference between the comparison's sides. The samples fall into STRIPES groups, and the
// standard deviation of the groups' closest margins is about how much closer the closest of all
// would come with four times the samples.
static bool is_within_reach(const SampleGroupMaxima *margins, const SampleGroupMaxima *negated,
                            RareEventComparisonKind kind, bool above) {
    double nearest[STRIPES], farthest[STRIPES];
    int stripes = sort_extremes(margins, nearest);
    if (!stripes || !sort_extremes(negated, farthest) || nearest[0] > 0 ||
        (!above && nearest[0] == 0))
        return false;
    if (kind == COMPARISON_COUNT)
        return above;
    Moments scatter = {0};
    for (int i = 0; i < stripes; i++)
        scatter = merge_moments(scatter, (Moments){.count = 1, .mean = nearest[i]});
    double gap = -nearest[0], range = nearest[0] + farthest[0];
    double step = stripes < 8 ? range / 16 : scatter.spread / sqrt(stripes);
    if (kind == COMPARISON_EQUALITY && gap != floor(gap))
        // An equality is out of reach if its sides vary smoothly, as they are never equal.
        return false;
    if (!may_jump(kind) && step < range / 100)
        // The comparison's margins end near their observed extreme, and a min or max changes little
        // just past that point.
        return false;
    return gap < 8 * step;
}

// Whether a comparison's margin was the same in every sample, in a formula that makes Poisson or
// binomial draws in a loop. A population that has died out by the last generation in every sample
// shows no near miss at all.
static bool has_died_out(const FormulaProgram *program, const SamplingRunProgress *run,
                         int comparison, bool above) {
    double margin = has_count_in_a_loop(program) ? constant_margin(run, comparison) : NAN;
    return above ? margin <= 0 : margin > 0;
}

// Whether constants magnify a bend so much that a single sample past it would stand out.
static bool has_large_gain(const MonteCarloEstimationState *estimator,
                           const RareEventComparison *bend) {
    return SHOWN_SHARE * bend->gain >
           estimator_output(estimator, output_at_stake(estimator, bend->output)).range;
}

// Whether to warn that no sample had this outcome of a comparison. There is no need if the search
// met the outcome, since the standard error then allows for it, or showed it to be far too
// unlikely.
static bool is_unseen(const MonteCarloEstimationState *estimator, int comparison, bool above) {
    const SamplingRunProgress *run = estimator_best_run(estimator);
    const SampleGroupMaxima *pair = run_margins(run, comparison);
    const RareEventSearchTarget *target =
        target_once(&estimator->search.targets, comparison, above);
    if (target &&
        (target->probability > 0 || target->level_probability * (double)run_samples(run) < 1e-5))
        return false;
    const FormulaProgram *program = estimator->formula.program;
    RareEventComparisonKind kind = program->comparisons[comparison].kind;
    if (kind == COMPARISON_PROGRESS) // see blind_branches.h
        return false;
    const RareEventComparison *bend = &program->comparisons[comparison];
    if (kind == COMPARISON_BEND && (bend->has_steps || !has_large_gain(estimator, bend)))
        return false;
    return is_within_reach(&pair[!above], &pair[above], kind, above) ||
           (is_relation(kind) && has_died_out(program, run, comparison, above));
}

int next_unseen_line(const MonteCarloEstimationState *estimator, int after) {
    const FormulaProgram *program = estimator->formula.program;
    int first = INT_MAX;
    for (int i = 0; i < program->comparison_count; i++) {
        int line = program->comparisons[i].line;
        if (line > after && line < first &&
            (is_unseen(estimator, i, true) || is_unseen(estimator, i, false)))
            first = line;
    }
    return first;
}
