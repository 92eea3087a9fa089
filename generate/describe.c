// Prints the descriptions of the job kinds as JSON. The build generates /openapi.json and the
// options of `kiln` from that JSON.
#include <math.h>
#include <stdlib.h>

#include "config.h"
#include "jobs/filter/steps.h"
#include "protocol/api/problem.h"
#include "protocol/json/json.h"

static json_t *list_of(const char *const *names) {
    json_auto_t *list = json_array();
    for (; names && *names; names++)
        if (!json_push(list, json_string(*names)))
            return NULL;
    return json_incref(list);
}

static json_t *bounds_of(const RequestFieldSpec *field) {
    json_auto_t *bounds = json_object();
    bool has_memory = !field_has_bounds(field) ||
                      (json_put(bounds, field->above_min ? "exclusiveMinimum" : "minimum",
                                json_real(field->min)) &&
                       (isinf(field->max) || json_put(bounds, "maximum", json_real(field->max))));
    return has_memory ? json_incref(bounds) : NULL;
}

static json_t *default_of(const RequestFieldSpec *field) {
    if (field->required || field->has_no_default)
        return json_null();
    switch (field->type) {
    case FIELD_NUMBER: return json_real(field->fallback);
    case FIELD_FLAG: return json_boolean(field->fallback != 0);
    case FIELD_CHOICE: return json_string(field->choices[(int)field->fallback]);
    default: return json_null();
    }
}

static json_t *describe_field(const RequestFieldSpec *field) {
    static const char *const types[] = {
        [FIELD_ARRAY] = "array",     [FIELD_TEXT] = "text", [FIELD_CHOICE] = "choice",
        [FIELD_CHOICES] = "choices", [FIELD_FLAG] = "flag", [FIELD_NUMBER] = "number",
        [FIELD_OBJECT] = "object",   [FIELD_LIST] = "list",
    };
    return json_pack("{ss ss ss ss? sb sb sb sb so so so}", "name", field->name, "help",
                     field->help, "type", types[field->type], "applies", field->applies, "required",
                     field->required, "whole", field->whole, "per_axis", field->per_axis,
                     "or_object", field->or_object, "choices", list_of(field->choices), "bounds",
                     bounds_of(field), "default", default_of(field));
}

static json_t *describe_fields(const RequestFieldValues *fields) {
    json_auto_t *list = json_array();
    for (size_t i = 0; i < fields->count; i++)
        if (!json_push(list, describe_field(fields->values[i].field)))
            return NULL;
    return json_incref(list);
}

static json_t *describe_job(const JobKindDescriptor *kind) {
    RequestFieldValues fields;
    fields_start(&fields, NULL);
    job_describe_fields(kind, &fields);
    return json_pack("{ss ss ss? sb sb so}", "help", kind->help, "example", kind->example,
                     "main_field", kind->main_field, "takes_inputs", kind->takes_inputs,
                     "answers_with_arrays", kind->answers_with_arrays, "fields",
                     describe_fields(&fields));
}

static json_t *describe_step(void) {
    RequestFieldValues fields;
    fields_start(&fields, NULL);
    describe_step_fields(&fields);
    return describe_fields(&fields);
}

int main(void) {
    json_auto_t *jobs = json_object(), *media_types = json_object(), *statuses = json_object();
    bool has_memory = true;
    for (int kind = 0; kind < JOB_KIND_COUNT; kind++)
        has_memory &= json_put(jobs, job_kinds[kind]->name, describe_job(job_kinds[kind]));
    for (size_t i = 0; formats[i]; i++)
        has_memory &= json_put(media_types, formats[i]->name, json_string(formats[i]->media_type));
    for (Error error = {ERROR_NONE + 1}; error.code < ERROR_CODE_COUNT; error.code++)
        has_memory &=
            json_put(statuses, problem_code(error.code), json_integer(problem_status(&error)));
    json_auto_t *all =
        json_pack("{ss sO sO sO so so so}", "version", KILN_VERSION, "jobs", jobs, "formats",
                  media_types, "errors", statuses, "dtypes", list_of(dtype_names), "figures",
                  list_of(figure_names), "step_fields", describe_step());
    return has_memory && json_dumpf(all, stdout, JSON_INDENT(1)) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
