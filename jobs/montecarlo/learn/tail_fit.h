// Extrapolates from the samples that came closest to a rare outcome to the outcome itself.
#pragma once

#include <stddef.h>

// An exponential distribution fitted to the closest samples.
typedef struct {
    double level;  // the closeness that they exceed
    double width;  // their mean excess
    double rarity; // -log of the outcome's probability, if the tail went on so
} ExponentialTailFit;

// Fits the closest `share` of `closenesses`, and reorders them. All is NaN if those are too few,
// or are all of them.
ExponentialTailFit fit_tail(double *closenesses, size_t count, double share);
