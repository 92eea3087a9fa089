#include "jobs/montecarlo/learn/fit.h"

#include <assert.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "jobs/montecarlo/learn/profiles.h"
#include "jobs/montecarlo/learn/regression.h"

enum {
    // Shrinking the draws' fitted parameters towards a common value takes at least this many draws,
    // with about as many effective elite samples in each.
    MIN_FOR_POOLING = 8,
    MIN_ELITES_OF_A_LATE_DRAW = 8,
};

// Estimates from the elite samples of one parameter (a mean or a log variance) for every draw, with
// their uncertainty.
typedef struct {
    double values[RARE_DIMENSIONS];
    // The variance of each draw's estimate; infinite if the draw has no estimate.
    double noises[RARE_DIMENSIONS];
} ProposalParameterEstimates;

// The value to shrink the draws' fitted means or log variances towards: their median, if enough of
// them are precise and the median differs significantly from 0, and otherwise 0.
static double common_value(const ProposalParameterEstimates *parameters, uint32_t dimensions) {
    double known[RARE_DIMENSIONS], precision = 0;
    size_t count = 0;
    for (uint32_t draw = 0; draw < dimensions; draw++) {
        if (parameters->noises[draw] > 2.0 / MIN_FOR_POOLING)
            continue;
        known[count++] = parameters->values[draw];
        precision += 1 / parameters->noises[draw];
    }
    double median = count < MIN_FOR_POOLING ? 0 : select_largest(known, count, count / 2);
    return median * median * precision > 6 ? median : 0;
}

// The noise in each draw's fitted parameter multiplies the variance of the importance weights,
// which over hundreds of draws would ruin them. So the estimates are shrunk towards their common
// value by the James-Stein factor, except that an estimate far outside the noise keeps most of its
// own value.
static void shrink(ProposalParameterEstimates *parameters, uint32_t dimensions) {
    double common = common_value(parameters, dimensions), squares = 0, count = 0;
    for (uint32_t draw = 0; draw < dimensions; draw++) {
        double step = parameters->values[draw] - common,
               square = step * step / parameters->noises[draw];
        if (isfinite(parameters->noises[draw]) && square < 16) {
            squares += square;
            count++;
        }
    }
    double kept_by_all = squares > 0 ? 1 - (count + sqrt(2 * count)) / squares : 0;
    for (uint32_t draw = 0; draw < dimensions; draw++) {
        double step = parameters->values[draw] - common,
               square = step * step / parameters->noises[draw];
        double kept_alone = square > 0 ? 1 - 2 * log(dimensions + 1.0) / square : 0;
        parameters->values[draw] = common + step * larger(larger(kept_by_all, kept_alone), 0);
    }
}

// Whether the elites' scores for a draw are skewed away from 0, as scores beyond a threshold are.
static bool trails_outward(const EliteSampleCluster *cluster, uint32_t draw) {
    const DrawZScoreStatistics *marginal = &cluster->marginals[draw];
    double cubes = 0, scale = copysign(sqrt(marginal->variance), marginal->mean);
    for (const EliteSample *elite = cluster->items; elite < cluster->items + cluster->count;
         elite++) {
        double step = draw < elite->draws ? (elite->scores[draw] - marginal->mean) / scale : 0;
        cubes += elite->weight * step * step * step;
    }
    return cubes > 0.6 * marginal->weight;
}

// The factor by which to widen a fitted standard deviation. A component as narrow as its elites
// would give huge weights just outside them. Widening wastes samples in every narrow draw at once,
// so the more such draws there are, the less each is widened.
static double widening_of(int narrow_draws) {
    return larger(pow(4, 1.0 / larger(narrow_draws, 1)), 1.2);
}

// Widens a fitted standard deviation, to at most 1. If the scores are skewed outward it is widened
// more, since an unbounded tail needs a scale above sqrt(1/2) for the weights to have finite
// variance.
static double widen(const EliteSampleCluster *cluster, uint32_t draw, double scale,
                    int narrow_draws) {
    if (scale >= 1)
        return scale;
    double wider = scale * widening_of(narrow_draws);
    if (wider < 0.75 && trails_outward(cluster, draw))
        wider = larger(wider, fmin(5 * scale, 0.75));
    return fmin(wider, 1);
}

uint32_t steered_draws(const ProposalMixture *mixture) {
    return MIN(mixture->tail_draws, mixture->dimensions);
}

bool has_narrow_component(const ProposalMixture *mixture, int draws) {
    for (uint32_t component = 0; component < mixture->count; component++) {
        int narrow_draws = 0;
        for (uint32_t draw = 0; draw < steered_draws(mixture); draw++)
            narrow_draws += draw_proposal(mixture, component, draw)->scale < PEAK_SCALE;
        if (narrow_draws >= draws)
            return true;
    }
    return false;
}

