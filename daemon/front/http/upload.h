// A request's headers and body, as far as HTTP is concerned.
#pragma once

#include <microhttpd.h>

#include "daemon/front/jobs/request.h"

typedef struct {
    size_t announced; // by Content-Length
    size_t limit;
    char *data;
    size_t size, capacity, discarded;
} BodyUpload;

// Empty if there is none.
Text request_header(struct MHD_Connection *mhd, const char *name);
bool prefers_async(struct MHD_Connection *mhd);

// The first checks how the body is framed, and the second how it is encoded and sized.
bool upload_start(BodyUpload *upload, struct MHD_Connection *mhd, size_t limit, Error *error);
bool upload_check(const BodyUpload *upload, struct MHD_Connection *mhd, Error *error);

// Takes the memory for a body of announced size, so that a refusal comes before it is sent.
bool upload_reserve(BodyUpload *upload, Lease *lease, Error *error);

// Copies the next part of the body into shared memory: its one copy on the way to the GPU.
bool upload_append(BodyUpload *upload, Lease *lease, Text part, Error *error);

// Whether to read and drop a refused body. Many clients see no answer until they have sent it all.
bool upload_is_worth_discarding(const BodyUpload *upload, struct MHD_Connection *mhd);

// Counts a part of a refused body. False once it is no longer worth draining.
bool upload_discard(BodyUpload *upload, size_t size);

// The request points into the connection's memory and the upload's.
bool upload_finish(const BodyUpload *upload, struct MHD_Connection *mhd, Request *request,
                   Error *error);
