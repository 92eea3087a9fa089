// Responses. If memory is too short for one, each tries to say that instead; and returns MHD_NO,
// which closes the connection, if it cannot.
#pragma once

#include <jansson.h>
#include <microhttpd.h>

#include "daemon/front/routes/documents.h"

typedef struct {
    struct MHD_Connection *connection;
    const char *origin; // of a page that may read the response; or NULL
} Client;

// JSON's null stands for no content.
enum MHD_Result respond_with_json(Client client, json_t *json);

enum MHD_Result respond_with_document(Client client, const Document *document,
                                      const Scheduler *scheduler);

// `job` and `methods`, for an Allow header, may be NULL.
enum MHD_Result respond_with_problem(Client client, const Error *error, const Job *job,
                                     const char *methods);

// Sends the job's error; or its answer, from where it lies, and holds the job until that has gone.
enum MHD_Result respond_with_outcome(Client client, Job *job);

enum MHD_Result respond_as_accepted(Client client, Job *job);

// To a browser that asks what a listed page may send.
enum MHD_Result respond_to_preflight(Client client);
