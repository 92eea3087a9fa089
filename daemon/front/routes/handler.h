// The kinds of handler that answer a request at once, on the event loop's thread.
#pragma once

#include "daemon/front/service/service.h"

typedef struct {
    JobService *service;
    ClientIdentity *caller; // who sent the request; NULL on a route that needs no token
    const char *name;       // the array's name or the job's id, from the URL's path
} RouteHandlerContext;

// Returns the response's body, or JSON's null for 204 No Content, or NULL with an error.
typedef json_t *JsonHandler(const RouteHandlerContext *context, Error *error);

typedef struct {
    const char *media_type;
    void (*write)(const JobService *service, FILE *out);
} TextRouteDescriptor;

static inline PerCallerArrayNamespace caller_arrays(const RouteHandlerContext *context) {
    return (PerCallerArrayNamespace){&context->service->store, context->caller->name};
}

// Returns `json`, and sets an out-of-memory error if `json` is NULL.
static inline json_t *json_or_no_memory(json_t *json, Error *error) {
    if (!json)
        (void)fail_no_memory(error);
    return json;
}
