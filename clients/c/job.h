// A job as the library holds it: the fields to send, and what has come back.
#pragma once

#include "clients/c/estimates.h"
#include "clients/c/transfer.h"

struct kiln_job {
    kiln_client *client;
    char *kind;
    json_t *texts;     // by field; their bytes need not be UTF-8
    json_t *constants; // NULL while there are none
    Arrays arrays, wanted;
    json_t *mistakes; // in setting it up, by the name that setting again would mend
    bool has_lacked_memory;

    char *id;
    Answer answer;
    Estimates estimates;
};

// Sends the job's fields, in whichever way suits them.
bool job_send(kiln_job *job, bool is_async);

// What to do once the job's `answer` is its final one.
bool job_read_answer(kiln_job *job);

// Where its answer's tensors go; or NULL, if it has asked for a file.
const Arrays *job_wanted(const kiln_job *job);
