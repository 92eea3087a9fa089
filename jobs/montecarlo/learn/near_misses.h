// An estimate of a narrow window's probability that owes nothing to steering, against which the
// rare-event search's own estimate is checked.
//
// In `abs(x) < w` the margin can rise no higher than w. Near that peak, the chance that a plain
// sample comes within a distance d of the peak is a power of d: the first power for a window in one
// quantity, the second for a disc. Plain samples that miss the window measure the power and its
// factor, wherever in the space of the draws they lie. Steered samples that hit the window measure
// w. A search that has narrowed to a part of the window finds less probability than these predict.
#pragma once

#include "jobs/montecarlo/learn/pilot.h"

// What all the pilot runs so far have shown of one rare outcome's margin near its peak. A sample's
// gap is how far it fell short of the outcome.
typedef struct {
    double near_gap;    // a smaller gap is a near miss; 0 if the outcome is not checked
    double plain, near; // the number of plain samples, and of near misses among them
    double log_ratios;  // the sum of log(near_gap / gap) over those near misses
    double peak;        // the greatest closeness of any sample that had the outcome, or 0
} NearMissStatistics;

// Chooses what counts as a near miss from the gaps of plain samples, and reorders `gaps`.
NearMissStatistics near_misses_start(double *gaps, size_t count);

// Adds a pilot run's samples, by each one's closeness to the outcome (targets.h). `plain` lists
// the plain ones.
void near_misses_add(NearMissStatistics *misses, const PilotRunSampleRecords *pilot,
                     const PilotSampleList *plain, const double *closenesses);

// How much probability an estimate of the outcome lacks, or 0 if the estimate agrees with the near
// misses or these predict nothing. `error` is the estimate's standard error.
double near_misses_shortfall(const NearMissStatistics *misses, double probability, double error);
