#include "daemon/front/routes.h"

#include <string.h>

#include "base/size.h"

#define JOB_PREFIX "/v1/"

static const struct {
    const char *path;
    Page *page;
} pages[] = {{"/healthz", health_page}, {"/readyz", readiness_page}, {"/v1/status", status_page}};

static bool is_offered(int kind, bool allow_faults) {
    return !job_kinds[kind]->is_drill || allow_faults;
}

static bool refuse_path(const char *path, bool allow_faults, Error *error) {
    error_set(error, ERROR_NOT_FOUND, "There is nothing at %.60s. The routes are", path);
    for (int kind = 0; kind < JOB_KIND_COUNT; kind++)
        if (is_offered(kind, allow_faults))
            error_append(error, " POST " JOB_PREFIX "%s,", job_kinds[kind]->name);
    for (size_t i = 0; i < LENGTH(pages); i++)
        error_append(error, " GET %s%s", pages[i].path, i + 1 < LENGTH(pages) ? "," : ".");
    return false;
}

static bool refuse_method(const char *method, const char *path, const Route *route, Error *error) {
    return fail(error, ERROR_METHOD_NOT_ALLOWED, "%s takes %s, not %.20s.", path, route->methods,
                method);
}

bool route_find(const char *method, const char *path, bool allow_faults, Route *route,
                Error *error) {
    for (size_t i = 0; i < LENGTH(pages); i++) {
        if (!strcmp(path, pages[i].path)) {
            *route = (Route){.page = pages[i].page, .methods = "GET, HEAD"};
            return !strcmp(method, "GET") || !strcmp(method, "HEAD") ||
                   refuse_method(method, path, route, error);
        }
    }
    for (int kind = 0; kind < JOB_KIND_COUNT && text_starts_with(text_of(path), JOB_PREFIX);
         kind++) {
        if (!strcmp(path + strlen(JOB_PREFIX), job_kinds[kind]->name) &&
            is_offered(kind, allow_faults)) {
            *route = (Route){.job_kind = kind, .methods = "POST"};
            return !strcmp(method, "POST") || refuse_method(method, path, route, error);
        }
    }
    return refuse_path(path, allow_faults, error);
}
