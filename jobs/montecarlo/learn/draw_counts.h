// Histograms of how many draws the samples of a pilot run made.
//
// A mixture component steers draws by their index in the sample. If a formula makes a random number
// of draws, the same event can occur at several indices, and the search may keep some and lose the
// others. The sign of this is that samples with certain draw counts came near the event early in
// the search, but no longer hit it later.
#pragma once

#include "jobs/montecarlo/learn/pilot.h"

enum { DRAW_COUNT_CLASSES = 32 };

// The summed importance weights of some samples, by the number of draws that each made.
typedef struct {
    // The summed importance weights, indexed by a sample's number of draws modulo
    // DRAW_COUNT_CLASSES.
    double weights[DRAW_COUNT_CLASSES];
    double total;
} DrawsPerSampleHistogram;

DrawsPerSampleHistogram draw_counts_of(const PilotRunSampleRecords *pilot,
                                       const PilotSampleList *samples);

// Whether the samples with some number of draws make a good share of a rare outcome's near misses,
// but hardly any of its hits. If nearly all near misses made the same number of draws, there was no
// other index to lose: the outcome itself changes the count, as the first operand of `or` does.
bool draw_counts_have_gap(const DrawsPerSampleHistogram *near_misses,
                          const DrawsPerSampleHistogram *hits);

// The total variation distance of two histograms: 0 if they have the same shares, and 1 if they
// have no class in common. It is NaN if one is empty.
double draw_counts_distance(const DrawsPerSampleHistogram *a, const DrawsPerSampleHistogram *b);
