// A pilot run is a short run of an adaptive sampler that keeps a PilotSampleRecord of every sample.
// With their importance weights, its samples represent the formula's own distribution, and reach
// much farther into the tails than as many plain samples would.
//
// Throughout this folder, an output's "centre" is its median, and a sample's "offset" is its
// value's distance from the centre. For a rare event the offset is 0 wherever the event does not
// happen. An output's "mass" is its mean offset. A "plain" or unsteered sample is drawn without
// importance sampling.
#pragma once

#include <stddef.h>

#include "jobs/montecarlo/run.h"
#include "protocol/ipc/arena.h"

enum { MAX_PILOT = 1 << 14 }; // the most samples of a pilot run
enum { ENOUGH_HITS = 50 };    // see is_common

// The per-sample records of an adaptive sampler's latest pilot run.
typedef struct {
    MonteCarloSlice slice; // the settings of the pilot run that wrote the records
    char *records;         // the per-sample records, in shared memory where workers write them
    size_t record_size;    // in bytes
    size_t capacity;       // how many records fit in `records`
    size_t count;          // the number of records; 0 until a pilot run has finished
    bool is_erratic;       // a few samples dominated the variance of some output
} PilotRunSampleRecords;

// Reserves shared memory for a pilot run's sample records: a power of two of them, and at least
// `least`. Reserves none if the job has too few `samples`, or no draws to steer.
bool pilot_reserve(PilotRunSampleRecords *pilot, const MonteCarloSlice *slice, uint64_t samples,
                   size_t least, SharedMemoryLease *lease, Error *error);

// Marks the pilot's records as complete. Call this when the run that writes them has ended.
void pilot_finish(PilotRunSampleRecords *pilot, const SamplingRunProgress *run);

static inline const PilotSampleRecord *pilot_record(const PilotRunSampleRecords *pilot,
                                                    size_t sample) {
    return (const PilotSampleRecord *)(pilot->records + sample * pilot->record_size);
}

static inline double pilot_value(const PilotRunSampleRecords *pilot, size_t sample,
                                 uint32_t output) {
    return record_numbers(pilot_record(pilot, sample))[output];
}

// A comparison's least and greatest margin in one sample.
static inline const double *record_margins(const PilotRunSampleRecords *pilot,
                                           const PilotSampleRecord *record, int comparison) {
    return record_numbers(record) + pilot->slice.outputs + 2 * (size_t)comparison;
}

// A comparison's greatest margin in one sample, or minus infinity if the comparison did not run.
static inline double greatest_margin(const PilotRunSampleRecords *pilot,
                                     const PilotSampleRecord *record, int comparison) {
    return record_margins(pilot, record, comparison)[1];
}

// A pilot run's statistics for one output. An offset is a value's distance from the output's
// median.
typedef struct {
    // The output's mean distance from its median, and the standard error of that mean.
    double mass, mass_error;
    double largest; // the output's largest distance from its median
    // The largest product of a value's distance from the median and its importance weight.
    double largest_weighted;
    double plain_deviation; // the standard deviation per sample under plain sampling
    double baseline;        // the baseline for `weigh` that minimizes this sampler's variance
    double deviation;       // the pilot run's standard deviation per sample, using `baseline`
    bool rests_on_few;      // a single sample makes much of the variance
    bool is_capped; // the output looks bounded: several samples come near the most extreme value
} PilotRunOutputStatistics;

PilotRunOutputStatistics pilot_summarize(const PilotRunSampleRecords *pilot, uint32_t output,
                                         double centre);

// The root mean square of the amounts by which an output's offsets (distances from its median)
// exceed `level`. This is the standard deviation that a plain run has yet to see, if its largest
// offset so far is `level`.
double pilot_excess(const PilotRunSampleRecords *pilot, uint32_t output, double centre,
                    double level);

// The chance that a plain sample's value is more than `level` from the output's median.
double pilot_chance_above(const PilotRunSampleRecords *pilot, uint32_t output, double centre,
                          double level);

// How many draws the tail component needs to cover the longest sample, from 1 to MAX_TAIL_DRAWS.
uint32_t pilot_tail_draws(const PilotRunSampleRecords *pilot);

// An output's concentration is about how many plain samples it takes to get one that contributes to
// the mean. For an event of probability p it is about 1 / p.
static inline double concentration_of(const PilotRunOutputStatistics *summary) {
    double ratio = summary->mass > 0 ? summary->plain_deviation / summary->mass : 0;
    return ratio * ratio;
}

// Whether so few plain samples contribute to an output's mean that importance sampling can gain
// much.
static inline bool is_concentrated(const PilotRunOutputStatistics *summary) {
    return concentration_of(summary) > 8;
}

// Whether a pilot run's plain samples would hardly find what makes an output's mean.
static inline bool is_very_concentrated(const PilotRunOutputStatistics *summary) {
    return concentration_of(summary) > 1000;
}

// Some of a pilot run's samples, by their rising indices.
typedef struct {
    uint32_t items[MAX_PILOT];
    size_t count;
} PilotSampleList;

void list_plain_samples(const PilotRunSampleRecords *pilot, PilotSampleList *list);

// Whether an outcome that `hits` of `plain` samples had is common, and so needs no steering.
bool is_common(size_t hits, size_t plain);

// Lists the samples whose number is at least `least`. `numbers` has one for each sample.
void pilot_list_at_least(const PilotRunSampleRecords *pilot, const double *numbers, double least,
                         PilotSampleList *list);

// Returns the number at `rank`, counting from 0, in descending order. Reorders `numbers`.
double select_largest(double *numbers, size_t count, size_t rank);

// A sample's offset: how far its value of an output lies from that output's median, `centre`.
static inline double pilot_offset(const PilotRunSampleRecords *pilot, size_t sample,
                                  uint32_t output, double centre) {
    return fabs(pilot_value(pilot, sample, output) - centre);
}
