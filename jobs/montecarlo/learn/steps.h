// A number that the formula rounds may nearly always give the same whole number, as a load gives a
// count of trucks. The steps to either side are then rare outcomes. No constant of the formula says
// where they lie, so the first pilot run tells.
#pragma once

#include "jobs/montecarlo/learn/pilot.h"

// The whole number below nearly all of a comparison's margins in plain samples, if the next one is
// above them; otherwise NaN. `scratch` has room for a number for each sample.
double usual_whole_part(const PilotRunSampleRecords *pilot, int comparison, double *scratch);
