#include "clients/c/job.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "protocol/api/inputs.h"
#include "protocol/json/json.h"

static void note_no_memory(kiln_job *job, bool has_memory) {
    job->is_out_of_memory |= !has_memory;
}

static bool record_field_error(kiln_job *job, const char *name, const char *problem) {
    note_no_memory(job, json_object_set_new_nocheck(job->field_errors, name ? name : "NULL",
                                                    json_string(problem)) == 0);
    return false;
}

// Checks the name of a job kind or a field, which for a formula's input may have any letters.
static bool check_name(kiln_job *job, const char *name) {
    bool is_valid = name && *name && *name != '.';
    for (const char *at = name; is_valid && *at; at++)
        is_valid = isalnum((unsigned char)*at) || *at == '_' || *at == '.' || (*at & 0x80);
    return job &&
           (is_valid ||
            record_field_error(job, name, "is no name of Kiln's: they have letters, digits and _"));
}

kiln_job *kiln_job_new(kiln_client *client, const char *kind) {
    kiln_job *job = client ? calloc(1, sizeof *job) : NULL;
    if (job) {
        job->client = client;
        note_no_memory(job, (job->texts = json_object()) && (job->field_errors = json_object()));
        note_no_memory(job, (job->kind = strdup(check_name(job, kind) ? kind : "")) != NULL);
    } else if (client) {
        report_no_memory(&client->report);
    }
    return job;
}

void kiln_job_free(kiln_job *job) {
    if (!job)
        return;
    free(job->kind);
    free(job->id);
    json_decref(job->texts);
    json_decref(job->constants);
    json_decref(job->field_errors);
    response_clear(&job->response);
    estimates_clear(&job->estimates);
    free(job);
}

void kiln_set_text(kiln_job *job, const char *field, const char *text) {
    if (!check_name(job, field))
        return;
    arrays_remove(&job->arrays, field);
    json_object_del(job->texts, field);
    json_object_del(job->field_errors, field);
    note_no_memory(job, !text || json_put(job->texts, field, json_string_nocheck(text)));
}

void kiln_set_number(kiln_job *job, const char *field, double number) {
    char text[MAX_DOUBLE_CHARS + 1];
    *json_write_real(text, number, false) = '\0';
    kiln_set_text(job, field, text);
}

static bool import_array(kiln_job *job, const char *name, const kiln_array *given,
                         kiln_array *array) {
    const char *problem = array_import(given, array);
    if (job && !problem && response_owns(&job->response, array))
        problem =
            "lies in this job's last answer, which the next replaces. Copy it, or use another job";
    return job && (!problem || record_field_error(job, name, problem));
}

static void add(kiln_job *job, NamedArrays *arrays, const char *name, kiln_array array) {
    if (!arrays_set(arrays, name, array))
        record_field_error(job, name, "is an array too many, or too long a name");
}

void kiln_set_array(kiln_job *job, const char *field, const kiln_array *array) {
    kiln_array own;
    kiln_set_text(job, field, NULL);
    if (!array || !check_name(job, field) || !import_array(job, field, array, &own))
        return;
    AUTO_FREE char *reference = own.kept ? reference_to(own.kept) : NULL;
    note_no_memory(job, reference || !own.kept);
    kiln_set_text(job, field, reference);
    if (!own.kept)
        add(job, &job->arrays, field, own);
}

// Returns the name of an input's field for the caller to free, or NULL after recording an error.
static char *input_field(kiln_job *job, const char *name) {
    if (!check_name(job, name))
        return NULL;
    char *field = text_format(INPUT_PREFIX "%s", name);
    note_no_memory(job, field != NULL);
    return field;
}

static void set_input_text(kiln_job *job, const char *name, const char *text) {
    AUTO_FREE char *field = input_field(job, name);
    if (field)
        kiln_set_text(job, field, text);
}

void kiln_set_input(kiln_job *job, const char *name, const kiln_array *array) {
    AUTO_FREE char *field = input_field(job, name);
    if (field)
        kiln_set_array(job, field, array);
}

