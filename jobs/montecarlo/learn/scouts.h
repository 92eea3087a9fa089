// Scouts are exploratory mixture components that look for
// causes of an event which the fit has missed.
#pragma once

#include "kernels/montecarlo/samplers/mixture.h"

enum { SCOUTS = 3 };

// Adds three exploratory variants of the component `model`. The first is its mirror image, for a
// cause on the other side, as in abs(x) > c. The second goes equally far out in every direction.
// The third is wider, for an important region that lies diagonally to the draws.
void add_scouts(ProposalMixture *mixture, uint32_t model, double share);

// Adds two scouts that send all draws high, and all low, if there is room. Returns their count.
// They find an outlier in the data that shows only if several choices pick it, as in a min or a
// median.
uint32_t add_corner_scouts(ProposalMixture *mixture, double share);
