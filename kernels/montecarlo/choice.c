#include "kernels/montecarlo/choice.h"

#include "kernels/montecarlo/samplers/grid.h"

enum { METHODS = METHOD_AUTO };

// An output with fewer samples that matter than this, if they were plain, decides the choice.
#define STARVED 1e4
#define MUCH 7 // times an output's mass, in the deviation of one sample

void trial_absorb(Trial *trial, const Run *run) {
    trial->samples = (double)run_samples(run);
    for (uint32_t output = 0; output < run->slice.outputs; output++) {
        Estimate estimate = estimate_output(run, output);
        trial->outputs[output] =
            (TrialOutput){estimate.deviation, estimate.std_error * sqrt(trial->samples),
                          estimate.mean, estimate.range};
    }
}

// What the two adaptive samplers' pilots say of one output.
typedef struct {
    uint32_t output;
    double centre;
    const Pilot *pilots[2];
    Summary summaries[2];
} Evidence;

enum { BY_RARE, BY_VEGAS };

static double excess_in(const Evidence *evidence, int which, double level) {
    return pilot_excess(evidence->pilots[which], evidence->output, evidence->centre, level);
}

// A pilot is charged with offsets larger than any that it had, which only its plain share would
// meet, and with any mass that it clearly lacks.
static double charged_deviation(const Evidence *evidence, int which, double plain_share) {
    const Summary *own = &evidence->summaries[which], *other = &evidence->summaries[!which];
    if (!evidence->pilots[which]->count)
        return INFINITY;
    double lack = other->mass - 2 * other->mass_error - own->mass - 3 * own->mass_error;
    double reached = own->is_capped ? 2 * own->largest : own->largest; // the top of a peak is near
    double deviation = hypot(own->deviation * (own->rests_on_few ? 2 : 1),
                             excess_in(evidence, !which, reached) / sqrt(plain_share));
    return larger(deviation, lack * sqrt((double)evidence->pilots[which]->count));
}

typedef struct {
    double deviations[METHODS]; // of one sample
    bool is_doubtful[METHODS];  // a few samples are likely to carry its estimate
    double mass;
} Scores;

// Whether a plain run is likely enough to meet a sample that makes a tenth of its variance.
static bool meets_outliers(const Evidence *evidence, double deviation, double tolerance,
                           double samples) {
    double length = larger(fmin(pow(deviation / tolerance, 2), samples), fmin(samples, 1 << 15));
    double chance = pilot_chance_above(evidence->pilots[BY_RARE], evidence->output,
                                       evidence->centre, deviation * sqrt(length / 10));
    return chance * length > 0.01;
}

// A grid cannot follow a tail past its last bin. It removes the variance of all the rest, and so
// leaves the error to the few samples in that tail.
static bool outruns_grid(const Evidence *evidence) {
    return evidence->summaries[BY_RARE].largest > 2 * evidence->summaries[BY_VEGAS].largest;
}

