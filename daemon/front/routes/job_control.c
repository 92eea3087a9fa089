#include "daemon/front/routes/job_control.h"

#include <math.h>

#include "base/cleanup.h"
#include "protocol/api/problem.h"
#include "protocol/json/json.h"

static const char *state_of(const Job *job) {
    if (job->is_cancelled)
        return "cancelled";
    if (!job->is_over)
        return *job->device ? "running" : "queued";
    return !job->error.code ? "done" : job->error.code == ERROR_CANCELLED ? "cancelled" : "failed";
}

// Progress never goes back, not even when a job starts over.
json_t *job_status(Job *job) {
    const Driver *driver = job->kind->driver;
    bool is_at_work = !job->has_ended && *job->device;
    if (is_at_work)
        job->progress = fmax(job->progress, driver->progress(&job->plan));
    json_auto_t *status =
        json_pack("{ss ss ss sf}", "job", job->name, "kind", job->kind->name, "state",
                  state_of(job), "progress", job->is_over && !job->error.code ? 1 : job->progress);
    bool is_complete = true;
    if (is_at_work && driver->estimate && driver->has_answer(&job->plan))
        is_complete = json_put(status, "estimate", driver->estimate(&job->plan));
    if (job->is_over && job->error.code && job->error.code != ERROR_CANCELLED)
        is_complete = json_put(status, "error", problem_report(&job->error, job->name));
    return is_complete ? json_incref(status) : NULL;
}

static Job *find_job(const RouteContext *context, Error *error) {
    Job *job;
    TAILQ_FOREACH (job, &context->scheduler->open_jobs, open_link)
        if (job_is(job, context->caller, context->name))
            return job_hold(job);
    if (!(job = results_find(&context->scheduler->results, context->caller, context->name)))
        error_set(error, ERROR_NOT_FOUND,
                  "There is no job %.40s. A finished one is kept only if it was asynchronous, for "
                  "an hour, and while there is room.",
                  context->name);
    return job;
}

static void release_job(Job **job) {
    job_release(*job);
}

json_t *show_job(const RouteContext *context, Error *error) {
    CLEANUP(release_job) Job *job = find_job(context, error);
    return job ? json_or_no_memory(job_status(job), error) : NULL;
}

json_t *delete_job(const RouteContext *context, Error *error) {
    CLEANUP(release_job) Job *job = find_job(context, error);
    if (!job)
        return NULL;
    if (job->is_over)
        results_forget(&context->scheduler->results, job);
    else
        scheduler_cancel(context->scheduler, job);
    return json_null();
}

Job *find_result(const RouteContext *context, Error *error) {
    CLEANUP(release_job) Job *job = find_job(context, error);
    if (!job || job->is_over)
        return take_pointer(&job);
    error_set(error, ERROR_NOT_FINISHED, "The job is still %s. GET /v1/jobs/%s shows its progress.",
              state_of(job), job->name);
    return NULL;
}

typedef struct {
    const Caller *caller;
    json_t *list;
} JobListing;

static bool add_to_listing(Job *job, void *context) {
    const JobListing *listing = context;
    return job->caller != listing->caller || json_push(listing->list, job_status(job));
}

json_t *list_jobs(const RouteContext *context, Error *error) {
    json_auto_t *list = json_array();
    JobListing listing = {context->caller, list};
    bool is_complete = results_visit(&context->scheduler->results, add_to_listing, &listing);
    Job *job;
    TAILQ_FOREACH (job, &context->scheduler->open_jobs, open_link)
        is_complete = is_complete && add_to_listing(job, &listing);
    return json_or_no_memory(is_complete ? json_pack("{sO}", "jobs", list) : NULL, error);
}
