// The proposal distribution of `method=rare`, which does importance sampling from a mixture. This
// header is compiled for both CPU and GPU.
//
// Every draw is a standard normal score, which the formula's distribution then maps to a value. To
// "steer" a draw is to take its score from another distribution. A sample takes all its scores from
// one component of the mixture:
//
//   plain    leaves the scores standard normal. Its share bounds every weight, as in grid.h.
//   tail     spreads one draw, picked at random, uniformly out to `reach`. This visits every
//            decade of every draw's tails with no training, and suits events that one draw causes.
//   faults   tosses a coin for each unlikely outcome, and if the coin wins, pushes the draws that
//            cause the outcome. This failure biasing finds the faults that together fail a system.
//   learnt   gives each draw a mean and a scale, or a histogram that similar draws share. The mean
//            may depend on an earlier draw. Each separate cause of an event has such a component.
//   sliding  moves a few draws as a learnt component does, but starting at a random draw. A loop's
//            iterations are often alike, and too many causes for each to be learnt. Each cause
//            within an iteration has a pattern of its own, and a sample picks one at random.
//
// A sample's weight is the likelihood ratio: the standard normal density over the whole mixture's
// density, for the draws that the sample made.
#pragma once

#include "formula/quantiles.h"
#include "kernels/montecarlo/slice.h"

#define MAX_COMPONENTS 32
// The standard normal score of the probability 2^-53, which is as far as a plain draw can go.
#define FULL_REACH 8.2

// The tail component learns nothing, and so covers more draws than the learnt components do.
#define MAX_TAIL_DRAWS 16384 // MixtureComponentChoice's `place` must hold it

#define MAX_PATTERN 16 // the most draws that one pattern of the sliding component moves
#define MAX_PATTERNS 5
// The `rare` mixture's sliding and faults components work on only this many of a sample's first
// draws.
#define KEPT_SCORES 256
// In a learnt mixture component, only this many of the first draws may depend on an earlier draw.
#define SLOPED_DRAWS 16

#define MAX_PROFILES 4 // the most profiles (histograms of a score) in one mixture component
#define PROFILE_BINS 128
#define PROFILE_REACH 8.0 // a profile's bins lie evenly between this score and its negative
#define PROFILE_WIDTH (2 * PROFILE_REACH / PROFILE_BINS)
#define LOG_ROOT_TWO_PI 0.9189385332046728

enum { NO_PROFILE = -1 };
// The indices of the fixed mixture components. The learnt components count up from 0.
enum { COMPONENT_PLAIN = -4, COMPONENT_TAIL, COMPONENT_FAULTS, COMPONENT_SLIDING };

// The proposal distribution of one draw's normal score in a learnt component of the `rare` mixture:
// a normal distribution, or a shared MixtureZScoreDensityHistogram.
typedef struct {
    // The centre of a draw's proposal is `mean` plus `slope` times the normal score of the draw's
    // leader, which is the draw made `lag` draws earlier.
    double mean, slope;
    double scale, inverse_scale, log_scale;
    // Which of the mixture component's profiles replaces this draw's normal distribution,
    // or NO_PROFILE.
    int profile;
    uint16_t lag; // 0 if the draw has no leader
    // Whether `scale` grows (see log_flare) as the leader's score goes below 0, and above 0.
    bool flares[2];
} DrawProposalDistribution;

// A piecewise constant proposal density over standard normal scores, which several draws share.
// Also called a profile.
typedef struct {
    double below[PROFILE_BINS + 1];     // for each bin, the total probability of all earlier bins
    double log_densities[PROFILE_BINS]; // each histogram bin's log density, plus LOG_ROOT_TWO_PI
} MixtureZScoreDensityHistogram;

// A pattern of the `rare` mixture's sliding component: proposals for a few draws, which are
// applied from a random starting draw.
typedef struct {
    // The number of draws in the sliding component's pattern, and the number of a sample's draws at
    // which that pattern may start. `places` plus the last offset is at most KEPT_SCORES, or the
    // weight would lack a score.
    uint32_t count, places;
    // The pattern's event is rare even if its farthest draw is given, so the tail component cannot
    // find it.
    bool needs_several_draws;
    uint32_t offsets[MAX_PATTERN]; // each draw's distance from the sliding pattern's start
    // The proposal for each draw of the mixture's sliding pattern; none uses a
    // MixtureZScoreDensityHistogram.
    DrawProposalDistribution axes[MAX_PATTERN];
} RandomOffsetProposalPattern;

