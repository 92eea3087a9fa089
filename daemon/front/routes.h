// What each path means.
#pragma once

#include "daemon/front/pages.h"

typedef struct {
    Page *page; // or else
    int job_kind;
    const char *methods; // for an Allow header; NULL if the path is unknown
} Route;

bool route_find(const char *method, const char *path, bool allow_faults, Route *route,
                Error *error);
