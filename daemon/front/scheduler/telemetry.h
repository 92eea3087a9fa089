// What the daemon tells its operator: a log line for each job and each worker fault, counters for
// /metrics, and the most recent faults for /v1/status.
#pragma once

#include "daemon/front/jobs/job.h"
#include "daemon/front/scheduler/worker.h"
#include "protocol/api/problem.h"

enum { DURATION_BUCKETS = 13 };
// The upper bounds of the histogram of job durations, in seconds. The last bound is infinite.
extern const double duration_bounds[DURATION_BUCKETS];

typedef struct {
    uint64_t outcomes[ERROR_CODE_COUNT];
    // A histogram of the accepted jobs' durations. The buckets are not cumulative.
    uint64_t durations[DURATION_BUCKETS];
    double seconds, phase_seconds[PHASE_COUNT];
} JobKindMetrics;

typedef struct {
    JobKindMetrics kinds[JOB_KIND_COUNT];
    uint64_t lookups[CACHE_COUNT][LOOKUP_COUNT];
    json_t *cuda_errors; // a JSON object with a count for each CUDA error name
    json_t *faults;      // a JSON array of the recent worker faults, the oldest first
} DaemonMetrics;

static inline const char *outcome_name(ErrorCode code) {
    return code ? problem_code(code) : "ok";
}

void telemetry_open(DaemonMetrics *telemetry);
void telemetry_close(DaemonMetrics *telemetry);

// Counts and logs a job that has reached a final state.
void record_job(DaemonMetrics *telemetry, const Job *job);

// Counts and logs a job request that was refused before it was queued. `caller` may be NULL.
void record_refusal(DaemonMetrics *telemetry, const JobKindDescriptor *kind,
                    const ClientIdentity *caller, const Error *error);

// Counts the error under its CUDA name. Does nothing if the error did not come from CUDA.
void record_cuda_error(DaemonMetrics *telemetry, const Error *error);

// Logs a worker's death, and remembers it for /v1/status. `jobs` lists the ids of the jobs whose
// tasks the worker held.
void record_fault(DaemonMetrics *telemetry, const WorkerProcess *worker, const char *jobs);