// How the `rare` mixture's faults component pushes (biases) one draw, to force the fault (unlikely
// outcome) that the draw is part of. All the draws of a fault are pushed together.
typedef struct {
    // The probability that the mixture's faults component biases this draw, a multiple of 2^-24; 0
    // for a draw that is part of no fault.
    float chance;
    // The score of a draw that is biased to force a fault is normal, with the mean `score` and this
    // scale. If the scale is 0, it lies beyond `score` by an exponential distance, much as a
    // standard normal score that passes a threshold does.
    float score, scale;
    // Links the draws that are biased together to force one fault: the index of the first, and of
    // the next (0 if there is none).
    uint16_t first, next;
} FaultForcingDrawBias;

// The importance sampling distribution of `rare`. Its `count` learnt components follow it in
// memory: each has MAX_PROFILES of MixtureZScoreDensityHistogram, and then `dimensions` of
// DrawProposalDistribution.
typedef struct {
    // The probability of each component of the `rare` mixture; they sum to 1.
    double plain_share, tail_share, faults_share, sliding_share, shares[MAX_COMPONENTS];
    // The largest absolute normal score that the mixture's tail component gives a draw.
    double reach;
    // The mixture's tail component spreads one of a sample's first `tail_draws` (at least 1) draws.
    uint32_t tail_draws;
    uint32_t count, dimensions, pattern_count;
    RandomOffsetProposalPattern patterns[MAX_PATTERNS];
    FaultForcingDrawBias pushes[KEPT_SCORES];
} ProposalMixture;

// How many of a sample's first normal scores a sampler must keep.
PORTABLE uint32_t scores_to_keep(const ProposalMixture *mixture) {
    return mixture->faults_share > 0 || mixture->sliding_share > 0 ? KEPT_SCORES : SLOPED_DRAWS;
}

PORTABLE ProposalMixture *mixture_of(const SamplerOutputNormalization *proposal,
                                     const MonteCarloSlice *slice) {
    return (ProposalMixture *)(proposal + slice->outputs);
}

PORTABLE uint64_t component_bytes(uint32_t dimensions) {
    return MAX_PROFILES * sizeof(MixtureZScoreDensityHistogram) +
           dimensions * sizeof(DrawProposalDistribution);
}

PORTABLE MixtureZScoreDensityHistogram *profiles_of(const ProposalMixture *mixture,
                                                    uint32_t component) {
    return (MixtureZScoreDensityHistogram *)((char *)(mixture + 1) +
                                             component * component_bytes(mixture->dimensions));
}

PORTABLE DrawProposalDistribution *draw_proposal(const ProposalMixture *mixture, uint32_t component,
                                                 uint32_t draw) {
    return (DrawProposalDistribution *)(profiles_of(mixture, component) + MAX_PROFILES) + draw;
}

PORTABLE double profile_left(int bin) {
    return bin * PROFILE_WIDTH - PROFILE_REACH;
}

// The MixtureZScoreDensityHistogram bin of a normal score, which must lie within PROFILE_REACH of
// 0.
PORTABLE int profile_bin(double z) {
    int bin = (int)((z + PROFILE_REACH) / PROFILE_WIDTH);
    return bin < PROFILE_BINS ? bin : PROFILE_BINS - 1;
}

PORTABLE double profile_quantile(const MixtureZScoreDensityHistogram *profile, double u) {
    int bin = 0;
    for (int step = PROFILE_BINS / 2; step; step /= 2)
        bin += step & -(int)(profile->below[bin + step] <= u); // with no branch to mispredict
    double into_bin = (u - profile->below[bin]) / (profile->below[bin + 1] - profile->below[bin]);
    return profile_left(bin) + PROFILE_WIDTH * into_bin;
}

// The mixture component that a sample is drawn from, and that component's random choices for the
// sample.
typedef struct {
    int component;
    // The draw that the mixture's tail component spreads, or at which its sliding pattern starts.
    uint16_t place;
    uint16_t pattern; // which of the sliding component's patterns
    uint64_t coins;   // seeds the coin tosses by which the mixture's faults component picks faults
} MixtureComponentChoice;

PORTABLE MixtureComponentChoice origin_of(const ProposalMixture *mixture, uint64_t seed,
                                          uint64_t sample) {
    // The Philox counter 0xFFFFFFFF is free for choosing the mixture component, as no sample makes
    // so many draws.
    PhiloxBits bits = philox(seed, sample, 0xFFFFFFFF, 0);
    double rest = unit_double(bits.word[0], bits.word[1]) - mixture->tail_share;
    MixtureComponentChoice origin = {COMPONENT_TAIL, 0,
                                     (uint16_t)multiply_high(bits.word[3], mixture->pattern_count),
                                     (uint64_t)bits.word[2] << 32 | bits.word[3]};
    while (rest >= 0 && ++origin.component < (int)mixture->count)
        rest -= origin.component == COMPONENT_FAULTS    ? mixture->faults_share
                : origin.component == COMPONENT_SLIDING ? mixture->sliding_share
                                                        : mixture->shares[origin.component];
    if (rest >= 0)
        origin.component = COMPONENT_PLAIN;
    origin.place =
        (uint16_t)multiply_high(bits.word[2], origin.component == COMPONENT_TAIL
                                                  ? mixture->tail_draws
                                                  : mixture->patterns[origin.pattern].places);
    return origin;
}

