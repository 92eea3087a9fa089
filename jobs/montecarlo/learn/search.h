// The rare-event search: learns the proposal mixture of `rare` (samplers/mixture.h) from a series
// of pilot runs, by the cross-entropy method.
//
// The first pilot run is a survey, with only the plain and the tail component. Each later run adds
// components for the rare outcomes that are being approached or were reached (targets.h), and
// components fitted to the samples that contribute most to the outputs' means. The mixture changes
// only when another pilot run is to follow. So the last pilot run is an independent test of the
// final run's mixture, which search_finish then only makes more cautious.
#pragma once

#include "jobs/montecarlo/learn/faults.h"
#include "jobs/montecarlo/learn/findings.h"
#include "jobs/montecarlo/learn/patterns.h"
#include "jobs/montecarlo/learn/rival_peaks.h"
#include "jobs/montecarlo/learn/targets.h"
#include "kernels/montecarlo/samplers/mixture.h"

// Plain samples meet a likelier outcome often enough to find any part of it that the search lost.
#define RARE_OUTCOME 1e-4

// The state of a job's search for rare events: its proposal mixture, and what its pilot runs have
// found.
typedef struct {
    MonteCarloSlice slice; // the sampling settings that all runs of method=rare share
    // The rare-event sampler's proposal buffer, in shared memory with room for
    // search_proposal_bytes.
    SamplerOutputNormalization *proposal;
    PilotRunSampleRecords pilot;
    OutputTailStatistics *findings; // what the rare-event search has found about each output
    RareEventSearchTargets targets;
    SingleDrawFaultThresholds faults;
    RivalPeakSearch rivals;

    int pilots;    // the number of pilot runs absorbed so far
    double probes; // the number of samples from the mixture's tail component so far, per draw
    DrawsPerSample draws;
    // How many of the mixture's last components are exploratory (scouts.h, stretches.h,
    // rival_peaks.h). Those end with the severity scouts (severity.h) and then the corner scouts.
    uint32_t scouts, severity_scouts, corner_scouts;
    // Severity scouts are used unless every output is 0 or 1, or the formula has failed on one.
    bool has_amounts, has_dropped_severity;
    bool has_tried_corners, keeps_corners; // they stay if their run found an outlier
    // The component that tries the mirror image of a sliding pattern or a stretch, or 0 if none
    // does; and whether that has had a rare outcome too.
    uint32_t mirror;
    bool is_two_sided;
    bool covers_both_sides; // the mixture was fitted after `is_two_sided` was set
    uint32_t last_copy; // a stretch's last copy, if there was no room for all its copies, or else 0
    int fault_pilots;   // the number of pilot runs prepared while search_wants_faults was true
    // Set once the formula fails on an exploratory sample. The mixture's scout, faults and sliding
    // components are then no longer used.
    bool exploration_disabled;
    bool fits_mass; // the search also fits mixture components to the outputs' large values
    // How many proposal mixtures have been fitted since the rare-event search last had an outcome
    // to approach.
    int settled;
    double last_gain; // how much the last pilot run lowered log(relative standard deviation)
} RareEventSearch;

size_t search_proposal_bytes(const MonteCarloSlice *slice, uint32_t components);

// Sets up the search for a job with a budget of `samples`. The mixture steers nothing until
// search_prepare is called.
bool search_start(RareEventSearch *search, const FormulaProgram *program, MonteCarloSlice slice,
                  uint64_t samples, SharedMemoryLease *lease, Error *error);
void search_release(RareEventSearch *search);

// Fits the mixture for the next pilot run (in refit.c). If few pilot runs are left, outcomes not
// yet reached get a small share, in favour of the components fitted to the outputs.
bool search_prepare(RareEventSearch *search, uint64_t pilots_left, Error *error);

// Updates the rare-event search's per-output statistics, rare outcomes and fault thresholds
// (faults.h) from the pilot run that has just ended.
bool search_absorb(RareEventSearch *search, const SamplingRunProgress *run, Error *error);

// Adds the last pilot run's evidence to each target's `loop_hits` (in loop_coverage.c). `rarities`
// is as targets_update leaves it.
void loop_coverage_update(RareEventSearch *search, const double *rarities);

// Whether an outcome seems to recur beyond the iterations that the present mixture covers.
bool recurs_beyond_coverage(const RareEventSearch *search, const RareEventSearchTarget *target);

// Whether few plain samples contribute to some output's mean (pilot.h).
bool search_has_concentrated_output(const RareEventSearch *search);

// Whether failure biasing (faults.h) may change the estimate. A combination of faults may add to an
// output that looks ordinary, so any rare outcome is reason enough.
bool search_faults_may_matter(const RareEventSearch *search);

// Whether the proposal mixture should have its failure-biasing component. This and the next five
// are in agenda.c.
bool search_wants_faults(const RareEventSearch *search);

// Whether a rare outcome should get a severity scout, having had one in fewer than `pilots` runs.
bool search_wants_severity(const RareEventSearch *search, const RareEventSearchTarget *target,
                           int pilots);

// Whether the next mixture should have corner scouts (scouts.h).
bool search_wants_corners(const RareEventSearch *search);

// Whether the search has yet to look for further peaks beside one that it has found.
bool search_wants_rivals(const RareEventSearch *search);

// Whether the search found a peak that no comparison leads to, but had too few leads to others, or
// could not try them.
bool search_may_lack_a_peak(const RareEventSearch *search);

// Whether another pilot run is likely to find a rare outcome or to lower the variance.
bool search_wants_pilot(const RareEventSearch *search);

// Whether the last pilot run hit an uncommon outcome of a comparison, and some output needs
// importance sampling.
bool search_found_event(const RareEventSearch *search);

// Whether an estimate without importance sampling may miss something: some output has not varied,
// or few samples contribute to its mean.
bool search_may_matter(const RareEventSearch *search);

// Why the search may have found only some of a rare outcome's narrow windows, as text for a
// warning; or NULL if there is no sign of that. This and the next are in lost_windows.c.
const char *search_why_windows_lost(const RareEventSearch *search,
                                    const RareEventSearchTarget *target);

// Makes most of the mixture's samples plain if the search may have lost some of an outcome's
// windows, since only plain samples can hit those.
void search_hedge_lost_windows(RareEventSearch *search);

// Readies the mixture for the final run. That hedges lost windows, and makes the first sliding
// pattern two-sided if only the last pilot run showed the need.
void search_finish(RareEventSearch *search);

// Whether a mixture component only explores (the tail, faults, sliding and scout components), as
// opposed to being plain or fitted to elite samples.
bool search_is_exploring(const RareEventSearch *search, int component);

// Call this when a sample of an exploring component has failed. It shortens the tail component's
// reach or drops that component, or drops the corner or the severity scouts, or else drops the
// other exploring components.
void search_explore_less(RareEventSearch *search, int component);

static inline ProposalMixture *search_mixture(const RareEventSearch *search) {
    return mixture_of(search->proposal, &search->slice);
}
