// How `rare` places a draw. The CPU and the GPU share this text.
//
// Every draw is a standard normal score, which the formula's distribution then maps to a value. A
// sample takes all its scores from one component of a mixture:
//
//   plain    leaves them alone. Its share bounds every weight, as in samplers/grid.h.
//   tail     spreads one draw, picked at random, evenly out to `reach`. This visits every decade of
//            every draw's tails, with nothing to learn, and suits events that one draw can cause.
//   faults   tosses a coin for each unlikely outcome, and pushes the draws that cause it if that
//            wins. This is failure biasing: it finds the few faults that together fail a system.
//   learnt   gives each draw a mean and a scale, or a histogram that it shares with draws like it.
//            The mean may follow the draw before. Each separate cause of an event has such a one.
//   sliding  moves a few draws as a learnt one does, but at a random place among the draws. The
//            turns of a loop are often more causes than could each be learnt, and all alike.
//
// The weight is the plain density over the whole mixture's, for the draws that the sample made.
#pragma once

#include "formula/quantiles.h"
#include "kernels/montecarlo/slice.h"

#define MAX_COMPONENTS 32
#define FULL_REACH 8.2 // the score of 2^-53, which is as far as a plain draw can go

#define MAX_PATTERN 16  // draws that the sliding component moves
#define KEPT_SCORES 256 // the sliding and the faults component work on so many first draws

#define MAX_PROFILES 4 // in one component
#define PROFILE_BINS 128
#define PROFILE_REACH 8.0 // the bins lie evenly between this score and its negative
#define PROFILE_WIDTH (2 * PROFILE_REACH / PROFILE_BINS)
#define LOG_ROOT_TWO_PI 0.9189385332046728

enum { NO_PROFILE = -1 };
// The learnt components count from 0.
enum { COMPONENT_PLAIN = -4, COMPONENT_TAIL, COMPONENT_FAULTS, COMPONENT_SLIDING };

// What a learnt component does to one draw.
typedef struct {
    double mean, slope; // the score's centre is `mean` plus `slope` times the score before it
    double scale, inverse_scale, log_scale;
    int profile; // which of the component's Profiles takes the place of those, or NO_PROFILE
} DrawProposal;

// A histogram of scores.
typedef struct {
    double below[PROFILE_BINS + 1];     // the chance of all earlier bins
    double log_densities[PROFILE_BINS]; // plus LOG_ROOT_TWO_PI
} ScoreHistogram;

// What the sliding component does.
typedef struct {
    uint32_t count, places;         // its first draw is one of so many first ones
    uint32_t offsets[MAX_PATTERN];  // of its draws from that one
    DrawProposal axes[MAX_PATTERN]; // with no profile
} SlidingPattern;

// What the faults component does to one draw. The draws of one fault are pushed together.
typedef struct {
    float chance; // of the push, a multiple of 2^-24; 0 for a draw that is part of no fault
    // A pushed score has this mean and scale. With a scale of 0 it lies beyond `score` instead, by
    // an exponential distance, much as a plain score that passes a threshold does.
    float score, scale;
    uint16_t first, next; // the fault's first draw, and its next one or 0
} FaultBias;

// After it stand the learnt components: each is MAX_PROFILES Profiles and then `dimensions` Axes.
typedef struct {
    double plain_share, tail_share, faults_share, sliding_share, shares[MAX_COMPONENTS]; // sum to 1
    double reach;
    uint32_t tail_draws; // the tail component picks among this many first draws; at least 1
    uint32_t count, dimensions;
    SlidingPattern pattern;
    FaultBias pushes[KEPT_SCORES];
} ProposalMixture;

PORTABLE bool needs_scores(const ProposalMixture *mixture) {
    return mixture->faults_share > 0 || mixture->sliding_share > 0;
}

PORTABLE ProposalMixture *mixture_of(const OutputScale *proposal, const SampleRange *slice) {
    return (ProposalMixture *)(proposal + slice->outputs);
}

PORTABLE uint64_t component_bytes(uint32_t dimensions) {
    return MAX_PROFILES * sizeof(ScoreHistogram) + dimensions * sizeof(DrawProposal);
}

