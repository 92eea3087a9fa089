// Where a grid of VEGAS has too few samples, as the search's last pilot shows.
//
// A grid's own samples cannot show what they miss, such as the flank of a peak that has fallen into
// a very wide bin. But the weight that the grid would give to any other sample can be worked out.
#pragma once

#include "jobs/montecarlo/learn/search.h"
#include "jobs/montecarlo/learn/vegas.h"

// Fills in `vegas->blind_spots`. Without a pilot of each sampler it leaves them as they are.
void find_blind_spots(VegasLearner *vegas, const RareEventSearch *search);

// The error that they add to the mean of so many samples, if those are likely to have missed them.
double error_of_blind_spots(const GridBlindSpots *spots, double samples);
