// Learns the mixture's faults component, which does failure biasing (samplers/mixture.h).
//
// A fault is an unlikely outcome of a comparison, such as `uniform() < 1e-6` or `load > strength`.
// A formula may keep many faults in variables and combine them with `and`, `or`, products or sums,
// none of which says how near the system is to failing. A fault that a single draw causes is
// described by a threshold on that draw's score, found from the tail component's samples. A fault
// that takes several draws is described by the mixture component fitted to its
// RareEventSearchTarget.
#pragma once

#include "jobs/montecarlo/learn/targets.h"
#include "kernels/montecarlo/samplers/mixture.h"

// The faults that a single draw causes, each as a threshold on the draw's standard normal score.
typedef struct {
    // For each draw, the farthest normal score that did not cause the draw's fault, or 0 if it has
    // none.
    float thresholds[KEPT_SCORES];
    // For each draw, the index of the RareEventSearchTarget that is the draw's fault.
    int targets[KEPT_SCORES];
    int count; // the number of draws that have a fault threshold
} SingleDrawFaultThresholds;

// Finds new faults among the pilot run's samples of the tail component, and moves the thresholds of
// known faults outward. `mixture` is the proposal distribution that the pilot run was drawn from.
bool faults_update(SingleDrawFaultThresholds *faults, const RareEventSearchTargets *targets,
                   const PilotRunSampleRecords *pilot, const ProposalMixture *mixture,
                   Error *error);

// Whether at least two faults (unlikely outcomes of comparisons) may be known, so that there can be
// combinations of faults to sample.
bool faults_are_several(const SingleDrawFaultThresholds *faults,
                        const RareEventSearchTargets *targets);

// Fills in `mixture->pushes`, which must be empty, and returns the number of faults. The mixture
// must already have the components fitted to the rare outcomes.
int faults_write(const SingleDrawFaultThresholds *faults, const RareEventSearchTargets *targets,
                 ProposalMixture *mixture);
