// One run of samples under one method: a trial, a round of learning, or the estimate itself.
//
// A run goes in rounds, whose ends are where the estimate is looked at, and a round in blocks. Both
// follow from counts alone. A slice is an aligned power of two of a round's blocks, so it is a
// whole branch of the tree in which they merge, and its size, which follows the clock, changes no
// bit.
#pragma once

#include "base/error.h"
#include "formula/program.h"
#include "kernels/montecarlo/slice.h"
#include "protocol/ipc/message.h"

typedef struct MergeSubtree MergeSubtree;

typedef struct {
    const Program *program;
    SampleRange slice; // what its slices have in common
    uint64_t points;
    uint64_t sent, done;    // points
    Moments *total;         // of the rounds that have ended
    MergeSubtree *branches; // of the present one, the last first
    StripeMaxima *extremes; // of all that has come back
} SamplingRun;

bool run_start(SamplingRun *run, const Program *program, SampleRange slice, uint64_t points,
               Error *error);
void run_release(SamplingRun *run);

// The next slice, of about `samples` samples. False when all have been sent.
bool run_next(SamplingRun *run, Backend backend, double samples, SampleRange *slice);

// Takes the result of the next slice in order, and tells whether it ended a round.
bool run_absorb(SamplingRun *run, const SampleRange *slice, TaskTotals *tally, bool *ended_round,
                Error *error);

// All that has come back for one column.
Moments run_column(const SamplingRun *run, size_t column);

static inline uint64_t run_samples(const SamplingRun *run) {
    return run->done * run->slice.replicas;
}
