// From a request's bytes to a planned job with all its memory reserved. May run on any thread.
#pragma once

#include "daemon/front/job.h"

enum { MAX_QUERY_FIELDS = 64 };

typedef struct {
    struct {
        Text name, value;
    } query[MAX_QUERY_FIELDS];
    size_t query_count;
    const char *name; // in the path
    Text content_type, accept;
    Text body;       // in the job's lease
    Backend backend; // that `auto` means
} Request;

// Whether it is too much work for the event loop's thread.
bool is_slow_to_prepare(const Job *job, const Request *request);

// Prepares a job; or, for a request that needs no worker, makes its whole answer.
typedef bool Errand(Job *job, const Request *request, Error *error);

Errand job_prepare;

// What other errands share with it.
extern const Field format_fields[];
void start_fields(Job *job, Fields *fields);
bool read_query(const Request *request, Fields *fields, Error *error);
const Format *choose_format(const Request *request, Fields *fields);
