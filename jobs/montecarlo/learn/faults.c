#include "jobs/montecarlo/learn/faults.h"

#include <float.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "jobs/montecarlo/learn/fit.h"

// The most normal scores of draws to regenerate from the seed for each pilot run, since that blocks
// the front's event loop.
enum { MAX_SCORES = 1 << 15 };

#define NEAREST_THRESHOLD 1.0F
#define FAULTS_AT_ONCE 2.5 // the mean number of faults forced in a sample of the faults component

// A sample from the proposal mixture's tail component, which sends a single draw far into a tail.
typedef struct {
    size_t sample;
    uint32_t tail; // twice the index of the extreme draw, plus 1 for the upper tail
    float depth;   // the absolute standard normal score of the extreme draw
} OneTailComponentSample;

static size_t list_probes(const SingleDrawFaultThresholds *faults,
                          const PilotRunSampleRecords *pilot, const ProposalMixture *mixture,
                          OneTailComponentSample *probes) {
    size_t count = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        if (pilot_record(pilot, i)->component != COMPONENT_TAIL)
            continue;
        uint64_t seed = pilot->slice.seed, number = sample_number(&pilot->slice, i, 0);
        uint32_t draw = origin_of(mixture, seed, number).place;
        if (draw >= MIN(KEPT_SCORES, pilot_record(pilot, i)->draws) ||
            faults->thresholds[draw] != 0)
            continue;
        double z = tail_score(mixture, uniform_again(seed, number, draw));
        probes[count++] = (OneTailComponentSample){i, 2 * draw + (z > 0), (float)fabs(z)};
    }
    return count;
}

// Finds the single draws that cause one rare outcome. A draw does if all the TailSamples beyond
// some depth in that draw's tail have the outcome, and they are too many to be chance.
static void find_faults(SingleDrawFaultThresholds *faults, const RareEventSearchTargets *targets,
                        int index, const PilotRunSampleRecords *pilot,
                        const OneTailComponentSample *probes, size_t count) {
    const RareEventSearchTarget *target = &targets->items[index];
    float farthest_miss[2 * KEPT_SCORES] = {0};
    int hits_beyond[2 * KEPT_SCORES] = {0};
    for (const OneTailComponentSample *probe = probes; probe < probes + count; probe++)
        if (probe->depth > farthest_miss[probe->tail] &&
            !target_is_hit(targets, target, pilot, probe->sample))
            farthest_miss[probe->tail] = probe->depth;
    for (const OneTailComponentSample *probe = probes; probe < probes + count; probe++)
        hits_beyond[probe->tail] += probe->depth > farthest_miss[probe->tail];
    for (int tail = 0; tail < 2 * KEPT_SCORES; tail++) {
        float *threshold = &faults->thresholds[tail / 2];
        float depth = fmaxf(farthest_miss[tail], NEAREST_THRESHOLD);
        if (!hits_beyond[tail] || pow(target->plain_rate + 0.002, hits_beyond[tail]) > 1e-4 ||
            (*threshold != 0 && fabsf(*threshold) < depth))
            continue;
        faults->count += *threshold == 0;
        faults->targets[tail / 2] = index;
        *threshold = tail % 2 ? depth : -depth;
    }
}

// Moves a fault's threshold outward wherever a draw's normal score beyond it did not cause the
// fault. The mixture's faults component puts its scores just past the thresholds, so they show
// closely where each fault begins.
static void tighten(SingleDrawFaultThresholds *faults, const RareEventSearchTargets *targets,
                    const PilotRunSampleRecords *pilot, const ProposalMixture *mixture) {
    double scores[KEPT_SCORES];
    for (size_t i = 0, drawn = 0; i < pilot->count && drawn < MAX_SCORES; i++) {
        if (pilot_record(pilot, i)->component != COMPONENT_FAULTS)
            continue;
        uint32_t draws = MIN(pilot_record(pilot, i)->draws, KEPT_SCORES);
        draw_again(pilot, mixture, i, draws, scores);
        drawn += draws;
        for (uint32_t draw = 0; draw < draws; draw++) {
            float *threshold = &faults->thresholds[draw];
            if (*threshold != 0 && scores[draw] / *threshold > 1 &&
                !target_is_hit(targets, &targets->items[faults->targets[draw]], pilot, i))
                *threshold = (float)scores[draw];
        }
    }
}

bool faults_update(SingleDrawFaultThresholds *faults, const RareEventSearchTargets *targets,
                   const PilotRunSampleRecords *pilot, const ProposalMixture *mixture,
                   Error *error) {
    AUTO_FREE OneTailComponentSample *probes = calloc(pilot->count, sizeof *probes);
    if (!probes)
        return fail_no_memory(error);
    tighten(faults, targets, pilot, mixture);
    size_t count = list_probes(faults, pilot, mixture, probes);
    for (int i = 0; i < targets->once_count; i++)
        if (targets->items[i].plain_rate < UNLIKELY)
            find_faults(faults, targets, i, pilot, probes, count);
    return true;
}

