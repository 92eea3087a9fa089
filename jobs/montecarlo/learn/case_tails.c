#include "jobs/montecarlo/learn/case_tails.h"

#include "base/size.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum { MIN_TAIL_SAMPLES = 16, NEAREST_MISSES = 12 };

#define USUAL_SHARE (1.0 / 24)
#define MAX_SHARE 0.5 // a larger share of the samples is no tail
// The nearest misses are at the edge of a condition if they lie less than this share as deep in it
// as all of the case's samples do.
#define EDGE_DEPTH 0.25
#define STRONG_CORRELATION 0.9

// Adds a sample to `members`, and its closeness to `scratch`, if it is in the case and ran the
// comparison. If `within` is NULL, every sample is in it.
static void offer_member(CaseSamples *samples, const SampleCase *within, uint32_t sample) {
    PilotSampleList *members = &samples->members;
    members->items[members->count] = sample;
    samples->scratch[members->count] = samples->closenesses[sample];
    members->count +=
        isfinite(samples->closenesses[sample]) &&
        (!within || is_in_case(within, samples->pilot, pilot_record(samples->pilot, sample)));
}

static size_t list_members(CaseSamples *samples, const SampleCase *within) {
    samples->members.count = 0;
    for (size_t i = 0; i < samples->plain.count; i++)
        offer_member(samples, within, samples->plain.items[i]);
    for (uint32_t i = 0; within && samples->rare_case && i < samples->pilot->count; i++)
        if (target_owns(samples->rare_case, pilot_record(samples->pilot, i)->component))
            offer_member(samples, within, i);
    return samples->members.count;
}

CaseTail case_tail(CaseSamples *samples, const SampleCase *within, double share) {
    size_t count = list_members(samples, within);
    if (share == 0)
        share = larger(USUAL_SHARE, MIN_TAIL_SAMPLES / (double)MAX(count, 1));
    double chance = within && samples->rare_case ? samples->rare_case->probability
                                                 : (double)count / (double)samples->plain.count;
    return (CaseTail){count, chance, share,
                      fit_tail(samples->scratch, share <= MAX_SHARE ? count : 0, share)};
}

CaseTail whole_tail(CaseSamples *samples, double share) {
    return share == samples->whole.share || share > MAX_SHARE ? samples->whole
                                                              : case_tail(samples, NULL, share);
}

void case_samples_start(CaseSamples *samples, const RareEventSearchTargets *targets,
                        const RareEventSearchTarget *outcome) {
    samples->rare_case = NULL;
    list_plain_samples(samples->pilot, &samples->plain);
    target_closenesses(targets, outcome, samples->pilot, samples->closenesses);
    samples->whole = case_tail(samples, NULL, 0);
}

double share_of_near_misses(CaseSamples *samples, const SampleCase *within) {
    size_t count = list_members(samples, within), near = 0;
    for (size_t i = 0; i < count; i++)
        near += samples->scratch[i] > samples->whole.fit.level;
    return (double)near / (samples->whole.share * (double)samples->whole.count);
}

// Whether the members that came as close as `level` lie at the edge of a condition.
static bool lie_at_edge(const CaseSamples *samples, CaseCondition condition, double level) {
    double depths = 0, depths_of_nearest = 0, nearest = 0;
    for (size_t i = 0; i < samples->members.count; i++) {
        uint32_t sample = samples->members.items[i];
        double depth =
            condition_depth(condition, samples->pilot, pilot_record(samples->pilot, sample));
        bool is_near = samples->closenesses[sample] >= level;
        depths += depth;
        depths_of_nearest += is_near ? depth : 0;
        nearest += is_near;
    }
    return depths_of_nearest / nearest < EDGE_DEPTH * depths / (double)samples->members.count;
}

// Whether the members come closer to the outcome just as they come nearer to a condition's edge.
static bool gain_towards_edge(const CaseSamples *samples, CaseCondition condition) {
    Moments depths = {0}, closenesses = {0};
    double products = 0;
    for (size_t i = 0; i < samples->members.count; i++) {
        uint32_t sample = samples->members.items[i];
        double depth =
            condition_depth(condition, samples->pilot, pilot_record(samples->pilot, sample));
        double step = depth - depths.mean; // Welford's update of a covariance
        depths = merge_moments(depths, (Moments){.count = 1, .mean = depth});
        closenesses =
            merge_moments(closenesses, (Moments){.count = 1, .mean = samples->closenesses[sample]});
        products += step * (samples->closenesses[sample] - closenesses.mean);
    }
    return products < -STRONG_CORRELATION * depths.spread * closenesses.spread;
}

bool is_held_back(CaseSamples *samples, const SampleCase *within) {
    size_t count = list_members(samples, within);
    double level = select_largest(samples->scratch, count, MIN(NEAREST_MISSES, count) - 1);
    for (int i = 0; i <= is_pair(within); i++)
        if (lie_at_edge(samples, within->conditions[i], level) ||
            gain_towards_edge(samples, within->conditions[i]))
            return true;
    return false;
}
