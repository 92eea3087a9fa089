// What has happened, for whoever runs the daemon: a log line for each job and fault, counts for
// /metrics, and the last few faults for /v1/status.
#pragma once

#include "daemon/front/jobs/job.h"
#include "daemon/front/scheduler/worker.h"
#include "protocol/api/problem.h"

enum { DURATION_BUCKETS = 13 };
extern const double duration_bounds[DURATION_BUCKETS]; // in seconds; the last is infinite

typedef struct {
    uint64_t outcomes[ERROR_CODE_COUNT];
    uint64_t durations[DURATION_BUCKETS]; // of the jobs that were accepted, each in one bucket
    double seconds, phase_seconds[PHASE_COUNT];
} JobKindMetrics;

typedef struct {
    JobKindMetrics kinds[JOB_KIND_COUNT];
    uint64_t lookups[CACHE_COUNT][LOOKUP_COUNT];
    json_t *cuda_errors; // a count for each name
    json_t *faults;      // the oldest first
} Telemetry;

static inline const char *outcome_name(ErrorCode code) {
    return code ? problem_code(code) : "ok";
}

void telemetry_open(Telemetry *telemetry);
void telemetry_close(Telemetry *telemetry);

// For a job that is over.
void record_job(Telemetry *telemetry, const Job *job);

// For a request that never became a job. `caller` may be NULL.
void record_refusal(Telemetry *telemetry, const JobKind *kind, const Caller *caller,
                    const Error *error);

// Counts it if CUDA had a part in it.
void record_cuda_error(Telemetry *telemetry, const Error *error);

// For a worker that has died of its `error`, with the ids of the jobs that it held.
void record_fault(Telemetry *telemetry, const Worker *worker, const char *jobs);
