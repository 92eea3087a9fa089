// A request's headers and body, as far as HTTP is concerned.
#pragma once

#include <microhttpd.h>

#include "daemon/front/prepare.h"

typedef struct {
    size_t announced; // by Content-Length
    size_t limit;
    char *data;
    size_t size, room;
} Upload;

// Checks how the body is framed, encoded and sized.
bool upload_start(Upload *upload, struct MHD_Connection *connection, size_t limit, Error *error);

// Copies the next part of the body into shared memory: its one copy on the way to the GPU.
bool upload_append(Upload *upload, Lease *lease, Text part, Error *error);

// Whether to read and drop a refused body. Many clients see no answer until they have sent it all.
bool upload_is_worth_draining(const Upload *upload, struct MHD_Connection *connection);

// The request points into the connection's memory and the upload's.
bool upload_finish(const Upload *upload, struct MHD_Connection *connection, Request *request,
                   Error *error);
