#include "jobs/montecarlo/choice.h"

#include "kernels/montecarlo/samplers/grid.h"
#include "kernels/montecarlo/workload.h"

enum { METHODS = METHOD_AUTO };
// A smaller sample budget cannot train both a VEGAS grid and a mixture in full.
enum { FEW_FOR_BOTH = 1 << 22 };
// So many Sobol samples, or steered ones, take about as long as the training of a VEGAS grid.
enum { QUICK_SOBOL_RUN = 1 << 21, QUICK_RARE_RUN = 1 << 19 };

#define LOOSE_TOLERANCE 1e-3 // of rel_error

// An output is "starved" if fewer than this many plain samples would contribute to its mean. If any
// output is starved, the well-sampled outputs have no say in the choice of method.
#define FEW_THAT_MATTER 1e4
// A method does poorly if one sample's standard deviation exceeds this many times the output's mass
// (learn/pilot.h).
#define LARGE_RELATIVE_DEVIATION 7

void trial_absorb(SobolTrialRun *trial, const SamplingRunProgress *run) {
    trial->samples = (double)run_samples(run);
    for (uint32_t output = 0; output < run->slice.outputs; output++) {
        Estimate estimate = estimate_output(run, output);
        trial->outputs[output] =
            (SobolTrialStatistics){estimate.deviation, estimate.std_error * sqrt(trial->samples),
                                   estimate.mean, estimate.range};
    }
}

// The pilot runs of the rare-event search and of VEGAS, side by side for one output.
typedef struct {
    uint32_t output;
    double centre;
    const PilotRunSampleRecords *pilots[2];
    PilotRunOutputStatistics summaries[2];
} RareVsVegasPilotComparison;

enum { BY_RARE, BY_VEGAS };

static double excess_in(const RareVsVegasPilotComparison *pair, int which, double level) {
    return pilot_excess(pair->pilots[which], pair->output, pair->centre, level);
}

// An adaptive sampler's standard deviation per sample, with penalties for what only the other
// sampler's pilot run found: values farther from the median than any of its own, which only its
// unsteered samples would meet, and any part of the mean that it clearly lacks.
static double charged_deviation(const RareVsVegasPilotComparison *pair, int which,
                                double plain_share) {
    const PilotRunOutputStatistics *own = &pair->summaries[which],
                                   *other = &pair->summaries[!which];
    if (!pair->pilots[which]->count)
        return INFINITY;
    double lack = other->mass - 2 * other->mass_error - own->mass - 3 * own->mass_error;
    // An output that looks bounded cannot go far beyond the largest value seen.
    double reached = own->is_capped ? 2 * own->largest : own->largest;
    double deviation = hypot(own->deviation * (own->rests_on_few ? 2 : 1),
                             excess_in(pair, !which, reached) / sqrt(plain_share));
    return larger(deviation, lack * sqrt((double)pair->pilots[which]->count));
}

// How well each sampling method is expected to estimate one output.
typedef struct {
    double deviations[METHODS]; // each method's standard deviation per sample
    bool is_doubtful[METHODS];  // a few samples are likely to dominate the method's estimate
    double mass;                // the output's mean distance from its median
} SamplingMethodRatings;

// Whether a plain run has over a 1% chance of meeting a single sample that makes a tenth of its
// variance.
static bool meets_outliers(const RareVsVegasPilotComparison *pair, double deviation,
                           double tolerance, double samples) {
    double length = larger(fmin(pow(deviation / tolerance, 2), samples), fmin(samples, 1 << 15));
    double chance = pilot_chance_above(pair->pilots[BY_RARE], pair->output, pair->centre,
                                       deviation * sqrt(length / 10));
    return chance * length > 0.01;
}

// Whether the rare-event search found values over twice as far from the median as VEGAS did. A
// VEGAS grid cannot follow a tail past its last bin. It removes the variance everywhere else, so
// the error then depends on the few samples in that tail.
static bool outruns_grid(const RareVsVegasPilotComparison *pair) {
    return pair->summaries[BY_RARE].largest > 2 * pair->summaries[BY_VEGAS].largest;
}

