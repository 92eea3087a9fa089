// Fits a mixture component's profiles: histograms of scores (ScoreHistogram), each the proposal
// distribution of many draws.
//
// A normal proposal fits a draw badly if the event needs the draw past a threshold, or needs only
// some of many draws to be extreme, as with loan defaults, dice and the steps of a random walk.
// Such draws come from loops and are alike, so together they have enough elite scores to fill a
// histogram.
#pragma once

#include "jobs/montecarlo/learn/cluster.h"

// Switches each of the component's draws to a MixtureZScoreDensityHistogram, if that fits the
// cluster better than the draw's normal proposal, which must already be fitted.
bool fit_profiles(ProposalMixture *mixture, uint32_t component, const EliteSampleCluster *cluster,
                  uint32_t dimensions, Error *error);

// Makes a profile from the probability of each of its bins.
void write_profile(MixtureZScoreDensityHistogram *profile, const double chances[PROFILE_BINS]);
