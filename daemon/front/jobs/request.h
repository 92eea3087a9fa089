// A whole request, and what is common to reading any.
#pragma once

#include "daemon/front/jobs/job.h"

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

// Prepares a job; or, for a request that needs no worker, makes its whole answer.
typedef bool Errand(Job *job, const Request *request, Error *error);

void start_fields(Job *job, Fields *fields);
bool read_query(const Request *request, Fields *fields, Error *error);
const Format *choose_format(const Request *request, Fields *fields);
