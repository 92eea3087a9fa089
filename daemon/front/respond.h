// Responses. Each returns MHD_NO, which closes the connection, if memory is too short for one.
#pragma once

#include <jansson.h>
#include <microhttpd.h>

#include "daemon/front/job.h"

// JSON's null stands for no content.
enum MHD_Result respond_with_json(struct MHD_Connection *connection, json_t *json);

// `job` and `methods`, for an Allow header, may be NULL.
enum MHD_Result respond_with_problem(struct MHD_Connection *connection, const Error *error,
                                     const Job *job, const char *methods);

// Sends the answer from where it lies, and holds the job until it has gone.
enum MHD_Result respond_with_answer(struct MHD_Connection *connection, Job *job);
