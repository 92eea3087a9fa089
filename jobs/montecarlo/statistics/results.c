#include "jobs/montecarlo/statistics/results.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "jobs/montecarlo/statistics/quantile_error.h"

// The number of shifts that are tried for a run that has no replicas.
enum { SHIFTS_WITHOUT_REPLICAS = 32 };

#define ROUNDING 1e-15 // a relative change that rounding alone may make

// The outputs' means, or the quantiles, moved by about one standard error. `seed` picks the signs
// of the errors that the replicas do not show, and is 0 if nothing is moved.
typedef struct {
    double *means;
    uint64_t seed;
} StatisticShift;

// A sign that looks random, by the finalizer of SplitMix64.
static double sign_of(StatisticShift shift, uint64_t index) {
    uint64_t bits = (shift.seed << 32 | index) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return !shift.seed ? 0 : bits >> 63 ? 1 : -1;
}

// A pilot run has no replicas to show how its outputs' errors go together. They are then taken to
// be independent, and twice as large.
static void shift_means(const StatisticEvidence *evidence, uint32_t replica, StatisticShift shift) {
    const MonteCarloSlice *slice = &evidence->run->slice;
    double scale = 1 / sqrt(slice->replicas - 1);
    for (uint32_t output = 0; output < slice->outputs; output++) {
        const Estimate *estimate = &evidence->outputs[output];
        if (slice->replicas == 1) {
            shift.means[output] = 2 * estimate->std_error * sign_of(shift, output);
            continue;
        }
        double own = run_column(evidence->run, (size_t)replica * slice->outputs + output).mean;
        shift.means[output] =
            (own - estimate->mean) * scale + estimate->unmeasured_error * sign_of(shift, output);
    }
}

// A quantile and its tail mean at the run's own means, and how far off coarse bins, or a gap
// in the values, may put each.
typedef struct {
    double quantile, quantile_roughness, tail_mean, tail_mean_roughness;
} TailFigures;

static TailFigures figures_of(const StatisticEvidence *evidence, const TailDistribution *tail) {
    double roughness = roughness_of(tail);
    TailFigures figures = {value_at(tail, tail->depth), hypot(roughness, further_error_of(tail))};
    if (tail->quantile->excess == NO_OUTPUT)
        return figures;
    double correction = excess_correction(tail, figures.quantile),
           share = 1 - tail->quantile->share;
    double excess = evidence->outputs[tail->quantile->excess].mean + correction;
    figures.tail_mean = figures.quantile + fmax(excess, 0) / share;
    if (roughness > 0)
        figures.tail_mean_roughness =
            roughness + (tail->count && has_near_threshold(tail) ? 0 : fabs(correction) / share);
    return figures;
}

static double shifted_quantile(const TailDistribution *tail, const TailFigures *figures,
                               StatisticShift shift) {
    return figures->quantile +
           move_of_quantile(tail, -shift.means[tail->quantile->in_tail] * tail->samples);
}

// A sample above the threshold exceeds the quantile by its excess over the threshold, plus the gap
// between the two. Where values jump, as with a default, that gap may carry all of the error.
static double shifted_tail_mean(const TailDistribution *tail, const TailFigures *figures,
                                StatisticShift shift) {
    const StatisticQuantile *quantile = tail->quantile;
    double more_above = shift.means[quantile->in_tail] * (is_upper_quantile(quantile) ? 1 : -1);
    double gap = more_above == 0 ? 0 : tail->binning.threshold - figures->quantile;
    return figures->tail_mean +
           (shift.means[quantile->excess] + more_above * gap) / (1 - quantile->share);
}

static double rough(double value, double roughness, StatisticShift shift, int node) {
    return shift.seed ? value + roughness * sign_of(shift, MAX_FORMULA_OUTPUTS + (uint64_t)node)
                      : value;
}

