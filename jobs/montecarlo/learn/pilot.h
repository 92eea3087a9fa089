// A pilot is a short run of an adaptive sampler that kept a SampleRecord of every sample. Weighted,
// its samples stand for plain ones, and reach much farther than as many plain ones would.
#pragma once

#include <stddef.h>

#include "jobs/montecarlo/run.h"
#include "protocol/ipc/arena.h"

typedef struct {
    SampleRange slice; // that made it
    char *records;     // in shared memory, where workers write them
    size_t capacity;   // for records
    size_t count;      // 0 while there is no finished run
    bool is_erratic;   // a few samples carried some output
} PilotRun;

// Takes room for a power of two of records, and at least `least`. A job of too few `samples`, or
// with nothing to steer, gets none.
bool pilot_reserve(PilotRun *pilot, const SampleRange *slice, uint64_t samples, size_t least,
                   Lease *lease, Error *error);

// To be called when the run that writes the records has ended.
void pilot_finish(PilotRun *pilot, const SamplingRun *run);

static inline const SampleRecord *pilot_record(const PilotRun *pilot, size_t sample) {
    return (const SampleRecord *)(pilot->records + sample * record_bytes(&pilot->slice));
}

static inline double pilot_value(const PilotRun *pilot, size_t sample, uint32_t output) {
    return record_numbers(pilot_record(pilot, sample))[output];
}

// What a pilot says of one output. An offset is a value's distance from the output's centre, which
// is its median: so for a rare event it is 0 wherever the event does not happen.
typedef struct {
    double mass, mass_error; // the mean offset, and its standard error
    double largest;          // offset
    double largest_weighted; // offset times its weight
    double plain_deviation;  // of one sample, were the samples plain
    double baseline;         // for `weigh`, that gives this pilot's sampler the least variance
    double deviation;        // of one sample of that sampler, with that baseline
    bool rests_on_few;       // one sample makes much of that variance
    bool is_capped;          // several samples come near the largest offset, as for a probability
} PilotSummary;

PilotSummary pilot_summarize(const PilotRun *pilot, uint32_t output, double centre);

// The root mean square of what offsets have above `level`. It is the deviation that a plain run
// has yet to see, if its largest offset is `level`.
double pilot_excess(const PilotRun *pilot, uint32_t output, double centre, double level);

// The chance that a plain sample's offset is above `level`.
double pilot_chance_above(const PilotRun *pilot, uint32_t output, double centre, double level);

// About how many plain samples there are to each one that matters.
static inline double concentration_of(const PilotSummary *summary) {
    double ratio = summary->mass > 0 ? summary->plain_deviation / summary->mass : 0;
    return ratio * ratio;
}

// Steering can gain much for an output whose mass lies in so few samples.
static inline bool is_concentrated(const PilotSummary *summary) {
    return concentration_of(summary) > 8;
}

// The number that stands at `rank`, from 0, when they are sorted largest first. Reorders them.
double select_largest(double *numbers, size_t count, size_t rank);