// One draw of a sample, and the normal scores of the sample's earlier draws, `stride` apart.
typedef struct {
    uint32_t draw;
    const double *scores;
    uint64_t stride;
} DrawWithEarlierZScores;

// The normal score of the draw that a proposal's slope refers to, or 0 if there is no such draw.
PORTABLE double leader_score(const DrawProposalDistribution *axis, DrawWithEarlierZScores at) {
    return axis->lag && axis->lag <= at.draw ? at.scores[(at.draw - axis->lag) * at.stride] : 0;
}

// The logarithm of the factor by which a proposal's scale grows, to at most 1, with its leader's
// score. Measured in normal scores, a band of constant width between two uniform numbers widens as
// the normal density falls.
PORTABLE double log_flare(const DrawProposalDistribution *axis, double leader) {
    return axis->flares[leader > 0] ? fmin(leader * leader / 2, fmax(-axis->log_scale, 0.0)) : 0;
}

PORTABLE double axis_score(const DrawProposalDistribution *axis, double z,
                           DrawWithEarlierZScores at) {
    if (!axis->lag)
        return axis->mean + axis->scale * z;
    double leader = leader_score(axis, at);
    return axis->mean + axis->slope * leader + axis->scale * exp(log_flare(axis, leader)) * z;
}

PORTABLE double slide(const RandomOffsetProposalPattern *pattern, uint32_t offset, double z,
                      DrawWithEarlierZScores at) {
    for (uint32_t i = 0; i < pattern->count; i++)
        if (pattern->offsets[i] == offset)
            return axis_score(&pattern->axes[i], z, at);
    return z;
}

PORTABLE double tail_score(const ProposalMixture *mixture, double u) {
    return mixture->reach * (2 * u - 1);
}

PORTABLE_OUTLINED double maybe_push(const FaultForcingDrawBias *push, uint64_t coins, double u,
                                    double z) {
    if (push->chance == 0 || philox(coins, push->first, 0, 0).word[0] * 0x1p-32 >= push->chance)
        return z;
    return push->score + (push->scale > 0 ? push->scale * z : -log(u) / push->score);
}

// A draw's score under the sample's mixture component. u is the draw's uniform number, and z is the
// standard normal quantile of u.
PORTABLE double steer(const ProposalMixture *mixture, MixtureComponentChoice origin,
                      DrawWithEarlierZScores at, double u, double z) {
    uint32_t draw = at.draw;
    if (origin.component == COMPONENT_TAIL && draw == origin.place)
        return tail_score(mixture, u);
    if (origin.component == COMPONENT_FAULTS && draw < KEPT_SCORES)
        return maybe_push(&mixture->pushes[draw], origin.coins, u, z);
    if (origin.component == COMPONENT_SLIDING)
        return slide(&mixture->patterns[origin.pattern], draw - origin.place, z, at);
    if (origin.component < 0 || draw >= mixture->dimensions)
        return z;
    const DrawProposalDistribution *axis = draw_proposal(mixture, (uint32_t)origin.component, draw);
    if (axis->profile != NO_PROFILE)
        return profile_quantile(profiles_of(mixture, (uint32_t)origin.component) + axis->profile,
                                u);
    return axis_score(axis, z, at);
}

// The next four functions give, at a draw's normal score z, the logarithm of a learnt mixture
// component's density over the standard normal density.
PORTABLE double leaderless_log_ratio(const DrawProposalDistribution *axis, double z) {
    double own = (z - axis->mean) * axis->inverse_scale;
    return (z - own) * (z + own) / 2 - axis->log_scale;
}

PORTABLE double axis_log_ratio(const DrawProposalDistribution *axis, double z,
                               DrawWithEarlierZScores at) {
    if (!axis->lag)
        return leaderless_log_ratio(axis, z);
    double leader = leader_score(axis, at), flare = log_flare(axis, leader);
    double own = (z - (axis->mean + axis->slope * leader)) * axis->inverse_scale * exp(-flare);
    return (z - own) * (z + own) / 2 - axis->log_scale - flare;
}