static double value_of_node(const StatisticEvidence *evidence, const TailFigures *figures,
                            StatisticShift shift, const double *values, int index) {
    const StatisticNode *node = &evidence->statistics->nodes[index];
    int subject = node->subject;
    switch (node->kind) {
    case STATISTIC_CONSTANT: return node->value;
    case STATISTIC_CENTRE: return evidence->table[subject];
    case STATISTIC_MEAN: return evidence->outputs[subject].mean + shift.means[subject];
    case STATISTIC_QUANTILE:
        return rough(shifted_quantile(&evidence->tails[subject], &figures[subject], shift),
                     figures[subject].quantile_roughness, shift, index);
    case STATISTIC_TAIL_MEAN:
        return rough(shifted_tail_mean(&evidence->tails[subject], &figures[subject], shift),
                     figures[subject].tail_mean_roughness, shift, index);
    default:
        return function_value((MathFunction)subject, values[node->operands[0]],
                              values[node->operands[1]], values[node->operands[2]]);
    }
}

static void evaluate(const StatisticEvidence *evidence, const TailFigures *figures,
                     StatisticShift shift, double *values) {
    for (int i = 0; i < evidence->statistics->node_count; i++)
        values[i] = value_of_node(evidence, figures, shift, values, i);
}

static void inherit_doubts(Estimate *estimate, const Estimate *source) {
    estimate->varied |= source->varied;
    estimate->has_outliers |= source->has_outliers;
    estimate->has_heavy_tail |= source->has_heavy_tail;
    estimate->rests_on_few |= source->rests_on_few;
    estimate->std_error = fmax(estimate->std_error, isinf(source->std_error) ? INFINITY : 0);
}

// A quantile that lies well within a run of equal values is certain, however few samples lie beyond
// them. Otherwise it is as doubtful as the share of its tail, and if no sample lies in that tail
// then nothing bounds its error.
static Estimate doubts_of_quantile(const StatisticEvidence *evidence,
                                   const TailDistribution *tail) {
    if (!covers_quantile(tail))
        return (Estimate){.std_error = INFINITY, .varied = true, .rests_on_few = true};
    const DistributionCell *cell = cell_at(tail, tail->depth);
    const Estimate *in_tail = &evidence->outputs[tail->quantile->in_tail];
    if (is_single_value(cell) && cell->samples == tail->samples)
        return (Estimate){0};
    if (is_atom(cell) && cell == cell_at(tail, depth_off_by(tail, -4)) &&
        cell == cell_at(tail, depth_off_by(tail, 4)) &&
        (tail->depth >= MIN_SAMPLES_OF_AN_ATOM || evidence->run->slice.method == METHOD_RARE))
        return (Estimate){.varied = true};
    bool is_outermost = !is_atom(cell) && cell == tail->cells && cell->depth < tail->depth / 8;
    bool is_few = in_tail->rests_on_few || !in_tail->varied || is_outermost;
    return (Estimate){.std_error = is_outermost ? INFINITY : 0,
                      .varied = true,
                      .has_outliers = is_few,
                      .rests_on_few = is_few};
}

// Excesses over a threshold fall off more slowly than the values do, and so could pass for a power
// tail. They are tested again with the mean excess added, which gives back the values themselves if
// those fall off as x^-2, the limit of a finite variance.
static Estimate doubts_of_excess(const StatisticEvidence *evidence, const TailDistribution *tail) {
    uint32_t output = (uint32_t)tail->quantile->excess;
    Estimate excess = evidence->outputs[output];
    if (excess.has_power_tail && !tail->is_weighted &&
        !has_power_tail_beyond(evidence->run, output, excess.mean / (1 - tail->quantile->share))) {
        excess.has_heavy_tail = false;
        excess.rests_on_few = excess.has_outliers;
    }
    return excess;
}

// How far the shifts have moved one node: the root of the summed squares, and the most.
typedef struct {
    double count, spread, farthest;
} NodeScatter;

static void add_step(NodeScatter *scatter, double step) {
    if (isfinite(step))
        *scatter = (NodeScatter){scatter->count + 1, hypot(scatter->spread, step),
                                 larger(scatter->farthest, fabs(step))};
}

