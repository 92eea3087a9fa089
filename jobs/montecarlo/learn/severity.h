// Explores how large an output can be once a rare outcome has come about.
//
// In `noise + (loss() if uniform() < 1e-4 else 0)`, a skewed loss may look harmless in nearly every
// sample that has the outcome. The tail component visits the loss's tail, but never with the
// outcome. A severity scout does both: it is the outcome's own component, but sends about one of
// the draws that this leaves plain far into a tail.
#pragma once

#include "kernels/montecarlo/samplers/mixture.h"

// Adds a severity scout for the component `model`. Returns false if the mixture is full, or the
// model steers every draw.
bool add_severity_scout(ProposalMixture *mixture, uint32_t model, double share);
