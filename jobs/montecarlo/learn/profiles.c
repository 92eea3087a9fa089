#include "jobs/montecarlo/learn/profiles.h"

#include "base/cleanup.h"

enum { MIN_SHARING_DRAWS = 3 };

// A histogram of one draw's scores over the elite samples. The counts sum to the elites' effective
// sample size.
typedef struct {
    double counts[PROFILE_BINS];
    double by_axis; // the log likelihood of a draw's scores under its normal proposal
    bool takes_profile;
} EliteZScoreHistogram;

// The histograms of every draw's scores in one cluster of elite samples.
typedef struct {
    const EliteSampleCluster *cluster;
    EliteZScoreHistogram *draws;
    uint32_t dimensions;
} EliteClusterHistograms;

// The draws `first`, `first + period` and so on, which may share one histogram of normal scores as
// their proposal: typically the same formula line in each iteration of a loop.
typedef struct {
    uint32_t first, period;
    double chances[PROFILE_BINS];
    double count;
} DrawsSharingProposal;

// Bins the elite samples' normal scores. A score beyond the bins counts in favour of the normal
// proposal, since a MixtureZScoreDensityHistogram's density is 0 there.
static void count_scores(const EliteClusterHistograms *scores,
                         const DrawProposalDistribution *axes) {
    const EliteSampleCluster *cluster = scores->cluster;
    for (const EliteSample *elite = cluster->items; elite < cluster->items + cluster->count;
         elite++) {
        for (uint32_t draw = 0; draw < elite->draws; draw++) {
            const DrawZScoreStatistics *marginal = &cluster->marginals[draw];
            EliteZScoreHistogram *histogram = &scores->draws[draw];
            double z = elite->scores[draw],
                   count = elite->weight * marginal->effective / marginal->weight;
            double log_density =
                axis_log_ratio(&axes[draw], z, (DrawWithEarlierZScores){draw, elite->scores, 1}) -
                z * z / 2;
            if (fabs(z) >= PROFILE_REACH)
                histogram->by_axis += 10 * count;
            else
                histogram->counts[profile_bin(z)] += count;
            histogram->by_axis += count * (log_density - LOG_ROOT_TWO_PI);
        }
    }
}

// Normalizes a DrawsSharingProposal's score histogram and mixes in a little of a wide normal curve,
// since bins that no elite sample fell into may still matter. The curve gets less where there are
// many draws, because one stray draw can waste the whole sample.
static void add_floor(DrawsSharingProposal *group, uint32_t dimensions) {
    double mean = 0, squares = 0, curve[PROFILE_BINS], total = 0;
    for (int bin = 0; bin < PROFILE_BINS; bin++) {
        mean += group->chances[bin] * profile_left(bin) / group->count;
        squares += group->chances[bin] * profile_left(bin) * profile_left(bin) / group->count;
    }
    double variance = 2.5 * larger(squares - mean * mean, 1);
    for (int bin = 0; bin < PROFILE_BINS; bin++)
        total += curve[bin] = exp(-pow(profile_left(bin) - mean, 2) / (2 * variance));
    double share = larger(fmin(0.1, 0.3 / dimensions), fmin(20 / group->count, 0.5));
    for (int bin = 0; bin < PROFILE_BINS; bin++)
        group->chances[bin] =
            (1 - share) * group->chances[bin] / group->count + share * curve[bin] / total;
}

// Sums and smooths the score histograms of those draws of a DrawsSharingProposal that use its
// shared histogram. Returns false if there are too few draws or counts.
static bool pool(DrawsSharingProposal *group, const EliteClusterHistograms *scores) {
    double counts[PROFILE_BINS + 2] = {0};
    int members = 0;
    group->count = 0;
    for (uint32_t draw = group->first; draw < scores->dimensions; draw += group->period) {
        members += scores->draws[draw].takes_profile;
        for (int bin = 0; scores->draws[draw].takes_profile && bin < PROFILE_BINS; bin++)
            counts[bin + 1] += scores->draws[draw].counts[bin];
    }
    for (int bin = 0; bin < PROFILE_BINS; bin++)
        group->count += group->chances[bin] =
            (counts[bin] + 8 * counts[bin + 1] + counts[bin + 2]) / 10;
    if (members < MIN_SHARING_DRAWS || group->count < PROFILE_BINS)
        return false;
    add_floor(group, scores->dimensions);
    return true;
}

