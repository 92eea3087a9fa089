#include "clients/c/report.h"

#include "base/cleanup.h"
#include "protocol/json/json.h"

#define NO_MEMORY "The client is out of memory."

static const kiln_error no_error = {"", "", "", "", .json = "{}"};
const kiln_error no_memory_error = {"no_memory", NO_MEMORY, "", "",
                                    .json = "{\"code\": \"no_memory\", \"detail\": \"" NO_MEMORY
                                            "\", \"retryable\": false}"};

static int integer_at(const json_t *object, const char *key) {
    return (int)json_integer_value(json_object_get(object, key));
}

void report_clear(ClientErrorStorage *report) {
    json_decref(report->json);
    free(report->text);
    *report = (ClientErrorStorage){no_error};
}

bool report_no_memory(ClientErrorStorage *report) {
    report_clear(report);
    report->error = no_memory_error;
    return false;
}

static kiln_cuda_error cuda_error_of(const json_t *cuda) {
    return (kiln_cuda_error){.code = integer_at(cuda, "code"),
                             .name = json_string_at(cuda, "name"),
                             .message = json_string_at(cuda, "message"),
                             .library = json_string_at(cuda, "library"),
                             .call = json_string_at(cuda, "call"),
                             .phase = json_string_at(cuda, "phase"),
                             .kernel = json_string_at(cuda, "kernel"),
                             .recovery = json_string_at(cuda, "recovery"),
                             .device = integer_at(cuda, "device"),
                             .sticky = json_is_true(json_object_get(cuda, "sticky"))};
}

static bool take_report(ClientErrorStorage *report, long status, json_t *json) {
    report_clear(report);
    report->json = json;
    if (!(report->text = json_dumps(json, 0)))
        return report_no_memory(report);
    const json_t *cuda = json_object_get(json, "cuda");
    report->cuda = cuda_error_of(cuda);
    report->error = (kiln_error){.code = json_string_at(json, "code"),
                                 .detail = json_string_at(json, "detail"),
                                 .field = json_string_at(json, "field"),
                                 .job = json_string_at(json, "job"),
                                 .status = (int)status,
                                 .retryable = json_is_true(json_object_get(json, "retryable")),
                                 .line = integer_at(json, "line"),
                                 .column = integer_at(json, "column"),
                                 .cuda = cuda ? &report->cuda : NULL,
                                 .json = report->text};
    return false;
}

bool report_fail(ClientErrorStorage *report, const char *code, const char *format, ...) {
    char detail[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    return take_report(report, 0,
                       json_pack("{ss so sb}", "code", code, "detail", json_from_any_text(detail),
                                 "retryable", false));
}

bool report_from_server(ClientErrorStorage *report, long status, StringView body) {
    json_auto_t *json = json_loadb(body.data, body.size, 0, NULL);
    if (*json_string_at(json, "code") && *json_string_at(json, "detail"))
        return take_report(report, status, json_incref(json));
    report_fail(report, "bad_answer", "The server answered %ld, but not as Kiln does.", status);
    report->error.status = (int)status;
    return false;
}
