// Learns the mixture of `rare` (samplers/mixture.h) from a series of pilots.
//
// The first pilot is a survey, with only the plain and the tail component. Each later one has
// components for the targets that are being climbed or were reached (targets.h), and components
// fitted to where the outputs have their mass. The mixture changes only when another pilot is to
// follow. So the last pilot is a fresh test of just the mixture that an estimate would use.
#pragma once

#include "jobs/montecarlo/learn/faults.h"
#include "jobs/montecarlo/learn/findings.h"
#include "jobs/montecarlo/learn/targets.h"
#include "kernels/montecarlo/samplers/mixture.h"

typedef struct {
    SampleRange slice;     // what its runs have in common
    OutputScale *proposal; // in shared memory, with room for search_proposal_bytes
    PilotRun pilot;
    OutputFindings *findings; // for each output
    RareOutcomes targets;
    FaultThresholds faults;

    int pilots;       // that have been absorbed
    double probes;    // samples of the tail component in those, for each draw
    uint32_t scouts;  // so many last components are scouts (scouts.h)
    int fault_pilots; // that were prepared while search_wants_faults
    bool has_lost_scouts;
    bool draws_vary;  // samples have made different numbers of draws
    bool fits_mass;   // components are to be fitted to the outputs' mass too
    int settled;      // pilots that had such components, since a target was last climbed
    double last_gain; // in the logarithm of the deviation, from the pilot before to the last
} RareEventSearch;

size_t search_proposal_bytes(const SampleRange *slice, uint32_t components);

// For a job of so many `samples`. The mixture is plain, until search_prepare.
bool search_start(RareEventSearch *search, const Program *program, SampleRange slice,
                  uint64_t samples, Lease *lease, Error *error);
void search_release(RareEventSearch *search);

// In refit.c. Makes the mixture of the next pilot. If few are left, climbing gives way to the
// outputs' mass.
bool search_prepare(RareEventSearch *search, uint64_t pilots_left, Error *error);

// Learns from the pilot that has just run.
bool search_absorb(RareEventSearch *search, const SamplingRun *run, Error *error);

// Whether the mixture should have the faults component.
bool search_wants_faults(const RareEventSearch *search);

// Whether another pilot is likely to find or gain something.
bool search_wants_pilot(const RareEventSearch *search);

// Whether the last pilot had an uncommon outcome of a comparison, and an output that needs
// steering.
bool search_found_event(const RareEventSearch *search);

// Whether an answer without steering may lack something that the search was after.
bool search_may_matter(const RareEventSearch *search);

// Whether the outcome is a narrow window, which the search found only in samples with certain
// numbers of draws, though others came as near. A threshold is not judged: it may well need many
// draws.
bool search_lost_positions(const RareEventSearch *search, const RareOutcome *target);

// Whether this component only looks around, and is not after an outcome that the formula names.
bool search_is_exploring(const RareEventSearch *search, int component);

// For when a sample of such a component has failed: keeps that component nearer, or drops it.
void search_explore_less(RareEventSearch *search, int component);

static inline ProposalMixture *search_mixture(const RareEventSearch *search) {
    return mixture_of(search->proposal, &search->slice);
}
