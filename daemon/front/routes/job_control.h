// The routes under /v1/jobs.
#pragma once

#include "daemon/front/routes/status.h"

JsonHandler list_jobs, show_job, delete_job;

// What GET /v1/jobs/ID gives. NULL if memory is short.
json_t *job_status(Job *job);

// The finished job, for the caller to answer with and release; or NULL.
Job *find_result(const RouteContext *context, Error *error);
