#include "clients/c/response.h"

#include <stdlib.h>

#include "base/size.h"

enum { MAX_HEADER_BYTES = 1 << 20 };

void response_clear(ReceivedResponseBody *response) {
    free(response->text);
    for (size_t i = 0; i < MAX_ARRAYS; i++)
        free(response->owned[i]);
    *response = (ReceivedResponseBody){0};
}

bool response_owns(const ReceivedResponseBody *response, const kiln_array *array) {
    uintptr_t at = (uintptr_t)(array->file ? array->file : array->data);
    for (size_t i = 0; i < response->values.count; i++)
        if (response->owned[i] &&
            at - (uintptr_t)response->owned[i] < response->values.items[i].size)
            return true;
    return at - (uintptr_t)response->text < response->size;
}

bool response_append_text(ReceivedResponseBody *response, StringView part,
                          ClientErrorStorage *report) {
    size_t size = response->size + part.size;
    if (size >= response->capacity) {
        size_t capacity = size_add(size, size / 2 + 1);
        char *grown = realloc(response->text, capacity);
        if (!grown)
            return report_no_memory(report);
        response->text = grown;
        response->capacity = capacity;
    }
    *(char *)mempcpy(response->text + response->size, part.data, part.size) = '\0';
    response->size = size;
    return true;
}

static bool check_fit(const ClientJobNamedArray *destinations, const NamedArrays *outputs,
                      ClientErrorStorage *report) {
    const kiln_array *output = arrays_find(outputs, destinations->name);
    if (!output)
        return report_fail(report, "invalid_argument",
                           "The job has no output `%s`. Its first is `%s`.", destinations->name,
                           outputs->items->name);
    Shape has = array_shape(output), wants = array_shape(&destinations->array);
    return (output->dtype == destinations->array.dtype && has.rank == wants.rank &&
            !memcmp(has.axes, wants.axes, (size_t)has.rank * sizeof *has.axes)) ||
           report_fail(report, "invalid_argument",
                       "`%s` is %s of shape %s, and the array to receive it is %s of shape %s.",
                       destinations->name, dtype_names[output->dtype], shape_text(&has).text,
                       dtype_names[destinations->array.dtype], shape_text(&wants).text);
}

static bool report_bad_tensors(ClientErrorStorage *report) {
    return report_fail(
        report, "bad_answer",
        "The server's safetensors are malformed, or name an output in over 128 bytes.");
}

// Points each tensor of the response at the memory that will receive it. None of the caller's
// arrays is written unless all of them match their outputs' types and shapes.
static bool place_values(ReceivedResponseBody *response, const NamedArrays *destinations,
                         ClientErrorStorage *report) {
    if (!arrays_read_header(response_text(response), &response->arrays))
        return report_bad_tensors(report);
    for (size_t i = 0; i < destinations->count; i++)
        if (!check_fit(&destinations->items[i], &response->arrays, report))
            return false;
    for (size_t i = 0; i < response->arrays.count; i++) {
        ClientJobNamedArray *output = &response->arrays.items[i];
        const kiln_array *callers = arrays_find(destinations, output->name);
        size_t size = array_size(&output->array);
        if (!callers && !(response->owned[i] = malloc(MAX(size, 1))))
            return report_no_memory(report);
        output->array.data = callers ? callers->data : response->owned[i];
        response->values.items[response->values.count++] = (StringView){output->array.data, size};
    }
    return true;
}

bool response_append_tensors(ReceivedResponseBody *response, StringView part,
                             const NamedArrays *destinations, ClientErrorStorage *report) {
    while (part.size && !response->values.count) {
        size_t header = arrays_header_size(response_text(response));
        StringView more = {part.data, MIN(part.size, header - response->size)};
        part = text_after(part, more.size);
        if (header > MAX_HEADER_BYTES)
            return report_bad_tensors(report);
        if (!response_append_text(response, more, report) ||
            (response->size == arrays_header_size(response_text(response)) &&
             !place_values(response, destinations, report)))
            return false;
    }
    for (StringView capacity; part.size; part = text_after(part, capacity.size)) {
        if (!(capacity = buffers_next(&response->values, part.size)).size)
            return report_bad_tensors(report);
        memcpy((char *)capacity.data, part.data, capacity.size);
    }
    return true;
}

bool response_check_tensors(ReceivedResponseBody *response, ClientErrorStorage *report) {
    return (response->values.count && !buffers_next(&response->values, 1).size) ||
           report_bad_tensors(report);
}

// Integers are read as doubles, because the server writes a large double without a decimal point,
// and jansson would reject that as too big an integer.
json_t *response_json(const ReceivedResponseBody *response, const char *member,
                      ClientErrorStorage *report) {
    json_auto_t *json = json_loads(response_text(response).data, JSON_DECODE_INT_AS_REAL, NULL);
    if (json_object_get(json, member))
        return json_incref(json);
    report_fail(report, "bad_answer", "The server's answer is no JSON with a member `%s`.", member);
    return NULL;
}
