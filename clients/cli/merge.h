// Merges independent Monte Carlo estimates (shards) of one formula into a single estimate.
#pragma once

#include <kiln.h>

// The seed and the tolerance that the user asked of the merged estimate.
typedef struct {
    uint64_t seed;
    bool has_tolerance;
    double rel_error, abs_error;
    // Decides whether a sharded estimate meets its tolerance when no output varies. The pilot job,
    // which runs before the shards, meets it then only if the formula draws no random numbers.
    bool pilot_met_tolerance;
} ShardMergeSeedAndTolerance;

kiln_estimate merged_estimate(const kiln_job *const *jobs, size_t count, size_t output);

// Returns the merged standard error divided by the tolerance, for the output where that ratio is
// largest.
double excess_error(const kiln_job *const *jobs, size_t count,
                    const ShardMergeSeedAndTolerance *settings);
bool has_any_stopped_on(const char *reason, const kiln_job *const *jobs, size_t count);

// Returns the merged answer as JSON text, with each shard's own answer under `shards`. The caller
// frees the text; NULL means that memory ran out.
char *merged_answer(const kiln_job *const *jobs, size_t count,
                    const ShardMergeSeedAndTolerance *settings);
