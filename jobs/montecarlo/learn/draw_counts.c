#include "jobs/montecarlo/learn/draw_counts.h"

#define GOOD_SHARE 0.04
// The rare-event search has lost the samples with some number of draws if their share of an
// outcome's hits is this many times smaller than their share of the near misses.
#define LARGE_DROP 5

DrawsPerSampleHistogram draw_counts_of(const PilotRunSampleRecords *pilot,
                                       const PilotSampleList *samples) {
    DrawsPerSampleHistogram histogram = {0};
    for (size_t i = 0; i < samples->count; i++) {
        const PilotSampleRecord *record = pilot_record(pilot, samples->items[i]);
        histogram.weights[record->draws % DRAW_COUNT_CLASSES] += record->weight;
        histogram.total += record->weight;
    }
    return histogram;
}

bool draw_counts_have_gap(const DrawsPerSampleHistogram *near_misses,
                          const DrawsPerSampleHistogram *hits) {
    for (int i = 0; near_misses->total > 0 && i < DRAW_COUNT_CLASSES; i++) {
        double share = near_misses->weights[i] / near_misses->total;
        if (share > GOOD_SHARE && share < 1 - GOOD_SHARE &&
            hits->weights[i] * LARGE_DROP < share * hits->total)
            return true;
    }
    return false;
}

double draw_counts_distance(const DrawsPerSampleHistogram *a, const DrawsPerSampleHistogram *b) {
    double sum = 0;
    for (int i = 0; i < DRAW_COUNT_CLASSES; i++)
        sum += fabs(a->weights[i] / a->total - b->weights[i] / b->total);
    return sum / 2;
}
