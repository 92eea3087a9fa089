// Tries a long cause of a rare event in the other iterations of its loop.
//
// In `max(sum(normal(size=25)) for _ in range(4)) > 30`, the search ends up raising just one of the
// sums. The mixture's sliding component moves too few draws to find the others.
#pragma once

#include "kernels/montecarlo/samplers/mixture.h"

// Evenly spaced draws that one learnt component shifts, while it leaves the others alone. The
// stride is above 1 where the compiler has fused the loops over several vectors.
typedef struct {
    uint32_t component, first, stride, length; // `length` is 0 if there is no such stretch
    double squared_shift;                      // summed over the stretch
    double excess; // by how much the stretch's shifts exceed a level, in all
} ShiftedStretch;

// Replaces `best` by the component's stretch, if it has one that is shifted farther, is too long to
// slide, and fits into the sample at least twice.
void offer_stretch(ShiftedStretch *best, const ProposalMixture *mixture, uint32_t component);

// Adds a component with the stretch's mirror image, in the stretch's own place.
void add_mirrored_stretch(ProposalMixture *mixture, ShiftedStretch stretch, double share);

// Adds a copy of the stretch at each other place, and its mirror image there if `is_two_sided`, as
// far as the mixture has room. The copies of each side get `share` together. Returns whether
// every place got its copies.
bool add_stretch_copies(ProposalMixture *mixture, ShiftedStretch stretch, double share,
                        bool is_two_sided);
