// The upload or download of a kept array. A transfer needs shared memory but no worker, so it is
// not a job. Decoding or encoding the array may be slow, and so always runs on libuv's thread pool.
#pragma once

#include "daemon/front/jobs/request.h"
#include "daemon/front/service/service.h"

typedef struct KeptArrayHttpRequestState KeptArrayHttpRequestState;

// Does a kept array's upload or download on libuv's thread pool, and sets the transfer's `answer`.
typedef bool ArrayHandler(KeptArrayHttpRequestState *transfer, Error *error);

struct KeptArrayHttpRequestState {
    // The array transfer's owner sets the fields up to `context`, and zeroes the rest.
    JobService *service;
    ArrayHandler *handler;
    const JobHttpRequestView *request;
    PerCallerArrayNamespace arrays;
    const char *name; // the kept array's name
    SharedMemoryLease
        *lease; // The shared memory that holds the request's body, and will hold the response's.
    // Called once, when the array transfer has an `answer` or an `error`.
    void (*on_ready)(void *context);
    void *context;

    EncodedResponseBody answer; // the response's body, which the transfer's owner must release
    bool has_created; // the upload created a new kept array, and did not replace an older array
    Error error;
    uv_work_t work;
};

// Until `on_ready` is called, the array transfer's owner must neither touch nor free the transfer
// and its shared memory lease.
void array_transfer_begin(KeptArrayHttpRequestState *transfer);
