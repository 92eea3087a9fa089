// Scouts are components made from the fitted ones, to look for causes that those have lost.
#pragma once

#include "kernels/montecarlo/samplers/mixture.h"

enum { SCOUTS = 3 };

// Adds scouts of the component `model`. One is its mirror image, for a cause on the other side, as
// in abs(x) > c. One goes as far out in every direction. One is wider, for mass that lies slantwise
// to the draws.
void add_scouts(ProposalMixture *mixture, uint32_t model, double share);

// Makes the sliding component of the component `model`, if that steers only a few of the draws, and
// towards a rarer event than the present sliding component does. Where samples differ in how many
// draws they make, the same event lies at several places among the draws, so any room will do.
void offer_pattern(ProposalMixture *mixture, uint32_t model, bool draws_vary);
