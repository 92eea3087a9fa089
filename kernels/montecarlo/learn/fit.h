// The step of the cross-entropy method (Rubinstein and Kroese 2004): components whose draws have
// the means and scales of the elites'.
#pragma once

#include "kernels/montecarlo/learn/elites.h"

// Adds at most `room` components to the mixture, whose shares sum to `share`; none without elites.
bool fit_components(Mixture *mixture, Elites *elites, uint32_t room, double share, Error *error);

// Scouts are components that look for what the component `model` has lost. One is its mirror image,
// for a cause on the other side, as in abs(x) > c. One goes as far out in every direction. One is
// wider, for mass that lies slantwise to the draws.
enum { SCOUTS = 3 };

void add_scouts(Mixture *mixture, uint32_t model, uint32_t draws, double share);
