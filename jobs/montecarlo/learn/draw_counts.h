// How some of a pilot's samples divide by the number of draws that they made.
//
// A component steers draws by their position. Where a formula makes a random number of draws, one
// event lies at several positions, and the search may keep some and lose the others. Then samples
// with some counts of draws came near the event early in the search, but have no part in it later.
#pragma once

#include "jobs/montecarlo/learn/pilot.h"

enum { DRAW_COUNT_CLASSES = 32 };

typedef struct {
    double weights[DRAW_COUNT_CLASSES]; // by the count modulo DRAW_COUNT_CLASSES
    double total;
} DrawCountHistogram;

void draw_counts_add(DrawCountHistogram *histogram, const SampleRecord *record);

// Whether a class with a good share of the near misses has hardly any of the hits.
bool draw_counts_have_gap(const DrawCountHistogram *near_misses, const DrawCountHistogram *hits);
