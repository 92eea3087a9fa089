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

typedef struct Branch Branch;

typedef struct {
    const Program *program;
    Slice slice; // what its slices have in common
    uint64_t points;
    uint64_t sent, done; // points
    Moments *total;      // of the rounds that have ended
    Branch *branches;    // of the present one, the last first
    Extremes *extremes;  // of all that has come back
} Run;

bool run_start(Run *run, const Program *program, Slice slice, uint64_t points, Error *error);
void run_release(Run *run);

// The next slice, of about `samples` samples. False when all have been sent.
bool run_next(Run *run, Backend backend, double samples, Slice *slice);

// Takes the result of the next slice in order, and tells whether it ended a round.
bool run_absorb(Run *run, const Slice *slice, Tally *tally, bool *ended_round, Error *error);

// All that has come back for one column.
Moments run_column(const Run *run, size_t column);

static inline uint64_t run_samples(const Run *run) {
    return run->done * run->slice.replicas;
}