static Scores score_output(const Trial *trial, const Search *search, const Vegas *vegas,
                           const Budget *budget, uint32_t output) {
    const Findings *findings = &search->findings[output];
    const TrialOutput *tried = &trial->outputs[output];
    Evidence evidence = {output, findings->centre, {&search->pilot, &vegas->pilot}};
    Scores scores = {{[METHOD_PLAIN] = tried->plain_deviation}};
    double unseen = 0, jumps = deviation_of_rare_jumps(findings, trial->samples);
    for (int which = BY_RARE; which <= BY_VEGAS; which++) {
        Summary *summary = &evidence.summaries[which];
        if (evidence.pilots[which]->count)
            *summary = which == BY_RARE ? findings->summary : vegas->summaries[output];
        scores.deviations[METHOD_PLAIN] =
            larger(scores.deviations[METHOD_PLAIN], summary->plain_deviation);
        scores.mass = larger(scores.mass, summary->mass);
        unseen = larger(unseen, excess_in(&evidence, which, tried->range));
    }
    double vegas_share = vegas_plain_share(&vegas->slice);
    scores.deviations[METHOD_SOBOL] = hypot(tried->sobol_deviation, larger(unseen, jumps));
    scores.deviations[METHOD_VEGAS] =
        hypot(charged_deviation(&evidence, BY_VEGAS, vegas_share),
              larger(jumps / sqrt(vegas_share), vegas->blind_spots[output].deviation));
    scores.deviations[METHOD_RARE] =
        charged_deviation(&evidence, BY_RARE, search_mixture(search)->plain_share);
    scores.is_doubtful[METHOD_PLAIN] = scores.is_doubtful[METHOD_SOBOL] =
        meets_outliers(&evidence, scores.deviations[METHOD_PLAIN],
                       tolerance_for(budget, tried->mean), (double)budget->samples);
    scores.is_doubtful[METHOD_VEGAS] = vegas->is_erratic || outruns_grid(&evidence);
    scores.is_doubtful[METHOD_RARE] = search->pilot.is_erratic;
    return scores;
}

// A method must beat plain sampling by this factor in variance, to make up for what it costs.
static double handicap_of(Method method, const Search *search) {
    const Program *program = search->targets.program;
    double draws = search_mixture(search)->tail_draws, components = search_mixture(search)->count;
    double steering = draws * (150 + 10 * components) + 30 * components;
    return method == METHOD_RARE    ? larger(1 + steering / program->cost, 3)
           : method == METHOD_VEGAS ? 2
           : method == METHOD_SOBOL ? 1.5
                                    : 1;
}

// How the methods do over a set of outputs.
typedef struct {
    double log_ratios[METHODS]; // of variances to plain's, summed
    int outputs;
} Standing;

// A doubtful method counts as far worse than a sound plain run, however small its variance seemed.
// But it may still be the best there is: `rare` always, and a grid where plain samples would
// starve.
static void add_output(Standing *standing, const Scores *scores, bool is_starved) {
    standing->outputs++;
    for (Method method = 0; method < METHOD_AUTO; method++) {
        double ratio = larger(scores->deviations[method] / scores->deviations[METHOD_PLAIN], 1e-30);
        if (scores->is_doubtful[method])
            ratio = method == METHOD_RARE || (method == METHOD_VEGAS && is_starved)
                        ? 3 * ratio
                        : hypot(ratio, 8);
        standing->log_ratios[method] += 2 * log(ratio);
    }
}

static Method best_of(const Standing *standing, const Search *search) {
    Method best = METHOD_PLAIN;
    double least = INFINITY;
    for (Method method = 0; standing->outputs && method < METHOD_AUTO; method++) {
        double cost =
            standing->log_ratios[method] / standing->outputs + log(handicap_of(method, search));
        best = cost < least ? method : best;
        least = fmin(least, cost);
    }
    return best;
}

Choice choose_method(const Trial *trial, const Search *search, const Vegas *vegas, Budget budget) {
    Standing all = {0}, starved = {0};
    bool leaves_much[METHODS] = {0};
    double starving = larger(sqrt(fmin((double)budget.samples, 1e7) / STARVED), 3);
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        Scores scores = score_output(trial, search, vegas, &budget, output);
        double plain = scores.deviations[METHOD_PLAIN];
        if (!(plain > 0))
            continue;
        bool is_starved = plain > starving * scores.mass;
        add_output(&all, &scores, is_starved);
        if (is_starved || scores.is_doubtful[METHOD_PLAIN])
            add_output(&starved, &scores, is_starved);
        for (Method method = 0; method < METHOD_AUTO; method++)
            leaves_much[method] |=
                scores.is_doubtful[method] || scores.deviations[method] > MUCH * scores.mass;
    }
    Method best = best_of(starved.outputs ? &starved : &all, search);
    return (Choice){best, leaves_much[best]};
}
