// A number that the formula rounds may nearly always give the same whole number, as a load gives a
// count of trucks. The steps to either side are then rare outcomes. No constant of the formula says
// where they lie, so the first pilot run tells.
#pragma once

#include "jobs/montecarlo/learn/pilot.h"

// The margin at which a comparison's outcome begins, which is 0 unless it is such a step. NaN if
// the outcome is not to be followed: of a rounding's two bends (formula/lower/bends.c), only one
// is. `scratch` has room for a number for each sample.
double step_of_outcome(const FormulaProgram *program, const PilotRunSampleRecords *pilot,
                       int comparison, bool above, double *scratch);
