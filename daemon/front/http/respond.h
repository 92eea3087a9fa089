// Responses. If memory is too short for one, each tries to say that instead; and returns MHD_NO,
// which closes the connection, if it cannot.
#pragma once

#include <jansson.h>
#include <microhttpd.h>

#include "daemon/front/routes/documents.h"

typedef struct {
    struct MHD_Connection *mhd;
    const char *origin; // of a page that may read the response; or NULL
} ResponseTarget;

// JSON's null stands for no content.
enum MHD_Result respond_with_json(ResponseTarget target, json_t *json);

enum MHD_Result respond_with_text(ResponseTarget target, const TextHandler *text_handler,
                                  const Scheduler *scheduler);

// `job` and `methods`, for an Allow header, may be NULL.
enum MHD_Result respond_with_problem(ResponseTarget target, const Error *error, const Job *job,
                                     const char *methods);

// Sends the job's error; or its answer, from where it lies, and holds the job until that has gone.
enum MHD_Result respond_with_outcome(ResponseTarget target, Job *job);

enum MHD_Result respond_as_accepted(ResponseTarget target, Job *job);

// To a browser that asks what a listed page may send.
enum MHD_Result respond_to_preflight(ResponseTarget target);