// Lets each draw of a DrawsSharingProposal take the group's shared score histogram if that fits
// better than its normal proposal, and returns the gain in log likelihood. A bin's probability
// leaves out the score being judged (leave-one-out), or every histogram would look good.
static double let_draws_choose(const DrawsSharingProposal *group,
                               const EliteClusterHistograms *scores) {
    double log_densities[PROFILE_BINS], total = 0;
    for (int bin = 0; bin < PROFILE_BINS; bin++) {
        double chance = group->chances[bin];
        log_densities[bin] = log(larger(chance - 0.8 / group->count, chance / 8) / PROFILE_WIDTH);
    }
    for (uint32_t draw = group->first; draw < scores->dimensions; draw += group->period) {
        EliteZScoreHistogram *histogram = &scores->draws[draw];
        // The 0.5 offsets the normal proposal's advantage: its mean and scale were fitted to the
        // same scores.
        double gain = 0.5 - histogram->by_axis;
        for (int bin = 0; bin < PROFILE_BINS; bin++)
            gain += histogram->counts[bin] * log_densities[bin];
        histogram->takes_profile = gain > 0;
        total += larger(gain, 0);
    }
    return total;
}

// Fits the score histogram that a DrawsSharingProposal's draws share, and returns the gain in log
// likelihood. The second pass pools only the draws that chose the histogram, so that draws unlike
// the rest leave no trace in it.
static double fit_group(DrawsSharingProposal *group, const EliteClusterHistograms *scores) {
    for (uint32_t draw = group->first; draw < scores->dimensions; draw += group->period)
        scores->draws[draw].takes_profile = true;
    double gain = 0;
    for (int pass = 0; pass < 2; pass++) {
        if (!pool(group, scores))
            return 0;
        gain = let_draws_choose(group, scores);
    }
    return gain;
}

static uint32_t best_period(const EliteClusterHistograms *scores) {
    uint32_t best = 1;
    double best_gain = 0;
    for (uint32_t period = 1; period <= MAX_PROFILES; period++) {
        double gain = 0;
        for (uint32_t first = 0; first < period; first++)
            gain += fit_group(&(DrawsSharingProposal){first, period}, scores);
        if (gain > 1.1 * best_gain) {
            best = period;
            best_gain = gain;
        }
    }
    return best;
}

void write_profile(MixtureZScoreDensityHistogram *profile, const double chances[PROFILE_BINS]) {
    double below = 0;
    for (int bin = 0; bin < PROFILE_BINS; bin++) {
        profile->below[bin] = below;
        profile->log_densities[bin] = log(chances[bin] / PROFILE_WIDTH) + LOG_ROOT_TWO_PI;
        below += chances[bin];
    }
    profile->below[PROFILE_BINS] = 1;
}

bool fit_profiles(ProposalMixture *mixture, uint32_t component, const EliteSampleCluster *cluster,
                  uint32_t dimensions, Error *error) {
    AUTO_FREE EliteZScoreHistogram *draws = calloc(dimensions, sizeof *draws);
    if (!draws)
        return fail_no_memory(error);
    EliteClusterHistograms scores = {cluster, draws, dimensions};
    count_scores(&scores, draw_proposal(mixture, component, 0));
    for (DrawsSharingProposal group = {0, best_period(&scores)}; group.first < group.period;
         group.first++) {
        if (!(fit_group(&group, &scores) > 0))
            continue;
        write_profile(&profiles_of(mixture, component)[group.first], group.chances);
        for (uint32_t draw = group.first; draw < dimensions; draw += group.period)
            if (draws[draw].takes_profile)
                draw_proposal(mixture, component, draw)->profile = (int)group.first;
    }
    return true;
}
