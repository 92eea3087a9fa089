// Turns the uncertainty of a quantile's depth (distribution.h) into that of its value.
#pragma once

#include "jobs/montecarlo/statistics/distribution.h"

// How far the quantile's value moves if its depth changes by `step`, which is about one error.
double move_of_quantile(const TailDistribution *tail, double step);

// What the quantile's bins leave open, which is next to nothing once its run has ended.
double roughness_of(const TailDistribution *tail);

// The error that the scatter of the threshold's depth does not show: the quantile may truly lie
// across a gap or a step in the values, or some way past the threshold.
double further_error_of(const TailDistribution *tail);
