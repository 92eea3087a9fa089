// Tries a short cause of a rare event in the other iterations of its loop, by making a sliding
// pattern (samplers/mixture.h) of the draws that a learnt component moves.
#pragma once

#include "kernels/montecarlo/samplers/mixture.h"

// How many draws the formula's samples make.
typedef struct {
    bool varies;
    uint32_t most_at_first; // the most that a sample of the first pilot run made
} DrawsPerSample;

// Makes the component `model` the mixture's first pattern, if it steers only a few of the draws,
// and towards a rarer event than the present first pattern does. If samples differ in their number
// of draws, the same event occurs at several indices, so it is enough that the pattern fits in more
// than one place. If the pattern is taken, `start` gets the draw at which it lies in `model`.
void offer_pattern(ProposalMixture *mixture, uint32_t model, DrawsPerSample draws, uint32_t *start);

// Adds a further pattern and its mirror image, for a cause that takes several draws and is unlike
// the patterns so far. The components from `first` to before `end` were fitted to that cause. Call
// this after every offer_pattern. If there is no first pattern yet, this is an offer_pattern.
void add_pattern_of_cause(ProposalMixture *mixture, uint32_t first, uint32_t end,
                          DrawsPerSample draws, uint32_t *start);

// Whether a pattern shifts several draws, and pins none. A single draw's other side is
// the tail component's job.
bool pattern_shifts_several_draws(const RandomOffsetProposalPattern *pattern);

// Adds a component with the first pattern's mirror image from draw `start` on, for a limit on
// both sides in a loop.
void add_mirrored_pattern(ProposalMixture *mixture, uint32_t start, double share);

// Makes a pattern cover its mirror image too: its first draw spreads both ways, and each other
// follows the one before.
void make_two_sided(RandomOffsetProposalPattern *pattern);
