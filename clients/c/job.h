// The internals of a kiln_job: the fields to send, and the response. Setters never fail; they
// record errors, which are reported when the job is sent.
#pragma once

#include "clients/c/estimates.h"
#include "clients/c/transfer.h"

struct kiln_job {
    kiln_client *client;
    char *kind;
    json_t *texts;     // the job's text fields, by name; values need not be UTF-8
    json_t *constants; // the formula's named constants; NULL until a constant is set
    NamedArrays arrays,
        destinations; // the job's input arrays, and the caller's arrays that receive outputs
    // The errors from setting a job's fields, by field name; setting a field again clears its
    // error.
    json_t *field_errors;
    bool is_out_of_memory;

    char *id;
    ReceivedResponseBody response;
    EstimateList estimates;
};

// Sends the job as a safetensors body with a query, or else as a multipart form.
bool job_send(kiln_job *job, bool is_async);

// Checks a finished job's response, and parses its estimates if it is a Monte Carlo job.
bool job_read_response(kiln_job *job);

// Returns the caller's arrays that receive the job's outputs; or NULL if the job asked for a file
// by `format`.
const NamedArrays *job_destinations(const kiln_job *job);
