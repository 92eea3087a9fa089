// Finds the earlier draw (the leader) that a draw follows in a cluster of elite samples, as when an
// event is that two arrivals nearly coincide.
#pragma once

#include "jobs/montecarlo/learn/cluster.h"

// The linear regression of a draw's normal score on its leader's score. The members are as in
// DrawProposalDistribution, with the variance of the residuals in place of a scale.
typedef struct {
    double mean, slope, variance;
    uint16_t lag;
    bool flares[2];
} ConsecutiveDrawRegression;

// Returns a line with a `lag` of 0 if no earlier draw explains much of this draw's variance. `draw`
// must be from 1 to SLOPED_DRAWS - 1.
ConsecutiveDrawRegression regress_on_earlier_draw(const EliteSampleCluster *cluster, uint32_t draw);
