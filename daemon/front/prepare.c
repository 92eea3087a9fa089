#include "daemon/front/prepare.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/size.h"
#include "daemon/front/answer.h"
#include "protocol/body.h"
#include "protocol/multipart.h"

enum { LARGEST_QUICK_BODY = 16 << 10 };

static const Field job_fields[] = {
    {"backend", "where to run it", FIELD_CHOICE, .choices = backend_names},
    {"timeout", "seconds from the end of the upload", FIELD_NUMBER, .fallback = 600,
     .above_min = true, .max = INFINITY},
    {0},
};

static const Field array_answer_fields[] = {
    {"format", "of the answer", FIELD_CHOICE, .choices = format_names},
    {0},
};

static bool may_need_a_helper(const Request *request) {
    for (size_t i = 0; formats[i]; i++)
        if (formats[i]->uses_helper && formats[i]->recognizes(request->body))
            return true;
    return is_multipart(request->content_type);
}

bool is_slow_to_prepare(const Job *job, const Request *request) {
    return job->kind->slow_to_plan || request->body.size > LARGEST_QUICK_BODY ||
           may_need_a_helper(request);
}

static bool read_fields(const JobKind *kind, const Request *request, Fields *fields, Error *error) {
    for (size_t i = 0; kind->fields[i]; i++)
        fields_describe(fields, kind->fields[i]);
    if (kind->answers_with_arrays)
        fields_describe(fields, array_answer_fields);
    fields_describe(fields, job_fields);
    for (size_t i = 0; i < request->query_count; i++)
        if (!fields_read_query(fields, request->query[i].name, request->query[i].value, error))
            return false;
    return body_read(fields, request->content_type, request->body, kind->main_field, error) &&
           fields_check_required(fields, error);
}

// The one asked for, else the one accepted, else that of the first array that the job needs.
static const Format *choose_format(const Request *request, Fields *fields) {
    const FieldValue *asked = fields_use(fields, "format");
    const Format *format = asked->given ? formats[asked->choice] : format_accepted(request->accept);
    for (size_t i = 0; !format && i < fields->count; i++)
        if (fields->values[i].field->type == FIELD_ARRAY && fields->values[i].field->required)
            format = fields->values[i].format;
    return format ? format : &json_format;
}

static bool plan_job(Job *job, const Request *request, Fields *fields, Error *error) {
    Backend backend = (Backend)fields_use(fields, "backend")->choice;
    job->timeout = fields_use(fields, "timeout")->number;
    job->plan.backend = backend == BACKEND_AUTO ? request->backend : backend;
    job->plan.format =
        job->kind->answers_with_arrays ? choose_format(request, fields) : &json_format;
    return job->kind->plan(&job->plan, fields, error) && fields_check_used(fields, error) &&
           answer_reserve(job, error);
}

void job_prepare(Job *job, const Request *request) {
    CLEANUP(fields_release) Fields fields;
    fields_start(&fields, &job->lease);
    if (read_fields(job->kind, request, &fields, &job->error))
        plan_job(job, request, &fields, &job->error);
    job->seconds[PHASE_DECODE] = clock_seconds() - job->received_at;
}
