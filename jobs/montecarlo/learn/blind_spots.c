#include "jobs/montecarlo/learn/blind_spots.h"

#include "base/size.h"
#include "jobs/montecarlo/learn/elites.h"
#include "kernels/montecarlo/samplers/grid.h"

// The most standard normal scores of draws that are regenerated from the seed.
enum { MAX_SCORES = 1 << 15 };

// A sample cannot mark a VEGAS grid's blind spot if its weighted distance from the output's median
// is below this share of the mean distance.
#define MIN_SHARE 1e-3

static double offset_of(const RareEventSearch *search, size_t sample, uint32_t output) {
    return pilot_offset(&search->pilot, sample, output, search->findings[output].centre);
}

// Whether a sample of the rare-event search contributes noticeably to a concentrated output
// (pilot.h). For other outputs, the VEGAS run's unsteered samples are protection enough.
static bool matters(const RareEventSearch *search, size_t sample) {
    double weight = pilot_record(&search->pilot, sample)->weight;
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        const PilotRunOutputStatistics *summary = &search->findings[output].summary;
        if (offset_of(search, sample, output) * weight > MIN_SHARE * summary->mass &&
            is_concentrated(summary))
            return true;
    }
    return false;
}

static double weight_on_grid(const VegasLearner *vegas, const RareEventSearch *search,
                             size_t sample) {
    uint32_t draws = MIN(pilot_record(&search->pilot, sample)->draws, vegas->slice.dimensions);
    double scores[VEGAS_DIMENSIONS], jacobian = 1;
    draw_again(&search->pilot, search_mixture(search), sample, draws, scores);
    const VegasGridBin *bins = grid_of(vegas->proposal, &vegas->slice);
    for (uint32_t draw = 0; draw < draws; draw++, bins += VEGAS_BINS)
        jacobian *= bins[bin_holding(bins, normal_cdf(scores[draw]))].width * VEGAS_BINS;
    return grid_weight(&vegas->slice, jacobian);
}

// Adds a sample of the rare-event search to the blind spots of each output for which the VEGAS grid
// would give it an outsize weighted value. `chance` is the probability that the sample represents.
static void add_sample(VegasLearner *vegas, const RareEventSearch *search, size_t sample,
                       double chance) {
    double weight = weight_on_grid(vegas, search, sample);
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        double offset = offset_of(search, sample, output);
        VegasUndersampledRegions *spots = &vegas->blind_spots[output];
        if (offset * weight > 2 * vegas->summaries[output].largest_weighted) {
            spots->mass += offset * chance;
            spots->deviation = hypot(spots->deviation, offset * sqrt(weight * chance));
        }
    }
}

void find_blind_spots(VegasLearner *vegas, const RareEventSearch *search) {
    const PilotRunSampleRecords *pilot = &search->pilot;
    if (!pilot->count || !vegas->pilot.count)
        return;
    memset(vegas->blind_spots, 0, search->slice.outputs * sizeof(VegasUndersampledRegions));
    // To bound the work, only the pilot run's first samples are used. They are a shorter pilot run,
    // which is just as valid.
    size_t end = 0;
    for (size_t scores = 0; end < pilot->count && scores < MAX_SCORES; end++)
        scores += matters(search, end) ? vegas->slice.dimensions + 4 : 0;
    for (size_t i = 0; i < end; i++)
        if (matters(search, i))
            add_sample(vegas, search, i, pilot_record(pilot, i)->weight / (double)end);
}

double error_of_blind_spots(const VegasUndersampledRegions *spots, double samples) {
    double error = spots->deviation / sqrt(samples);
    return spots->mass < sqrt(FEW_HITS) * error ? fmin(error, spots->mass) : 0;
}
