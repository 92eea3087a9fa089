// The routes that are answered at once, in JSON.
#pragma once

#include "daemon/front/scheduler/scheduler.h"

typedef struct {
    Scheduler *scheduler;
    Caller *caller;   // NULL on a public route
    const char *name; // in the path
} RouteContext;

// Returns NULL with an error, or JSON's null for an answer without content.
typedef json_t *JsonHandler(const RouteContext *context, Error *error);

// For a page that is NULL if memory was short.
json_t *json_or_no_memory(json_t *json, Error *error);

JsonHandler show_health, show_readiness, show_status;
