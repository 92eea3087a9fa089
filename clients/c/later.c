// Jobs that are submitted now, and waited for later.
#include <math.h>

#include "base/cleanup.h"
#include "clients/c/job.h"
#include "protocol/json/json.h"

#define FIRST_PAUSE 0.001
#define LONGEST_PAUSE 0.1

// A server that does not answer must not hold up a caller who wants to leave.
enum { PARTING_SECONDS = 5 };

static bool set_text(kiln_job *job, char **text, const char *value) {
    free(*text);
    return (*text = strdup(value)) || report_no_memory(&job->client->report);
}

kiln_job *kiln_job_find(kiln_client *client, const char *id) {
    kiln_job *job = kiln_job_new(client, "unknown"); // until its status tells
    if (!job || set_text(job, &job->id, id ? id : ""))
        return job;
    kiln_job_free(job);
    return NULL;
}

const char *kiln_job_id(const kiln_job *job) {
    return job ? job->id : NULL;
}

bool kiln_submit(kiln_job *job) {
    if (!job || !job_send(job, true))
        return false;
    json_auto_t *status = answer_json(&job->answer, "job", &job->client->report);
    return status && set_text(job, &job->id, json_string_at(status, "job"));
}

static bool is_submitted(kiln_job *job) {
    return job && (job->id || report_fail(&job->client->report, "invalid_argument",
                                          "The job has not been submitted."));
}

static char *path_of(const kiln_job *job, const char *tail) {
    AUTO_FREE char *id = escaped(job->id);
    return id ? text_format("/v1/jobs/%s%s", id, tail) : NULL;
}

bool kiln_cancel(kiln_job *job) {
    if (!is_submitted(job))
        return false;
    AUTO_FREE char *path = path_of(job, "");
    return transfer_text(job->client, "DELETE", path) != NULL;
}

// Has the server forget it, which for an unfinished job takes a DELETE that cancels it first. This
// leaves the client's report as it was.
static void part_with(kiln_job *job, bool is_finished) {
    kiln_client *client = job->client;
    ErrorReport report = client->report;
    double timeout = client->timeout;
    client->report = (ErrorReport){0};
    client->timeout = PARTING_SECONDS;
    client->is_interrupted = false;
    if (kiln_cancel(job) && !is_finished)
        (void)kiln_cancel(job);
    report_clear(&client->report);
    client->report = report;
    client->timeout = timeout;
}

static bool await_end(kiln_job *job, kiln_progress *progress, void *context) {
    ErrorReport *report = &job->client->report;
    AUTO_FREE char *path = path_of(job, "");
    for (double pause = FIRST_PAUSE;; pause = fmin(2 * pause, LONGEST_PAUSE)) {
        json_auto_t *status = transfer_json(job->client, path, "state");
        if (!status && pause > FIRST_PAUSE && report->error.status == 404)
            return report_fail(report, "connection_lost",
                               "The server has lost the job. It may have been restarted.");
        if (!status || !set_text(job, &job->kind, json_string_at(status, "kind")) ||
            !estimates_read(&job->estimates, json_object_get(status, "estimate"), report))
            return false;
        Text state = text_of(json_string_at(status, "state"));
        if (!text_is(state, "queued") && !text_is(state, "running"))
            return true;
        if (progress &&
            !progress(job, json_number_value(json_object_get(status, "progress")), context))
            return report_fail(report, "cancelled", "The progress callback cancelled the job.");
        if (!client_sleep(job->client, pause))
            return false;
    }
}

// The server keeps an answer that could not be taken, for another try.
bool kiln_wait(kiln_job *job, kiln_progress *progress, void *context) {
    if (!is_submitted(job))
        return false;
    AUTO_FREE char *path = path_of(job, "/result");
    Request request = {"GET", path, .wanted = job_wanted(job), .answer = &job->answer};
    bool is_done = await_end(job, progress, context) && transfer(job->client, &request) &&
                   job_read_answer(job);
    const kiln_error *error = kiln_last_error(job->client);
    if (is_done || *error->job || !strcmp(error->code, "cancelled"))
        part_with(job, is_done || *error->job);
    return is_done;
}
