// The routes that are answered at once, in text that is no JSON value of the moment.
#pragma once

#include "daemon/front/pages.h"

typedef struct {
    const char *media_type;
    void (*write)(const Scheduler *scheduler, FILE *out);
} Document;

extern const Document console_document;
