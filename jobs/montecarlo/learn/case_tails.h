// Measures how close the samples of one case (cases.h) come to one outcome of a comparison.
#pragma once

#include "jobs/montecarlo/learn/tail_fit.h"
#include "jobs/montecarlo/learn/targets.h"

// The samples of a case that came closest to an outcome.
typedef struct {
    size_t count;           // the samples in the case
    double chance;          // the case's probability
    double share;           // the share of those samples that `fit` is of
    ExponentialTailFit fit; // all NaN if the samples are too few
} CaseTail;

// A pilot run's samples, with each one's closeness to the outcome. A case is measured by its plain
// samples, and a rare case also by those that were steered only towards it.
typedef struct {
    const PilotRunSampleRecords *pilot;
    const RareEventSearchTarget *rare_case; // the outcome that is the case at hand, or NULL
    CaseTail whole;                         // of all plain samples, at the usual share
    PilotSampleList plain, members;         // `members` is scratch
    double closenesses[MAX_PILOT], scratch[MAX_PILOT];
} CaseSamples;

// Sets all but `pilot`.
void case_samples_start(CaseSamples *samples, const RareEventSearchTargets *targets,
                        const RareEventSearchTarget *outcome);

// Two tails can be compared only at the same `share`. With 0, case_tail picks one.
CaseTail case_tail(CaseSamples *samples, const SampleCase *within, double share);
CaseTail whole_tail(CaseSamples *samples, double share);

// The share of the closest plain samples that lie in a case.
double share_of_near_misses(CaseSamples *samples, const SampleCase *within);

// Whether a case's own conditions hold its samples back from the outcome, as `x < 2` does from
// `x > 6`. The case must have enough samples for a tail.
bool is_held_back(CaseSamples *samples, const SampleCase *within);
