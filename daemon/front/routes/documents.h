// The routes that are answered at once with a text: the console, /openapi.json and /metrics.
#pragma once

#include "daemon/front/routes/pages.h"

typedef struct {
    const char *media_type;
    void (*write)(const Scheduler *scheduler, FILE *out);
} Document;

extern const Document console_document, openapi_document, metrics_document;
