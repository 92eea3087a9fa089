#include "daemon/front/respond.h"

#include <string.h>

#include "base/cleanup.h"
#include "daemon/front/answer.h"
#include "protocol/json.h"
#include "protocol/problem.h"

// A list of them ends in one without a name. One without a value is left out.
typedef struct {
    const char *name, *value;
} Header;

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status,
                                     struct MHD_Response *response, const Header *headers) {
    if (!response)
        return MHD_NO;
    bool whole = true;
    for (; headers->name; headers++)
        whole &= !headers->value ||
                 MHD_add_response_header(response, headers->name, headers->value) == MHD_YES;
    enum MHD_Result result = whole ? MHD_queue_response(connection, status, response) : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

static struct MHD_Response *response_of(json_t *json) {
    AUTO_FREE char *text = json ? json_text(json) : NULL;
    return text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY) : NULL;
}

enum MHD_Result respond_with_json(struct MHD_Connection *connection, json_t *json) {
    if (json_is_null(json))
        return send_response(connection, MHD_HTTP_NO_CONTENT,
                             MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT),
                             (Header[]){{0}});
    return send_response(connection, MHD_HTTP_OK, response_of(json),
                         (Header[]){{MHD_HTTP_HEADER_CONTENT_TYPE, "application/json"}, {0}});
}

enum MHD_Result respond_with_problem(struct MHD_Connection *connection, const Error *error,
                                     const Job *job, const char *methods) {
    const char *name = job && job->accepted_at ? job->name : NULL;
    json_auto_t *report = problem_report(error, name);
    Header headers[] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, "application/problem+json"},
        {MHD_HTTP_HEADER_RETRY_AFTER, problem_is_retryable(error) ? "1" : NULL},
        {MHD_HTTP_HEADER_ALLOW, error->code == ERROR_METHOD_NOT_ALLOWED ? methods : NULL},
        {"Kiln-Job", name},
        {"Kiln-Backend", name ? backend_names[job->plan.backend] : NULL},
        {0},
    };
    return send_response(connection, problem_status(error), response_of(report), headers);
}

static void release_job(void *job) {
    job_release(job);
}

enum MHD_Result respond_with_answer(struct MHD_Connection *connection, Job *job) {
    const Encoded *answer = &job->answer;
    struct MHD_IoVec parts[1 + MAX_OUTPUTS] = {{answer->written.data, answer->written.size}};
    unsigned count = 1;
    for (const Text *values = answer->values; values < answer->values + MAX_OUTPUTS; values++)
        if (values->size)
            parts[count++] = (struct MHD_IoVec){values->data, values->size};
    struct MHD_Response *response = MHD_create_response_from_iovec(parts, count, release_job, job);
    if (response)
        job_hold(job);
    ServerTiming timing = answer_timing(job);
    Header headers[] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, job->plan.format->media_type},
        {"Kiln-Job", job->kind ? job->name : NULL},
        {"Kiln-Backend", job->kind ? backend_names[job->plan.backend] : NULL},
        {"Server-Timing", job->kind ? timing.text : NULL},
        {0},
    };
    return send_response(connection, job->has_created ? MHD_HTTP_CREATED : MHD_HTTP_OK, response,
                         headers);
}
