// The update step of the cross-entropy method (Rubinstein and Kroese 2004): fits mixture components
// whose draws have the means and standard deviations (scales) of the elite samples' scores.
#pragma once

#include "jobs/montecarlo/learn/elites.h"

// Adds at most `room` components to the mixture, whose shares sum to `share`. Adds none if there
// are no elites.
bool fit_components(ProposalMixture *mixture, EliteSampleSet *elites, uint32_t room, double share,
                    Error *error);

#define NARROW 0.85    // a draw's fitted standard deviation below this is not sampling noise
#define PINNED 0.1     // a fitted scale below this limit confines a draw to a narrow window
#define PEAK_SCALE 0.3 // a fitted scale below this limit may be that of a narrow peak
#define MOVED 0.7 // a draw's fitted mean beyond this limit is too far from 0 to be sampling noise
// The least standard deviation of a draw's shifted proposal, when that is copied to a mixture
// component where it was not fitted.
#define MIN_COPIED_SCALE 0.3

// A normal proposal for one draw, with no slope and no histogram.
DrawProposalDistribution normal_proposal(double mean, double scale);

// The mean score that a learnt mixture component gives a draw, with its leaders' share included.
// `axis` must lie in the component's array of proposals.
static inline double proposal_centre(const DrawProposalDistribution *axis) {
    double centre = axis->mean;
    for (double factor = 1; axis->lag; centre += factor * axis->mean) {
        factor *= axis->slope;
        axis -= axis->lag;
    }
    return centre;
}

// Adds a mixture component that leaves every draw standard normal, and returns its array of
// DrawProposalDistribution.
DrawProposalDistribution *add_component(ProposalMixture *mixture, double share);

// Whether some component has a scale below PEAK_SCALE in at least so many draws.
bool has_narrow_component(const ProposalMixture *mixture, int draws);

// How many of a sample's draws the learnt components steer.
uint32_t steered_draws(const ProposalMixture *mixture);
