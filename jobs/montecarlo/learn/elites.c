#include "jobs/montecarlo/learn/elites.h"

#include "base/cleanup.h"
#include "base/size.h"

enum { MIN_EQUAL_LEADERS = 16 };

// A few huge importances would dominate a fit, so the largest are capped at one value (Ionides,
// "Truncated importance sampling", 2008). That biases the next mixture a little, but no estimate.
// Scales the importances to at most 1, and returns how many are positive.
static size_t truncate_importances(double *importances, size_t count, double *scratch) {
    size_t positive = 0;
    for (size_t i = 0; i < count; i++) {
        scratch[positive] = importances[i];
        positive += importances[i] > 0;
    }
    if (!positive)
        return 0;
    size_t leaders = MIN(MAX((size_t)sqrt((double)positive), MIN_EQUAL_LEADERS), positive / 2 + 1);
    double cap = select_largest(scratch, positive, leaders - 1);
    for (size_t i = 0; i < count; i++)
        importances[i] = (importances[i] < cap ? importances[i] : cap) / cap;
    return positive;
}

// Systematic resampling: a sample's importance becomes the number of evenly spaced marks that fall
// on its part of the running sum.
static void resample(double *importances, size_t count, size_t marks) {
    double total = 0, passed = 0.5;
    for (size_t i = 0; i < count; i++)
        total += importances[i];
    for (size_t i = 0; i < count; i++) {
        if (importances[i] == 0)
            continue;
        passed += importances[i] * ((double)marks / total);
        importances[i] = (int)passed;
        passed -= importances[i];
    }
}

INLINED void draw_pair(uint64_t seed, uint64_t sample, uint32_t pair, double uniforms[2]) {
    PhiloxBits bits = philox(seed, sample, pair, 0);
    uniforms[0] = unit_double(bits.word[0], bits.word[1]);
    uniforms[1] = unit_double(bits.word[2], bits.word[3]);
}

double uniform_again(uint64_t seed, uint64_t sample, uint32_t draw) {
    double pair[2];
    draw_pair(seed, sample, draw / 2, pair);
    return pair[draw % 2];
}

// Converts uniform numbers to standard normal scores. The logarithm stays scalar, so that its bits
// do not depend on the host's vector width.
VECTORIZED static void normal_quantiles(const double *uniforms, uint32_t count, double *scores) {
    double depths[RARE_DIMENSIONS];
    for (uint32_t i = 0; i < count; i++)
        depths[i] = normal_depth(uniforms[i]);
#pragma omp simd
    for (uint32_t i = 0; i < count; i++)
        scores[i] = normal_centre(uniforms[i], depths[i]);
    for (uint32_t i = 0; i < count; i++)
        if (depths[i] >= NORMAL_TAIL)
            scores[i] = normal_tail(uniforms[i], depths[i]);
}

VECTORIZED void draw_again(const PilotRunSampleRecords *pilot, const ProposalMixture *mixture,
                           size_t sample, uint32_t draws, double *scores) {
    uint64_t seed = pilot->slice.seed, number = sample_number(&pilot->slice, sample, 0);
    double uniforms[RARE_DIMENSIONS];
#pragma omp simd simdlen(8)
    for (size_t pair = 0; pair < (draws + 1) / 2; pair++)
        draw_pair(seed, number, (uint32_t)pair, uniforms + 2 * pair);
    normal_quantiles(uniforms, draws, scores);
    MixtureComponentChoice origin = origin_of(mixture, seed, number);
    for (uint32_t draw = 0; draw < draws; draw++)
        scores[draw] = steer(mixture, origin, (DrawWithEarlierZScores){draw, scores, 1},
                             uniforms[draw], scores[draw]);
}

bool elites_pick(EliteSampleSet *elites, const PilotRunSampleRecords *pilot,
                 const ProposalMixture *mixture, double *importances, size_t most, Error *error) {
    *elites = (EliteSampleSet){0};
    AUTO_FREE double *scratch = malloc(pilot->count * sizeof *scratch);
    if (!scratch)
        return fail_no_memory(error);
    if (truncate_importances(importances, pilot->count, scratch) > most)
        resample(importances, pilot->count, most);
    for (size_t i = 0; i < pilot->count; i++)
        if (importances[i] > 0)
            elites->dimensions = MAX(elites->dimensions, pilot_record(pilot, i)->draws);
    elites->dimensions = MIN(elites->dimensions, mixture->dimensions);
    if (!elites->dimensions || !most)
        return true;
    elites->items = calloc(most, sizeof(EliteSample));
    elites->scores = calloc(most, elites->dimensions * sizeof(double));
    if (!elites->items || !elites->scores)
        return fail_no_memory(error);
    for (size_t i = 0; i < pilot->count && elites->count < most; i++) {
        if (!(importances[i] > 0))
            continue;
        double *scores = elites->scores + elites->count * elites->dimensions;
        uint32_t draws = MIN(pilot_record(pilot, i)->draws, elites->dimensions);
        draw_again(pilot, mixture, i, draws, scores);
        elites->items[elites->count++] = (EliteSample){importances[i], scores, draws, 0};
    }
    return true;
}

void elites_release(EliteSampleSet *elites) {
    free(elites->items);
    free(elites->scores);
}
