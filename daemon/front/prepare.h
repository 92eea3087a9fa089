// From a request's bytes to a planned job with all its memory reserved. May run on any thread.
#pragma once

#include "daemon/front/job.h"

enum { MAX_QUERY_FIELDS = 64 };

typedef struct {
    struct {
        Text name, value;
    } query[MAX_QUERY_FIELDS];
    size_t query_count;
    Text content_type, accept;
    Text body;       // in the job's lease
    Backend backend; // that `auto` means
} Request;

// Whether it is too much work for the event loop's thread.
bool is_slow_to_prepare(const Job *job, const Request *request);

// A failure goes into the job's `error`.
void job_prepare(Job *job, const Request *request);
