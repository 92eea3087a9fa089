// Independent estimates of one formula, made into one.
#pragma once

#include <kiln.h>

// What was asked of them all together.
typedef struct {
    uint64_t seed;
    bool has_tolerance;
    double rel_error, abs_error;
    bool pilot_met_tolerance; // without variation, it did so only if the formula draws nothing
} Whole;

kiln_estimate merged_estimate(const kiln_job *const *jobs, size_t count, size_t output);

// The merged error over the tolerance, for the output where that is greatest.
double excess_error(const kiln_job *const *jobs, size_t count, const Whole *whole);
bool has_any_stopped_on(const char *reason, const kiln_job *const *jobs, size_t count);

// The JSON of an answer, with the jobs' own under `shards`. For the caller to free; or NULL.
char *merged_answer(const kiln_job *const *jobs, size_t count, const Whole *whole);