// Whether a product, a ratio or a difference stayed the same while an operand moved. It then rests
// on a value that never varied, as the chance of an event that no sample had, `given` a condition
// that some samples met.
static bool cancels_variation(const StatisticNode *node, double value, NodeScatter own,
                              const NodeScatter *scatters) {
    int function = node->subject;
    return node->kind == STATISTIC_APPLY &&
           (function == FN_MULTIPLY || function == FN_DIVIDE || function == FN_SUBTRACT) &&
           own.farthest <= ROUNDING * fabs(value) &&
           scatters[node->operands[0]].farthest + scatters[node->operands[1]].farthest > 0;
}

// Gives each node the reasons for distrust of all that it is computed from.
static void find_doubts(const StatisticEvidence *evidence, const double *values,
                        const NodeScatter *scatters, Estimate *doubts) {
    for (int i = 0; i < evidence->statistics->node_count; i++) {
        const StatisticNode *node = &evidence->statistics->nodes[i];
        if (node->kind == STATISTIC_QUANTILE || node->kind == STATISTIC_TAIL_MEAN)
            doubts[i] = doubts_of_quantile(evidence, &evidence->tails[node->subject]);
        if (node->kind == STATISTIC_TAIL_MEAN) {
            Estimate excess = doubts_of_excess(evidence, &evidence->tails[node->subject]);
            inherit_doubts(&doubts[i], &excess);
        }
        if (node->kind == STATISTIC_MEAN)
            inherit_doubts(&doubts[i], &evidence->outputs[node->subject]);
        for (int j = 0; node->kind == STATISTIC_APPLY && j < functions[node->subject].arity; j++)
            inherit_doubts(&doubts[i], &doubts[node->operands[j]]);
        doubts[i].varied &= !cancels_variation(node, values[i], scatters[i], scatters);
    }
}

// A shift that leaves a result undefined shows that its error is too large for this method.
static Estimate finish_result(Estimate result, NodeScatter scatter, uint32_t shifts,
                              const MonteCarloSlice *slice) {
    double error = scatter.count ? scatter.spread / sqrt(scatter.count) : INFINITY;
    if (slice->method == METHOD_SOBOL)
        error *= widening_for_outlier(scatter.farthest, scatter.spread, shifts);
    result.std_error = isfinite(result.mean) ? fmax(result.std_error, error) : NAN;
    result.critical_value = student_975(shifts - 1);
    result.varied &= isfinite(result.mean);
    result.rests_on_few |= scatter.count < shifts;
    return result;
}

bool estimate_results(const StatisticEvidence *evidence, int count, Estimate *results,
                      Error *error) {
    const FormulaStatistics *statistics = evidence->statistics;
    const MonteCarloSlice *slice = &evidence->run->slice;
    size_t nodes = (size_t)statistics->node_count;
    AUTO_FREE double *values = calloc(2 * nodes + slice->outputs, sizeof *values);
    AUTO_FREE Estimate *doubts = calloc(nodes, sizeof *doubts);
    AUTO_FREE NodeScatter *scatters = calloc(nodes, sizeof *scatters);
    if (!values || !doubts || !scatters)
        return fail_no_memory(error);
    TailFigures figures[MAX_QUANTILES];
    for (int i = 0; i < evidence->run->program->binned_values; i++)
        figures[i] = figures_of(evidence, &evidence->tails[i]);
    double *shifted = values + nodes;
    StatisticShift shift = {shifted + nodes};
    evaluate(evidence, figures, shift, values);
    uint32_t shifts = slice->replicas > 1 ? slice->replicas : SHIFTS_WITHOUT_REPLICAS;
    while (evidence->run->program->is_replicated && shift.seed++ < shifts) {
        shift_means(evidence, (uint32_t)shift.seed - 1, shift);
        evaluate(evidence, figures, shift, shifted);
        for (size_t i = 0; i < nodes; i++)
            add_step(&scatters[i], shifted[i] - values[i]);
    }
    find_doubts(evidence, values, scatters, doubts);
    for (int i = 0; i < count; i++) {
        int index = statistics->results[i];
        const StatisticNode *node = &statistics->nodes[index];
        doubts[index].mean = values[index];
        results[i] = node->kind == STATISTIC_MEAN
                         ? evidence->outputs[node->subject]
                         : finish_result(doubts[index], scatters[index], shifts, slice);
    }
    return true;
}
