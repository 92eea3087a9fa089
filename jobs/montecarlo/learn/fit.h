// The step of the cross-entropy method (Rubinstein and Kroese 2004): components whose draws have
// the means and scales of the elites'.
#pragma once

#include "jobs/montecarlo/learn/elites.h"

// Adds at most `room` components to the mixture, whose shares sum to `share`; none without elites.
bool fit_components(ProposalMixture *mixture, EliteSet *elites, uint32_t room, double share,
                    Error *error);

#define NARROW 0.85          // a scale below this is no accident of sampling
#define PINNED 0.1           // a scale below this confines a draw to a narrow window
#define MOVED 0.7            // a mean beyond this is no accident of sampling
#define MIN_COPIED_SCALE 0.3 // for a moved draw that is tried in a setting where it was not fitted

// With no slope and no profile.
DrawProposal axis_with(double mean, double scale);

// Adds a component that leaves every draw plain, and returns its Axes.
DrawProposal *add_component(ProposalMixture *mixture, double share);
