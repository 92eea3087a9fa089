// What each path means.
#pragma once

#include "daemon/front/pages.h"
#include "daemon/front/request.h"

typedef struct {
    // One of these four answers it.
    Page *page;
    Errand *errand;
    const JobKind *job;
    bool gives_a_result;

    bool is_public;              // it needs no token, and answers to any host
    char name[2 * LONGEST_NAME]; // in the path; cut if it is longer than any can be
    char methods[32];            // that the path takes, for an Allow header
} Route;

bool route_find(const char *method, const char *path, bool allow_faults, Route *route,
                Error *error);