DrawProposalDistribution normal_proposal(double mean, double scale) {
    return (DrawProposalDistribution){mean, 0, scale, 1 / scale, log(scale), NO_PROFILE};
}

DrawProposalDistribution *add_component(ProposalMixture *mixture, double share) {
    assert(mixture->count < MAX_COMPONENTS);
    DrawProposalDistribution *axes = draw_proposal(mixture, mixture->count, 0);
    for (uint32_t draw = 0; draw < mixture->dimensions; draw++)
        axes[draw] = normal_proposal(0, 1);
    mixture->shares[mixture->count++] = share;
    return axes;
}

// Lets a draw's mean depend on an earlier draw's score, where the two are correlated. An event may
// lie along a diagonal, as a < b < a + 0.001 does, and a component with independent draws could
// narrow only by giving up most of that diagonal. Few draws need a slope, so only the first
// SLOPED_DRAWS are tried.
static void fit_slopes(DrawProposalDistribution *axes, const EliteSampleCluster *cluster,
                       uint32_t dimensions) {
    ConsecutiveDrawRegression lines[SLOPED_DRAWS] = {0};
    int count = 0;
    for (uint32_t draw = 1; draw < MIN(dimensions, SLOPED_DRAWS); draw++) {
        if (cluster->marginals[draw].effective >= 2 * MIN_FOR_POOLING)
            lines[draw] = regress_on_earlier_draw(cluster, draw);
        count += lines[draw].lag > 0;
    }
    for (uint32_t draw = 1; draw < SLOPED_DRAWS; draw++) {
        if (!lines[draw].lag)
            continue;
        double scale = sqrt(lines[draw].variance);
        axes[draw] = normal_proposal(lines[draw].mean,
                                     larger(scale, fmin(scale * widening_of(2 * count), 1)));
        axes[draw].slope = lines[draw].slope;
        axes[draw].lag = lines[draw].lag;
        memcpy(axes[draw].flares, lines[draw].flares, sizeof axes[draw].flares);
    }
}

// A draw that only a few of the longest elites made stays plain. Its fit would blend one elite's
// event with another's ordinary draw, and could pass for a sliding pattern (patterns.h).
static bool is_worth_steering(const EliteSampleCluster *cluster, uint32_t draw) {
    const DrawZScoreStatistics *marginal = &cluster->marginals[draw];
    return marginal->effective >= MIN_ELITES_OF_A_LATE_DRAW ||
           2 * marginal->weight > cluster->weight;
}

static void fit_draw_proposals(DrawProposalDistribution *axes, const EliteSampleCluster *cluster,
                               uint32_t dimensions) {
    ProposalParameterEstimates means, log_variances;
    for (uint32_t draw = 0; draw < dimensions; draw++) {
        const DrawZScoreStatistics *marginal = &cluster->marginals[draw];
        means.values[draw] = marginal->mean;
        means.noises[draw] = marginal->variance / marginal->effective;
        log_variances.values[draw] = log(marginal->variance);
        log_variances.noises[draw] = 3 / larger(marginal->effective - 3, 0);
    }
    shrink(&means, dimensions);
    shrink(&log_variances, dimensions);
    int narrow_draws = 0;
    for (uint32_t draw = 0; draw < dimensions; draw++)
        narrow_draws += log_variances.values[draw] < 2 * log(NARROW);
    for (uint32_t draw = 0; draw < dimensions; draw++) {
        double scale = widen(cluster, draw, exp(log_variances.values[draw] / 2), narrow_draws);
        if (is_worth_steering(cluster, draw))
            axes[draw] = normal_proposal(means.values[draw], scale);
    }
    fit_slopes(axes, cluster, dimensions);
}

// The first mixture component is fitted to all the elite samples, and covers what falls between
// their clusters. A cluster of little weight gets more than its proportional share, since the
// weight is only an estimate.
bool fit_components(ProposalMixture *mixture, EliteSampleSet *elites, uint32_t room, double share,
                    Error *error) {
    if (!elites->count)
        return true;
    CLEANUP(clusters_release) EliteSampleClusters clusters;
    if (!clusters_find(&clusters, elites, room > 2 ? room - 1 : 1, error))
        return false;
    double for_clusters = clusters.count > 1 ? 0.6 * share : 0;
    fit_draw_proposals(add_component(mixture, share - for_clusters), &clusters.whole,
                       elites->dimensions);
    if (!fit_profiles(mixture, mixture->count - 1, &clusters.whole, elites->dimensions, error))
        return false;
    for (uint32_t i = 0; clusters.count > 1 && i < clusters.count; i++) {
        double part =
            0.75 * clusters.items[i].weight / clusters.whole.weight + 0.25 / clusters.count;
        fit_draw_proposals(add_component(mixture, part * for_clusters), &clusters.items[i],
                           elites->dimensions);
    }
    return true;
}