PORTABLE ScoreHistogram *profiles_of(const ProposalMixture *mixture, uint32_t component) {
    return (ScoreHistogram *)((char *)(mixture + 1) +
                              component * component_bytes(mixture->dimensions));
}

PORTABLE DrawProposal *axis_of(const ProposalMixture *mixture, uint32_t component, uint32_t draw) {
    return (DrawProposal *)(profiles_of(mixture, component) + MAX_PROFILES) + draw;
}

PORTABLE double profile_left(int bin) {
    return bin * PROFILE_WIDTH - PROFILE_REACH;
}

// For a score within PROFILE_REACH.
PORTABLE int profile_bin(double z) {
    int bin = (int)((z + PROFILE_REACH) / PROFILE_WIDTH);
    return bin < PROFILE_BINS ? bin : PROFILE_BINS - 1;
}

PORTABLE double profile_quantile(const ScoreHistogram *profile, double u) {
    int bin = 0;
    for (int step = PROFILE_BINS / 2; step; step /= 2)
        bin += profile->below[bin + step] <= u ? step : 0;
    double into_bin = (u - profile->below[bin]) / (profile->below[bin + 1] - profile->below[bin]);
    return profile_left(bin) + PROFILE_WIDTH * into_bin;
}

// Where a sample comes from.
typedef struct {
    int component;
    uint32_t place; // the draw that the tail component spreads, or that the pattern starts at
    uint64_t coins; // the seed of the faults component's tosses
} SampleOrigin;

PORTABLE SampleOrigin origin_of(const ProposalMixture *mixture, uint64_t seed, uint64_t sample) {
    PhiloxBits bits = philox(seed, sample, 0xFFFFFFFF, 0); // no sample makes so many draws
    double rest = unit_double(bits.word[0], bits.word[1]) - mixture->tail_share;
    SampleOrigin origin = {COMPONENT_TAIL, 0, (uint64_t)bits.word[2] << 32 | bits.word[3]};
    while (rest >= 0 && ++origin.component < (int)mixture->count)
        rest -= origin.component == COMPONENT_FAULTS    ? mixture->faults_share
                : origin.component == COMPONENT_SLIDING ? mixture->sliding_share
                                                        : mixture->shares[origin.component];
    if (rest >= 0)
        origin.component = COMPONENT_PLAIN;
    origin.place =
        multiply_high(bits.word[2], origin.component == COMPONENT_TAIL ? mixture->tail_draws
                                                                       : mixture->pattern.places);
    return origin;
}

PORTABLE double axis_score(const DrawProposal *axis, double z, double previous) {
    return axis->mean + axis->slope * previous + axis->scale * z;
}

PORTABLE double slide(const SlidingPattern *pattern, uint32_t offset, double z, double previous) {
    for (uint32_t i = 0; i < pattern->count; i++)
        if (pattern->offsets[i] == offset)
            return axis_score(&pattern->axes[i], z, previous);
    return z;
}

PORTABLE double tail_score(const ProposalMixture *mixture, double u) {
    return mixture->reach * (2 * u - 1);
}

PORTABLE_OUTLINED double maybe_push(const FaultBias *push, uint64_t coins, double u, double z) {
    if (push->chance == 0 || philox(coins, push->first, 0, 0).word[0] * 0x1p-32 >= push->chance)
        return z;
    return push->score + (push->scale > 0 ? push->scale * z : -log(u) / push->score);
}

// The score of a draw whose uniform number is u, and whose plain score is z. `previous` is the
// score of the draw before, or 0.
PORTABLE double steer(const ProposalMixture *mixture, SampleOrigin origin, uint32_t draw, double u,
                      double z, double previous) {
    if (origin.component == COMPONENT_TAIL && draw == origin.place)
        return tail_score(mixture, u);
    if (origin.component == COMPONENT_FAULTS && draw < KEPT_SCORES)
        return maybe_push(&mixture->pushes[draw], origin.coins, u, z);
    if (origin.component == COMPONENT_SLIDING)
        return slide(&mixture->pattern, draw - origin.place, z, previous);
    if (origin.component < 0 || draw >= mixture->dimensions)
        return z;
    const DrawProposal *axis = axis_of(mixture, (uint32_t)origin.component, draw);
    if (axis->profile != NO_PROFILE)
        return profile_quantile(profiles_of(mixture, (uint32_t)origin.component) + axis->profile,
                                u);
    return axis_score(axis, z, previous);
}

