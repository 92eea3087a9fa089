// A run is a series of samples under one sampling method: the Sobol trial, a pilot run, a VEGAS
// iteration, or the final run that gives the answer.
//
// A run is divided into rounds, at whose ends the estimate is examined, and a round into blocks.
// Both divisions depend only on sample counts. A slice is an aligned power of two of a round's
// blocks, so it is a whole subtree of the fixed tree in which blocks merge. The size of a slice
// depends on timing, but therefore changes no bit of the result.
#pragma once

#include "base/error.h"
#include "formula/program.h"
#include "kernels/montecarlo/slice.h"
#include "protocol/ipc/message.h"

typedef struct PartiallyMergedMoments PartiallyMergedMoments;

// One run of samples: how many have been sent to workers, and the merged results that came back.
typedef struct {
    const FormulaProgram *program;
    MonteCarloSlice slice; // the settings that all of the run's slices share
    // The run's length in sample points. Each point gives one sample in every replica.
    uint64_t points;
    uint64_t sent, done; // how many points were sent to workers, and how many came back
    Moments *total;      // the Moments of each result column, over the rounds that have ended
    PartiallyMergedMoments *branches; // the present round's partly merged results, the latest first
    SampleGroupMaxima *extremes;      // the extreme values over all slices that have come back
    ValueBin *bins;                   // the quantiles' bins over those slices, or NULL
    // For each quantile, how many values lay near its threshold, and `near_capacity` places for
    // them. The list is whole only if the count fits.
    uint64_t near_counts[MAX_QUANTILES];
    double *near_values;
} SamplingRunProgress;

bool run_start(SamplingRunProgress *run, const FormulaProgram *program, MonteCarloSlice slice,
               uint64_t points, Error *error);
void run_release(SamplingRunProgress *run);

// Writes the run's next slice, of about `samples` samples. Returns false if all have been sent.
bool run_next(SamplingRunProgress *run, ComputeBackend backend, GpuSlowdown slowdown,
              double samples, MonteCarloSlice *slice);

// Merges a slice's results into the sampling run, and tells whether the slice ended a round. Slices
// must be absorbed in the order in which they were made.
bool run_absorb(SamplingRunProgress *run, const MonteCarloSlice *slice,
                SamplingResultsHeader *tally, bool *ended_round, Error *error);

// The Moments of one column (an output of a replica, or a histogram bin), over all slices that have
// come back.
Moments run_column(const SamplingRunProgress *run, size_t column);

// The extremes of a comparison's margin, and after them those of its negative.
static inline const SampleGroupMaxima *run_margins(const SamplingRunProgress *run, int comparison) {
    return &run->extremes[run->slice.outputs + 2 * (size_t)comparison];
}

static inline uint64_t run_samples(const SamplingRunProgress *run) {
    uint64_t samples = run->done * run->slice.replicas, limit = run->slice.sample_limit;
    return limit && limit < samples ? limit : samples;
}
