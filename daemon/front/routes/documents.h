// The routes that are answered at once with a text: the console, /openapi.json and /metrics.
#pragma once

#include "daemon/front/routes/status.h"

typedef struct {
    const char *media_type;
    void (*write)(const Scheduler *scheduler, FILE *out);
} TextHandler;

extern const TextHandler console_handler, openapi_handler, metrics_handler;