// A VEGAS grid adapts each draw by its index in the sample. If samples differ in their number of
// draws, the grid could follow a rare event at one index and lose it at the others, with no sign of
// that in its standard error.
static bool could_lose_positions(const RareEventSearch *search,
                                 const SamplingMethodRatings *rating) {
    return search->draws.varies && rating->deviations[METHOD_PLAIN] > 30 * rating->mass;
}

static SamplingMethodRatings rate_output(const SobolTrialRun *trial, const RareEventSearch *search,
                                         const VegasLearner *vegas, const SampleBudget *budget,
                                         uint32_t output) {
    const OutputTailStatistics *findings = &search->findings[output];
    const SobolTrialStatistics *tried = &trial->outputs[output];
    RareVsVegasPilotComparison pair = {output, findings->centre, {&search->pilot, &vegas->pilot}};
    SamplingMethodRatings rating = {{[METHOD_PLAIN] = tried->plain_deviation}};
    double unseen = 0, jumps = deviation_of_rare_jumps(findings, trial->samples);
    for (int which = BY_RARE; which <= BY_VEGAS; which++) {
        PilotRunOutputStatistics *summary = &pair.summaries[which];
        if (pair.pilots[which]->count)
            *summary = which == BY_RARE ? findings->summary : vegas->summaries[output];
        rating.deviations[METHOD_PLAIN] =
            larger(rating.deviations[METHOD_PLAIN], summary->plain_deviation);
        rating.mass = larger(rating.mass, summary->mass);
        unseen = larger(unseen, excess_in(&pair, which, tried->range));
    }
    double vegas_share = vegas_plain_share(&vegas->slice);
    rating.deviations[METHOD_SOBOL] = hypot(tried->sobol_deviation, larger(unseen, jumps));
    rating.deviations[METHOD_VEGAS] =
        hypot(charged_deviation(&pair, BY_VEGAS, vegas_share),
              larger(jumps / sqrt(vegas_share), vegas->blind_spots[output].deviation));
    if (could_lose_positions(search, &rating))
        rating.deviations[METHOD_VEGAS] = INFINITY;
    rating.deviations[METHOD_RARE] =
        charged_deviation(&pair, BY_RARE, search_mixture(search)->plain_share);
    rating.is_doubtful[METHOD_PLAIN] = rating.is_doubtful[METHOD_SOBOL] =
        meets_outliers(&pair, rating.deviations[METHOD_PLAIN], tolerance_for(budget, tried->mean),
                       (double)budget->samples);
    rating.is_doubtful[METHOD_VEGAS] = vegas->is_erratic || outruns_grid(&pair);
    rating.is_doubtful[METHOD_RARE] = search->pilot.is_erratic;
    return rating;
}

// The factor by which a method's variance must be below plain sampling's, to make up for the
// method's higher cost per sample.
static double handicap_of(SamplingMethod method, const RareEventSearch *search) {
    const FormulaProgram *program = search->targets.program;
    double draws = search_mixture(search)->tail_draws, components = search_mixture(search)->count;
    double steering = draws * (150 + 10 * components) + 30 * components + program->quantile_cost;
    double bins =
        (sample_cost(program, method) - sample_cost(program, METHOD_PLAIN)) / program->cost;
    return method == METHOD_RARE    ? larger(1 + steering / program->cost, 3) + bins
           : method == METHOD_VEGAS ? 2 + bins
           : method == METHOD_SOBOL ? 1.5
                                    : 1;
}

// Each sampling method's variance relative to plain sampling, accumulated over a set of outputs.
typedef struct {
    // Each sampling method's log(variance / plain sampling's variance), summed over the outputs.
    double log_ratios[METHODS];
    int outputs;
} SamplingMethodVarianceRatios;

// Adds one output's ratings to each sampling method's total. A method whose estimate a few samples
// would dominate counts as far worse than plain sampling, however small its variance seemed. The
// penalty is milder where such a method may still be the best there is: for `rare` always, and for
// VEGAS if too few plain samples would contribute to the mean.
static void add_output(SamplingMethodVarianceRatios *totals, const SamplingMethodRatings *rating,
                       bool is_starved) {
    totals->outputs++;
    for (SamplingMethod method = 0; method < METHOD_AUTO; method++) {
        double ratio = larger(rating->deviations[method] / rating->deviations[METHOD_PLAIN], 1e-30);
        if (rating->is_doubtful[method])
            ratio = method == METHOD_RARE || (method == METHOD_VEGAS && is_starved)
                        ? 3 * ratio
                        : hypot(ratio, 8);
        totals->log_ratios[method] += 2 * log(ratio);
    }
}

