// Learns the faults component (samplers/mixture.h).
//
// A fault is an unlikely outcome of a comparison, such as `uniform() < 1e-6` or `load > strength`.
// A formula may keep many in names and combine them with `and`, `or`, products or sums, none of
// which says how near the system is to failing. A fault that one draw causes is known by its
// threshold, which the tail component shows. One that takes several draws is known by its target's
// component.
#pragma once

#include "jobs/montecarlo/learn/targets.h"
#include "kernels/montecarlo/samplers/mixture.h"

typedef struct {
    // For each draw, the farthest score that did not cause its fault, or 0 if it has none.
    float thresholds[KEPT_SCORES];
    int targets[KEPT_SCORES]; // the index of that fault's RareOutcome
    int count;                // of draws that have one
} FaultThresholds;

// Finds new faults among the pilot's samples of the tail component, and moves the thresholds of
// known ones outward. `mixture` is the one that the pilot was drawn from.
bool faults_update(FaultThresholds *faults, const RareOutcomes *targets, const PilotRun *pilot,
                   const ProposalMixture *mixture, Error *error);

// Whether two or more faults may be known.
bool faults_are_several(const FaultThresholds *faults, const RareOutcomes *targets);

// Sets the pushes of a mixture that has none, but has its targets' components. Returns how many
// faults they make.
int faults_write(const FaultThresholds *faults, const RareOutcomes *targets,
                 ProposalMixture *mixture);
