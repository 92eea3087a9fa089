// Scouts are exploratory mixture components, derived from the fitted components, that look for
// causes of an event which the fit has missed.
#pragma once

#include "kernels/montecarlo/samplers/mixture.h"

enum { SCOUTS = 3 };

// Adds three exploratory variants of the component `model`. The first is its mirror image, for a
// cause on the other side, as in abs(x) > c. The second goes equally far out in every direction.
// The third is wider, for an important region that lies diagonally to the draws.
void add_scouts(ProposalMixture *mixture, uint32_t model, double share);

// Copies the component `model` into the mixture's sliding pattern (which the sampler applies at
// varying draw indices), if it steers only a few of the draws, and towards a rarer event than the
// present pattern does. If samples differ in their number of draws, the same event occurs at
// several indices, so it is enough that the pattern fits in more than one place.
// The pattern then slides over the `usual_draws` first draws, past which plain samples seldom go.
// If the pattern is taken, `start` gets the draw at which it lies in `model`.
void offer_pattern(ProposalMixture *mixture, uint32_t model, bool draws_vary, uint32_t usual_draws,
                   uint32_t *start);

// Whether the sliding pattern shifts several draws, and pins none. A single draw's other side is
// the tail component's job.
bool pattern_has_mirror(const RandomOffsetProposalPattern *pattern);

// Adds a component with the sliding pattern's mirror image from draw `start` on, for a limit on
// both sides in a loop.
void add_mirrored_pattern(ProposalMixture *mixture, uint32_t start, double share);

// Makes a pattern cover its mirror image too: its first draw spreads both ways, and each other
// follows the one before.
void make_two_sided(RandomOffsetProposalPattern *pattern);
