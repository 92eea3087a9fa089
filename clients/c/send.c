// A job's fields as a request. Arrays in memory make a safetensors body, which the server uses
// where it lies, and the rest a query. Anything that does not suit those makes a multipart form.
#include "base/cleanup.h"
#include "clients/c/job.h"
#include "protocol/json/json.h"

enum { LONGEST_QUERY = 2048 }; // before escaping

typedef struct {
    curl_mime *mime;
    CURL *curl;
    Pieces values[MAX_ARRAYS];
    char *heads[MAX_ARRAYS];
} Form;

static void form_release(Form *form) {
    (void)curl_easy_setopt(form->curl, CURLOPT_MIMEPOST, NULL);
    curl_mime_free(form->mime);
    for (size_t i = 0; i < MAX_ARRAYS; i++)
        free(form->heads[i]);
}

static bool fill_form(Form *form, const Arrays *arrays, json_t *texts) {
    const char *field;
    json_t *text;
    if (!(form->mime = curl_mime_init(form->curl)))
        return false;
    json_object_foreach (texts, field, text) {
        curl_mimepart *part = curl_mime_addpart(form->mime);
        if (!part || curl_mime_name(part, field) ||
            curl_mime_data(part, json_string_value(text), CURL_ZERO_TERMINATED))
            return false;
    }
    for (size_t i = 0; i < arrays->count; i++)
        if (!(form->heads[i] = lay_out_alone(&arrays->items[i].array, &form->values[i])) ||
            !form_add(form->mime, arrays->items[i].name, &form->values[i]))
            return false;
    return true;
}

static bool send_as_form(kiln_job *job, json_t *texts, Request request) {
    CLEANUP(form_release) Form form = {.curl = job->client->curl};
    AUTO_FREE char *path = text_format("/v1/%s", job->kind);
    request.path = fill_form(&form, &job->arrays, texts) ? path : NULL;
    request.form = form.mime;
    return transfer(job->client, &request);
}

static char *path_with_query(const char *kind, json_t *texts) {
    AUTO_FREE char *path = text_format("/v1/%s", kind);
    const char *field, *separator = "?";
    json_t *text;
    json_object_foreach (texts, field, text) {
        AUTO_FREE char *start = take_pointer(&path), *value = escaped(json_string_value(text));
        path = start && value ? text_format("%s%s%s=%s", start, separator, field, value) : NULL;
        separator = "&";
    }
    return take_pointer(&path);
}

static bool send_as_tensors(kiln_job *job, json_t *texts, Request request) {
    Pieces body = {0};
    AUTO_FREE char *header =
        job->arrays.count ? lay_out_as_tensors(&job->arrays, &body) : strdup("");
    AUTO_FREE char *path = path_with_query(job->kind, texts);
    request.path = header ? path : NULL;
    request.body = &body;
    return transfer(job->client, &request);
}

// A formula stays out of the query, which proxies log.
static bool needs_a_form(const Arrays *arrays, json_t *texts) {
    const char *field;
    json_t *text;
    size_t length = 0;
    json_object_foreach (texts, field, text)
        length += json_string_length(text);
    for (size_t i = 0; i < arrays->count; i++)
        if (arrays->items[i].array.file)
            return true;
    return length > LONGEST_QUERY || json_object_get(texts, "formula");
}

static json_t *texts_to_send(const kiln_job *job) {
    json_auto_t *texts = json_copy(job->texts);
    AUTO_FREE char *constants = job->constants ? json_dumps(job->constants, JSON_COMPACT) : NULL;
    return !job->constants || json_put(texts, "constants", json_string(constants))
               ? json_incref(texts)
               : NULL;
}

bool job_send(kiln_job *job, bool is_async) {
    ErrorReport *report = &job->client->report;
    void *mistake = json_object_iter(job->mistakes);
    free(take_pointer(&job->id));
    if (mistake)
        return report_fail(report, "invalid_argument", "`%s` %s.", json_object_iter_key(mistake),
                           json_string_value(json_object_iter_value(mistake)));
    if (job->constants && json_object_get(job->texts, "constants"))
        return report_fail(report, "invalid_argument",
                           "Set `constants` as text or one by one, not both.");
    json_auto_t *texts = texts_to_send(job);
    if (!texts || job->has_lacked_memory)
        return report_no_memory(report);
    estimates_clear(&job->estimates);
    Request request = {"POST", .is_async = is_async,
                       .must_go_once = is_async || json_object_get(texts, "store"),
                       .wanted = job_wanted(job), .answer = &job->answer};
    return (needs_a_form(&job->arrays, texts) ? send_as_form : send_as_tensors)(job, texts,
                                                                                request);
}