void kiln_set_input_number(kiln_job *job, const char *name, double number) {
    set_input_text(job, name, json_float_text(number).text);
}

void kiln_set_input_integer(kiln_job *job, const char *name, int64_t integer) {
    char text[MAX_INTEGER_CHARS + 1];
    *number_write_signed(text, integer) = '\0';
    set_input_text(job, name, text);
}

void kiln_receive(kiln_job *job, const char *output, const kiln_array *array) {
    kiln_array own;
    if (!job || (!output && !record_field_error(job, output, "cannot name an output")))
        return;
    arrays_remove(&job->destinations, output);
    json_object_del(job->field_errors, output);
    if (array && import_array(job, output, array, &own) &&
        (array_has_values(&own) ||
         record_field_error(job, output, "needs an array in memory to receive it")))
        add(job, &job->destinations, output, own);
}

static void set_constant(kiln_job *job, const char *name, json_t *value) {
    json_auto_t *held = value;
    if (!job || (!name && !record_field_error(job, name, "cannot name a constant")))
        return;
    job->constants = job->constants ? job->constants : json_object();
    note_no_memory(job, json_object_set_nocheck(job->constants, name, held) == 0);
}

void kiln_set_constant(kiln_job *job, const char *name, double number) {
    set_constant(job, name, json_from_double(number));
}

void kiln_set_constant_list(kiln_job *job, const char *name, const double *numbers, size_t count) {
    json_auto_t *list = json_array();
    bool is_whole = true;
    for (size_t i = 0; i < count && is_whole; i++)
        is_whole = json_push(list, json_from_double(numbers[i]));
    set_constant(job, name, is_whole ? json_incref(list) : NULL);
}

const NamedArrays *job_destinations(const kiln_job *job) {
    return json_object_get(job->texts, "format") ? NULL : &job->destinations;
}

bool job_read_response(kiln_job *job) {
    ClientErrorStorage *report = &job->client->report;
    estimates_clear(&job->estimates);
    if (job->destinations.count && !job->response.values.count)
        return report_fail(report, "invalid_argument",
                           "The answer has no arrays to receive. An estimate has none, nor has a "
                           "job with `format` or `store`.");
    if (strcmp(job->kind, "montecarlo") != 0)
        return true;
    json_auto_t *response = response_json(&job->response, "mean", report);
    return response && estimates_read(&job->estimates, response, report);
}

bool kiln_run(kiln_job *job) {
    return job && job_send(job, false) && job_read_response(job);
}

const kiln_array *kiln_output(const kiln_job *job, const char *name) {
    return job && name ? arrays_find(&job->response.arrays, name) : NULL;
}

const char *kiln_output_name(const kiln_job *job, size_t output) {
    return job && output < job->response.arrays.count ? job->response.arrays.items[output].name
                                                      : NULL;
}

const kiln_estimate *kiln_estimate_of(const kiln_job *job, size_t output) {
    return job && output < job->estimates.count ? &job->estimates.items[output] : NULL;
}

const char *kiln_answer(const kiln_job *job, size_t *size) {
    StringView text =
        job && !job->response.values.count ? response_text(&job->response) : text_of("");
    if (size)
        *size = text.size;
    return text.data;
}

bool kiln_matmul(kiln_client *client, const kiln_array *a, const kiln_array *b,
                 const kiln_array *result) {
    kiln_job *job = kiln_job_new(client, "matmul");
    kiln_array own;
    kiln_set_array(job, "a", a);
    kiln_set_array(job, "b", b);
    if (import_array(job, "result", result, &own)) {
        kiln_set_text(job, own.kept ? "store" : "dtype",
                      own.kept ? own.kept : dtype_names[own.dtype]);
        if (!own.kept)
            kiln_receive(job, "result", &own);
    }
    bool is_done = kiln_run(job);
    kiln_job_free(job);
    return is_done;
}
