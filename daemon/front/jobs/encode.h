// The last stage of a job: encoding its outputs and timings as the body of a response. These
// functions may run on any thread.
#pragma once

#include "daemon/front/jobs/job.h"

// True if encoding a job's answer could block the event loop for long, and so belongs on the thread
// pool.
bool is_slow_to_encode(const Job *job);

// Encodes a job's outputs into its `answer`, or sets its `error`.
void job_encode(Job *job);

// The value of a Server-Timing header.
typedef struct {
    char text[PHASE_COUNT * 40];
} ServerTimingHeader;

ServerTimingHeader job_server_timing(const Job *job);
