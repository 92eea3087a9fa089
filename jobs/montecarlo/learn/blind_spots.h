// Finds the regions that a VEGAS grid undersamples, using the last pilot run of the rare-event
// search.
//
// A grid's own samples cannot show what they miss, such as the flank of a peak that has fallen into
// a very wide bin. But the importance weight that the grid would give to any of the search's
// samples can be computed.
#pragma once

#include "jobs/montecarlo/learn/search.h"
#include "jobs/montecarlo/learn/vegas.h"

// Fills in `vegas->blind_spots`, the regions that the VEGAS grid undersamples. Does nothing unless
// both VEGAS and the rare-event search have a finished pilot run.
void find_blind_spots(VegasLearner *vegas, const RareEventSearch *search);

// The error that a VEGAS grid's blind spots (undersampled regions) add to the mean of `samples`
// samples, or 0 if so many samples are likely to cover them.
double error_of_blind_spots(const VegasUndersampledRegions *spots, double samples);
