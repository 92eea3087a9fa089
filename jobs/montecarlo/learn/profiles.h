// Fits a component's Profiles: histograms of scores that many draws share.
//
// A mean and a scale describe a draw badly where the event needs it past a threshold, or needs only
// some of many draws to be extreme, as with defaults, dice and the steps of a walk. Such draws come
// from loops and are alike, so together they have enough elites to fill a histogram.
#pragma once

#include "jobs/montecarlo/learn/cluster.h"

// The component's Axes must be set. Each that a ScoreHistogram describes better takes that instead.
bool fit_profiles(ProposalMixture *mixture, uint32_t component, const EliteCluster *cluster,
                  uint32_t dimensions, Error *error);
