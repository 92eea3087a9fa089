#include "jobs/montecarlo/learn/draw_counts.h"

#define GOOD_SHARE 0.04
// The rare-event search has lost the samples with some number of draws if their share of an
// outcome's hits is this many times smaller than their share of the near misses.
#define LARGE_DROP 5

void draw_counts_add(DrawsPerSampleHistogram *histogram, const PilotSampleRecord *record) {
    histogram->weights[record->draws % DRAW_COUNT_CLASSES] += record->weight;
    histogram->total += record->weight;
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
