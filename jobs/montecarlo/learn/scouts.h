// Scouts are components made from the fitted ones, to look for causes that those have lost.
#pragma once

#include "kernels/montecarlo/samplers/mixture.h"

enum { SCOUTS = 3 };

// Adds scouts of the component `model`. One is its mirror image, for a cause on the other side, as
// in abs(x) > c. One goes as far out in every direction. One is wider, for mass that lies slantwise
// to the draws.
void add_scouts(Mixture *mixture, uint32_t model, double share);

// Makes the component `model` the sliding one, if it moves only a few draws, and moves them farther
// than the present sliding one does.
void offer_pattern(Mixture *mixture, uint32_t model);
