#include "daemon/front/routes.h"

#include <string.h>

#include "base/size.h"
#include "daemon/front/arrays.h"

#define JOB_PREFIX "/v1/"

// The rows of one path stand together. A path that ends in a slash goes on with a name.
static const struct {
    const char *method, *path;
    Route route;
} table[] = {
    {"GET", "/v1/arrays", {.page = list_arrays}},
    {"GET", "/v1/arrays/", {.errand = get_array}},
    {"PUT", "/v1/arrays/", {.errand = put_array}},
    {"DELETE", "/v1/arrays/", {.page = delete_array}},
    {"GET", "/v1/status", {.page = status_page}},
    {"GET", "/healthz", {.page = health_page}},
    {"GET", "/readyz", {.page = readiness_page}},
};

static bool is_offered(int kind, bool allow_faults) {
    return !job_kinds[kind]->is_drill || allow_faults;
}

static bool takes_a_name(const char *pattern) {
    return pattern[strlen(pattern) - 1] == '/';
}

static bool refuse_path(const char *path, bool allow_faults, Error *error) {
    error_set(error, ERROR_NOT_FOUND, "There is nothing at %.60s. The routes are", path);
    for (int kind = 0; kind < JOB_KIND_COUNT; kind++)
        if (is_offered(kind, allow_faults))
            error_append(error, " POST " JOB_PREFIX "%s,", job_kinds[kind]->name);
    for (size_t i = 0; i < LENGTH(table); i++)
        error_append(error, " %s %s%s%s", table[i].method, table[i].path,
                     takes_a_name(table[i].path) ? "NAME" : "", i + 1 < LENGTH(table) ? "," : ".");
    return false;
}

// Notes that the path takes `offered`, and returns whether the request asks for that.
static bool offer(Route *route, const char *offered, const char *method) {
    bool is_get = !strcmp(offered, "GET");
    size_t used = strlen(route->methods);
    snprintf(route->methods + used, sizeof route->methods - used, "%s%s", used ? ", " : "",
             is_get ? "GET, HEAD" : offered);
    return !strcmp(method, offered) || (is_get && !strcmp(method, "HEAD"));
}

bool route_find(const char *method, const char *path, bool allow_faults, Route *route,
                Error *error) {
    *route = (Route){0};
    for (int kind = 0; kind < JOB_KIND_COUNT && text_starts_with(text_of(path), JOB_PREFIX);
         kind++) {
        if (!strcmp(path + strlen(JOB_PREFIX), job_kinds[kind]->name) &&
            is_offered(kind, allow_faults) && offer(route, "POST", method)) {
            route->job = job_kinds[kind];
            return true;
        }
    }
    for (size_t i = 0; i < LENGTH(table); i++) {
        size_t length = strlen(table[i].path);
        if (!strncmp(path, table[i].path, length) &&
            (!path[length] || takes_a_name(table[i].path)) &&
            offer(route, table[i].method, method)) {
            *route = table[i].route;
            route->name = path + length;
            return true;
        }
    }
    if (!*route->methods)
        return refuse_path(path, allow_faults, error);
    return fail(error, ERROR_METHOD_NOT_ALLOWED, "%.60s takes %s, not %.20s.", path, route->methods,
                method);
}
