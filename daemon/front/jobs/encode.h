// The bytes of a finished job's answer. Each function may run on any thread.
#pragma once

#include "daemon/front/jobs/job.h"

bool is_slow_to_encode(const Job *job);

// Sets the job's `answer`, or its `error`.
void job_encode(Job *job);

typedef struct {
    char text[PHASE_COUNT * 40];
} ServerTiming;

ServerTiming answer_timing(const Job *job);
