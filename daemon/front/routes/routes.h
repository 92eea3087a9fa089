// What each path means.
#pragma once

#include "daemon/front/jobs/request.h"
#include "daemon/front/routes/documents.h"

typedef enum {
    FOR_CALLERS,
    FOR_VISITORS, // who need no token
    FOR_PROBES,   // which need none either, and may name any host
} Audience;

typedef struct {
    // One of these five answers it.
    Page *page;
    const Document *document;
    Errand *errand;
    const JobKind *job;
    bool gives_a_result;

    Audience audience;
    char name[2 * LONGEST_NAME]; // in the path; cut if it is longer than any can be
    char methods[32];            // that the path takes, for an Allow header
} Route;

bool route_find(const char *method, const char *path, bool allow_faults, Route *route,
                Error *error);