static bool has_own_cause(const RareEventSearchTargets *targets,
                          const RareEventSearchTarget *target) {
    return target->state == TARGET_REACHED &&
           !targets->program->comparisons[target->comparison].repeats;
}

bool faults_are_several(const SingleDrawFaultThresholds *faults,
                        const RareEventSearchTargets *targets) {
    int reached = 0;
    for (const RareEventSearchTarget *target = targets->items;
         target < targets->items + targets->once_count; target++)
        reached += has_own_cause(targets, target);
    return faults->count > 1 || reached > 1;
}

// If the mixture component fitted to a rare outcome shifts several draws, makes one fault of the
// draws that no other fault has, and returns true. Until set_chances runs, a
// FaultForcingDrawBias's `chance` holds the fault's own probability.
static bool write_from_component(const SingleDrawFaultThresholds *faults,
                                 const RareEventSearchTargets *targets, int index,
                                 ProposalMixture *mixture) {
    const RareEventSearchTarget *target = &targets->items[index];
    uint16_t draws[KEPT_SCORES];
    FaultForcingDrawBias found[KEPT_SCORES];
    int count = 0, moved = 0;
    for (uint16_t draw = 0; draw < KEPT_SCORES && draw < mixture->tail_draws; draw++) {
        const DrawProposalDistribution *axis =
            draw_proposal(mixture, (uint32_t)target->first_component, draw);
        double mean = proposal_centre(axis);
        moved += fabs(mean) >= MOVED;
        bool is_free = mixture->pushes[draw].chance == 0 &&
                       (faults->thresholds[draw] == 0 || faults->targets[draw] == index);
        if (fabs(mean) < MOVED || !is_free)
            continue;
        draws[count] = draw;
        found[count++] =
            (FaultForcingDrawBias){(float)larger(target->probability, FLT_MIN), (float)mean,
                                   (float)fmin(larger(axis->scale, MIN_COPIED_SCALE), 1), draws[0]};
    }
    for (int i = 0; moved > 1 && i < count; i++) {
        found[i].next = i + 1 < count ? draws[i + 1] : 0;
        mixture->pushes[draws[i]] = found[i];
    }
    return moved > 1;
}

static double chance_of(const FaultForcingDrawBias *push, double power) {
    return push->chance > 0 ? fmin(pow(push->chance, power), 0.5) : 0;
}

// Sets the chance of forcing each fault (an unlikely outcome of a comparison) to the fault's
// probability raised to a common power. So sets of faults that are equally likely are sampled about
// equally often, whatever their sizes. Returns the number of faults.
static int set_chances(FaultForcingDrawBias *pushes) {
    double power = 1, sum = 0;
    while (sum < FAULTS_AT_ONCE && power > 0.02) {
        power *= 0.9;
        sum = 0;
        for (int draw = 0; draw < KEPT_SCORES; draw++)
            sum += pushes[draw].first == draw ? chance_of(&pushes[draw], power) : 0;
    }
    int count = 0;
    for (int draw = 0; draw < KEPT_SCORES; draw++) {
        pushes[draw].chance = (float)(ceil(chance_of(&pushes[draw], power) * 0x1p24) * 0x1p-24);
        count += pushes[draw].chance > 0 && pushes[draw].first == draw;
    }
    return count;
}

// Comparisons early in the formula, whose outcomes are last in `targets`, claim draws for their
// faults first, because a later comparison may only be counting the earlier ones' faults.
int faults_write(const SingleDrawFaultThresholds *faults, const RareEventSearchTargets *targets,
                 ProposalMixture *mixture) {
    bool takes_several_draws[2 * MAX_COMPARISONS] = {0};
    for (int i = targets->once_count - 1; i >= 0; i--) {
        const RareEventSearchTarget *target = &targets->items[i];
        if (has_own_cause(targets, target) && target->first_component < target->end_component)
            takes_several_draws[i] = write_from_component(faults, targets, i, mixture);
    }
    for (uint16_t draw = 0; draw < KEPT_SCORES; draw++) {
        float threshold = faults->thresholds[draw];
        if (threshold != 0 && !takes_several_draws[faults->targets[draw]] &&
            mixture->pushes[draw].chance == 0)
            mixture->pushes[draw] =
                (FaultForcingDrawBias){(float)normal_cdf(-fabsf(threshold)), threshold, 0, draw};
    }
    return set_chances(mixture->pushes);
}
