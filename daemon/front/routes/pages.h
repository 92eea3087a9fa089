// The routes that are answered at once, in JSON.
#pragma once

#include "daemon/front/scheduler/scheduler.h"

typedef struct {
    Scheduler *scheduler;
    Caller *caller;   // NULL on a public route
    const char *name; // in the path
} Call;

// Returns NULL with an error, or JSON's null for an answer without content.
typedef json_t *Page(const Call *call, Error *error);

// For a page that is NULL if memory was short.
json_t *page_or_error(json_t *page, Error *error);

Page health_page, readiness_page, status_page;
