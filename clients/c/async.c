// Asynchronous jobs: submitting, polling and cancelling.
#include <math.h>

#include "base/cleanup.h"
#include "clients/c/job.h"
#include "protocol/json/json.h"

#define MIN_POLL_SECONDS 0.001
#define MAX_POLL_SECONDS 0.1

// The timeout for deleting a job. It is short so that a silent server cannot hold up a caller who
// wants to exit.
enum { DELETE_TIMEOUT_SECONDS = 5 };

static bool set_text(kiln_job *job, char **text, const char *value) {
    free(*text);
    return (*text = strdup(value)) || report_no_memory(&job->client->report);
}

kiln_job *kiln_job_find(kiln_client *client, const char *id) {
    // The job's kind is unknown until the server first reports the job's status.
    kiln_job *job = kiln_job_new(client, "unknown");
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
    json_auto_t *status = response_json(&job->response, "job", &job->client->report);
    return status && set_text(job, &job->id, json_string_at(status, "job"));
}

static bool is_submitted(kiln_job *job) {
    return job && (job->id || report_fail(&job->client->report, "invalid_argument",
                                          "The job has not been submitted."));
}

static char *path_of(const kiln_job *job, const char *tail) {
    AUTO_FREE char *id = percent_encode(job->id);
    return id ? text_format("/v1/jobs/%s%s", id, tail) : NULL;
}

bool kiln_cancel(kiln_job *job) {
    if (!is_submitted(job))
        return false;
    AUTO_FREE char *path = path_of(job, "");
    return transfer_text(job->client, "DELETE", path) != NULL;
}

// Removes the job from the server. An unfinished job takes two DELETEs: the first cancels it, and
// the second forgets it. The client's last error is preserved.
static void delete_from_server(kiln_job *job, bool is_finished) {
    kiln_client *client = job->client;
    ClientErrorStorage report = client->report;
    double timeout = client->timeout;
    client->report = (ClientErrorStorage){0};
    client->timeout = DELETE_TIMEOUT_SECONDS;
    client->is_interrupted = false;
    if (kiln_cancel(job) && !is_finished)
        (void)kiln_cancel(job);
    report_clear(&client->report);
    client->report = report;
    client->timeout = timeout;
}

static bool await_end(kiln_job *job, kiln_progress *progress, void *context) {
    ClientErrorStorage *report = &job->client->report;
    AUTO_FREE char *path = path_of(job, "");
    for (double pause = MIN_POLL_SECONDS;; pause = fmin(2 * pause, MAX_POLL_SECONDS)) {
        json_auto_t *status = transfer_json(job->client, path, "state");
        if (!status && pause > MIN_POLL_SECONDS && report->error.status == 404)
            return report_fail(report, "connection_lost",
                               "The server has lost the job. It may have been restarted.");
        if (!status || !set_text(job, &job->kind, json_string_at(status, "kind")) ||
            !estimates_read(&job->estimates, json_object_get(status, "estimate"), report))
            return false;
        StringView state = text_of(json_string_at(status, "state"));
        if (!text_is(state, "queued") && !text_is(state, "running"))
            return true;
        if (progress &&
            !progress(job, json_number_value(json_object_get(status, "progress")), context))
            return report_fail(report, "cancelled", "The progress callback cancelled the job.");
        if (!client_sleep(job->client, pause))
            return false;
    }
}

// If the result cannot be downloaded, the job is left on the server so that the caller can try
// again.
bool kiln_wait(kiln_job *job, kiln_progress *progress, void *context) {
    if (!is_submitted(job))
        return false;
    AUTO_FREE char *path = path_of(job, "/result");
    ClientHttpRequest request = {"GET", path, .destinations = job_destinations(job),
                                 .response = &job->response};
    bool is_done = await_end(job, progress, context) && transfer(job->client, &request) &&
                   job_read_response(job);
    const kiln_error *error = kiln_last_error(job->client);
    if (is_done || *error->job || !strcmp(error->code, "cancelled"))
        delete_from_server(job, is_done || *error->job);
    return is_done;
}
