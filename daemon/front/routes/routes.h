// What each path means.
#pragma once

#include "daemon/front/jobs/request.h"
#include "daemon/front/routes/documents.h"

typedef enum {
    ACCESS_BY_TOKEN,
    ACCESS_PUBLIC, // who need no token
    ACCESS_PROBE,  // which need none either, and may name any host
} RouteAccess;

typedef struct {
    // One of these five answers it.
    JsonHandler *json_handler;
    const TextHandler *text_handler;
    Errand *errand;
    const JobKind *job;
    bool sends_job_result;

    RouteAccess access;
    char name[2 * MAX_ARRAY_NAME]; // in the path; cut if it is longer than any can be
    char methods[32];              // that the path takes, for an Allow header
} Route;

bool route_find(const char *method, const char *path, bool allow_faults, Route *route,
                Error *error);
