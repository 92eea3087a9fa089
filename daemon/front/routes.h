// What each path means.
#pragma once

#include "daemon/front/pages.h"
#include "daemon/front/request.h"

typedef struct {
    // One of these three answers it.
    Page *page;
    Errand *errand;
    const JobKind *job;

    const char *name; // the end of the path, where that names something
    char methods[32]; // that the path takes, for an Allow header
} Route;

bool route_find(const char *method, const char *path, bool allow_faults, Route *route,
                Error *error);
