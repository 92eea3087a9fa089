#include "daemon/front/jobs/prepare.h"

#include <string.h>

#include "base/cleanup.h"
#include "protocol/api/body.h"
#include "protocol/api/multipart.h"
#include "protocol/formats/safetensors.h"

enum { MAX_BODY_PARSED_ON_LOOP = 16 << 10 };

static bool may_need_a_helper(const Request *request) {
    for (size_t i = 0; formats[i]; i++)
        if (formats[i]->uses_helper && formats[i]->recognizes(request->body))
            return true;
    return is_multipart(request->content_type);
}

static size_t bytes_to_parse(StringView body) {
    return safetensors_format.recognizes(body) ? safetensors_header_length(body) : body.size;
}

bool is_slow_to_prepare(const Job *job, const Request *request) {
    return job->kind->slow_to_plan || bytes_to_parse(request->body) > MAX_BODY_PARSED_ON_LOOP ||
           may_need_a_helper(request);
}

static bool read_fields(const JobKind *kind, const Request *request, RequestFieldValues *fields,
                        Error *error) {
    job_describe_fields(kind, fields);
    return read_query(request, fields, error) &&
           body_read(fields, request->content_type, request->body, kind->main_field, error) &&
           fields_check_required(fields, error);
}

// Reserves a kept array for each output of a job with `store=STEM`. The output `result` is kept as
// STEM, and any other as STEM.OUTPUT. The outputs' shared memory regions are then marked as kept,
// which lets a GPU worker cache its copies.
static bool reserve_stored_outputs(Job *job, StringView stem, Error *error) {
    JobPlan *plan = &job->plan;
    if (!store_check_name(stem, error))
        return error_blame(error, "store");
    if (!(job->reservations = calloc(plan->output_count, sizeof *job->reservations)))
        return fail_no_memory(error);
    job->reservation_count = plan->output_count;
    for (size_t i = 0; i < plan->output_count; i++) {
        const NamedOutputArray *output = &plan->outputs[i];
        bool is_result = !strcmp(output->name, "result");
        char name[2 * MAX_ARRAY_NAME];
        snprintf(name, sizeof name, "%.*s%s%s", (int)stem.size, stem.data, is_result ? "" : ".",
                 is_result ? "" : output->name);
        if (!store_reserve(job->arrays, text_of(name), output->array, &job->lease,
                           &job->reservations[i], error))
            return error_blame(error, "store");
    }
    return true;
}

static bool reserve_answer(Job *job, Error *error) {
    ResponseContents contents = {job->plan.outputs, job->plan.output_count};
    return !contents.count || answer_reserve(&job->answer, &contents, &job->lease, error);
}

static bool plan_job(Job *job, const Request *request, RequestFieldValues *fields, Error *error) {
    ComputeBackend backend = (ComputeBackend)fields_use(fields, "backend")->choice;
    const RequestFieldValue *store =
        job->kind->answers_with_arrays ? fields_use(fields, "store") : NULL;
    job->timeout = fields_use(fields, "timeout")->number;
    if (backend != BACKEND_AUTO)
        job->plan.backend = backend;
    job->plan.format = store && !store->given ? choose_format(request, fields) : &json_format;
    job->answer.format = job->plan.format;
    bool is_planned = job->kind->plan(&job->plan, fields, error) &&
                      fields_check_used(fields, error) && plan_reserve(&job->plan, error) &&
                      (store && store->given ? reserve_stored_outputs(job, store->text, error)
                                             : reserve_answer(job, error));
    if (is_planned)
        plan_publish(&job->plan);
    return is_planned;
}

bool job_prepare(Job *job, const Request *request, Error *error) {
    CLEANUP(fields_release) RequestFieldValues fields;
    start_fields(&fields, &job->lease, &job->arrays);
    return read_fields(job->kind, request, &fields, error) &&
           plan_job(job, request, &fields, error);
}