static SamplingMethod best_of(const SamplingMethodVarianceRatios *totals,
                              const RareEventSearch *search) {
    SamplingMethod best = METHOD_PLAIN;
    double least = INFINITY;
    for (SamplingMethod method = 0; totals->outputs && method < METHOD_AUTO; method++) {
        double cost =
            totals->log_ratios[method] / totals->outputs + log(handicap_of(method, search));
        best = cost < least ? method : best;
        least = fmin(least, cost);
    }
    return best;
}

// A VEGAS grid may settle on one of two peaks. Its unsteered samples must then hit the other peak
// many times, or the standard error will not show what is missing. `concentration` is as
// concentration_of gives it.
static bool could_miss_a_peak(double concentration, double samples) {
    return samples / 32 < 100 * concentration;
}

// For a very rare event, training a VEGAS grid would use up the samples of a small budget, or take
// far more than a loose tolerance needs.
bool needs_search_first(const RareEventSearch *search, const SampleBudget *budget) {
    bool is_short = budget->samples < FEW_FOR_BOTH || budget->rel_error >= LOOSE_TOLERANCE;
    for (uint32_t output = 0; is_short && output < search->slice.outputs; output++)
        if (is_very_concentrated(&search->findings[output].summary))
            return true;
    return false;
}

SamplingMethodChoice choose_method(const SobolTrialRun *trial, const RareEventSearch *search,
                                   const VegasLearner *vegas, SampleBudget budget) {
    SamplingMethodVarianceRatios all = {0}, starved = {0};
    bool needs_more_search[METHODS] = {0};
    double starving = larger(sqrt(fmin((double)budget.samples, 1e7) / FEW_THAT_MATTER), 3);
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        SamplingMethodRatings rating = rate_output(trial, search, vegas, &budget, output);
        double plain = rating.deviations[METHOD_PLAIN];
        if (!(plain > 0))
            continue;
        bool is_starved = plain > starving * rating.mass;
        add_output(&all, &rating, is_starved);
        if (is_starved || rating.is_doubtful[METHOD_PLAIN])
            add_output(&starved, &rating, is_starved);
        for (SamplingMethod method = 0; method < METHOD_AUTO; method++)
            needs_more_search[method] |=
                rating.is_doubtful[method] ||
                rating.deviations[method] > LARGE_RELATIVE_DEVIATION * rating.mass;
        needs_more_search[METHOD_VEGAS] |=
            could_miss_a_peak(pow(plain / rating.mass, 2), vegas->needed);
    }
    SamplingMethod best = best_of(starved.outputs ? &starved : &all, search);
    return (SamplingMethodChoice){best, needs_more_search[best]};
}

// Sobol points must also be far ahead of plain samples, which cost less.
static bool is_quick(SamplingMethod method, const SamplingMethodRatings *rating, double tolerance) {
    if (rating->is_doubtful[method])
        return false;
    double deviation = rating->deviations[method], needed = pow(deviation / tolerance, 2);
    return method == METHOD_RARE ? needed <= QUICK_RARE_RUN
                                 : method == METHOD_SOBOL && needed <= QUICK_SOBOL_RUN &&
                                       deviation < rating->deviations[METHOD_PLAIN] / 4;
}

bool tolerance_is_near(const SobolTrialRun *trial, const RareEventSearch *search,
                       const VegasLearner *vegas, SampleBudget budget) {
    if (!budget.has_tolerance)
        return false;
    SamplingMethodChoice choice = choose_method(trial, search, vegas, budget);
    if (choice.method == METHOD_RARE ? !search->fits_mass : choice.needs_more_search)
        return false;
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        SamplingMethodRatings rating = rate_output(trial, search, vegas, &budget, output);
        // The trial may have missed nearly all of a mean that needs steering.
        double mean = larger(fabs(trial->outputs[output].mean),
                             choice.method == METHOD_RARE ? rating.mass : 0);
        if (!is_quick(choice.method, &rating, tolerance_for(&budget, mean)))
            return false;
    }
    return true;
}