PORTABLE double profile_log_ratio(const MixtureZScoreDensityHistogram *profile, double z) {
    double log_density = profile->log_densities[profile_bin(fabs(z) < PROFILE_REACH ? z : 0)];
    return fabs(z) < PROFILE_REACH ? z * z / 2 + log_density : -INFINITY;
}

PORTABLE double log_ratio(const ProposalMixture *mixture, uint32_t component,
                          DrawWithEarlierZScores at, double z) {
    const DrawProposalDistribution *axis = draw_proposal(mixture, component, at.draw);
    return axis->profile == NO_PROFILE
               ? axis_log_ratio(axis, z, at)
               : profile_log_ratio(profiles_of(mixture, component) + axis->profile, z);
}

// The uniform density of the mixture's tail component over the standard normal density, at the
// normal score z.
PORTABLE double tail_ratio(double reach, double z) {
    double square = z * z < reach * reach ? z * z : 0;
    double ratio = 1.2533141373155003 / reach * exp(square / 2);
    return z * z < reach * reach ? ratio : 0;
}

// The density of one sliding pattern over the standard normal density, for a whole
// sample whose normal scores lie `stride` apart.
PORTABLE double sliding_ratio(const RandomOffsetProposalPattern *pattern, const double *scores,
                              uint64_t stride, uint32_t draws) {
    double ratios = 0;
    for (uint32_t place = 0; place < pattern->places; place++) {
        double sum = 0;
        for (uint32_t i = 0; i < pattern->count && place + pattern->offsets[i] < draws; i++) {
            uint32_t draw = place + pattern->offsets[i];
            DrawWithEarlierZScores at = {draw, scores, stride};
            sum += axis_log_ratio(&pattern->axes[i], scores[draw * stride], at);
        }
        ratios += exp(sum);
    }
    return ratios / pattern->places;
}

// The density of a draw that the mixture's faults component biases, over the standard normal
// density, at the normal score z.
PORTABLE double push_ratio(const FaultForcingDrawBias *push, double z) {
    if (push->scale > 0) {
        double own = (z - push->score) / push->scale;
        return exp((z - own) * (z + own) / 2) / push->scale;
    }
    double rate = push->score, beyond = (z - push->score) * rate;
    return beyond < 0 ? 0 : fabs(rate) * exp(z * z / 2 + LOG_ROOT_TWO_PI - beyond);
}

// The density of the mixture's faults component over the standard normal density, for a whole
// sample whose normal scores lie `stride` apart.
PORTABLE double faults_ratio(const FaultForcingDrawBias *pushes, const double *scores,
                             uint64_t stride, uint32_t draws) {
    double ratio = 1;
    for (uint32_t first = 0; first < draws && first < KEPT_SCORES; first++) {
        if (pushes[first].chance == 0 || pushes[first].first != first)
            continue;
        double pushed = push_ratio(&pushes[first], scores[first * stride]);
        for (uint32_t draw = pushes[first].next; draw && draw < draws; draw = pushes[draw].next)
            pushed *= push_ratio(&pushes[draw], scores[draw * stride]);
        ratio *= 1 + pushes[first].chance * (pushed - 1);
    }
    return ratio;
}

// What a sampler keeps of a sample's draws in order to compute its importance weight. The items of
// each array lie `stride` apart.
typedef struct {
    uint32_t draws;
    // The density ratios of the mixture's tail component, summed over a sample's first `tail_draws`
    // draws.
    double tail_ratios;
    // Each learnt mixture component's log density ratio, summed over a sample's first `dimensions`
    // draws.
    const double *log_ratios;
    // The normal scores of the sample's first draws, as many as scores_to_keep says.
    const double *scores;
    uint64_t stride;
} SampleDensityRatioSums;

// A sample's importance weight: the standard normal density over the mixture's. A draw that the
// sample never made has a density ratio of 1.
PORTABLE double mixture_weight(const ProposalMixture *mixture, SampleDensityRatioSums trace) {
    uint32_t unmade = trace.draws < mixture->tail_draws ? mixture->tail_draws - trace.draws : 0;
    double density = mixture->plain_share +
                     mixture->tail_share * (trace.tail_ratios + unmade) / mixture->tail_draws;
    if (mixture->faults_share > 0)
        density += mixture->faults_share *
                   faults_ratio(mixture->pushes, trace.scores, trace.stride, trace.draws);
    for (uint32_t i = 0; mixture->sliding_share > 0 && i < mixture->pattern_count; i++)
        density += mixture->sliding_share / mixture->pattern_count *
                   sliding_ratio(&mixture->patterns[i], trace.scores, trace.stride, trace.draws);
    for (uint32_t component = 0; component < mixture->count; component++)
        density += mixture->shares[component] * exp(trace.log_ratios[component * trace.stride]);
    return 1 / density;
}