// These give the logarithm of a learnt component's density over the plain one, at a draw's score.
PORTABLE double axis_log_ratio(const DrawProposal *axis, double z, double previous) {
    double own = (z - (axis->mean + axis->slope * previous)) * axis->inverse_scale;
    return (z - own) * (z + own) / 2 - axis->log_scale;
}

PORTABLE double profile_log_ratio(const ScoreHistogram *profile, double z) {
    double log_density = profile->log_densities[profile_bin(fabs(z) < PROFILE_REACH ? z : 0)];
    return fabs(z) < PROFILE_REACH ? z * z / 2 + log_density : -INFINITY;
}

PORTABLE double log_ratio(const ProposalMixture *mixture, uint32_t component, uint32_t draw,
                          double z, double previous) {
    const DrawProposal *axis = axis_of(mixture, component, draw);
    return axis->profile == NO_PROFILE
               ? axis_log_ratio(axis, z, previous)
               : profile_log_ratio(profiles_of(mixture, component) + axis->profile, z);
}

// The even density over the plain one.
PORTABLE double tail_ratio(double reach, double z) {
    double square = z * z < reach * reach ? z * z : 0;
    double ratio = 1.2533141373155003 / reach * exp(square / 2);
    return z * z < reach * reach ? ratio : 0;
}

// The sliding component's density over the plain one. The sample's scores lie `stride` apart.
PORTABLE double sliding_ratio(const SlidingPattern *pattern, const double *scores, uint64_t stride,
                              uint32_t draws) {
    double ratios = 0;
    for (uint32_t place = 0; place < pattern->places; place++) {
        double sum = 0;
        for (uint32_t i = 0; i < pattern->count && place + pattern->offsets[i] < draws; i++) {
            uint32_t draw = place + pattern->offsets[i];
            sum += axis_log_ratio(&pattern->axes[i], scores[draw * stride],
                                  draw ? scores[(draw - 1) * stride] : 0);
        }
        ratios += exp(sum);
    }
    return ratios / pattern->places;
}

// A pushed score's density over the plain one.
PORTABLE double push_ratio(const FaultBias *push, double z) {
    if (push->scale > 0) {
        double own = (z - push->score) / push->scale;
        return exp((z - own) * (z + own) / 2) / push->scale;
    }
    double rate = push->score, beyond = (z - push->score) * rate;
    return beyond < 0 ? 0 : fabs(rate) * exp(z * z / 2 + LOG_ROOT_TWO_PI - beyond);
}

// As sliding_ratio, for the faults component.
PORTABLE double faults_ratio(const FaultBias *pushes, const double *scores, uint64_t stride,
                             uint32_t draws) {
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

// What a sampler has kept of a sample's draws. The items of each array lie `stride` apart.
typedef struct {
    uint32_t draws;
    double tail_ratios;       // summed over the first `tail_draws` draws
    const double *log_ratios; // for each learnt component, summed over the first `dimensions`
    const double *scores;     // of the first KEPT_SCORES, if the mixture needs_scores
    uint64_t stride;
} SampleTrace;

// A draw that the sample never made has the ratio 1.
PORTABLE double mixture_weight(const ProposalMixture *mixture, SampleTrace trace) {
    uint32_t unmade = trace.draws < mixture->tail_draws ? mixture->tail_draws - trace.draws : 0;
    double density = mixture->plain_share +
                     mixture->tail_share * (trace.tail_ratios + unmade) / mixture->tail_draws;
    if (mixture->faults_share > 0)
        density += mixture->faults_share *
                   faults_ratio(mixture->pushes, trace.scores, trace.stride, trace.draws);
    if (mixture->sliding_share > 0)
        density += mixture->sliding_share *
                   sliding_ratio(&mixture->pattern, trace.scores, trace.stride, trace.draws);
    for (uint32_t component = 0; component < mixture->count; component++)
        density += mixture->shares[component] * exp(trace.log_ratios[component * trace.stride]);
    return 1 / density;
}
