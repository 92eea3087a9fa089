#include "clients/c/answer.h"

#include <stdlib.h>

#include "base/size.h"

enum { LONGEST_HEADER = 1 << 20 };

void answer_clear(Answer *answer) {
    free(answer->text);
    for (size_t i = 0; i < MAX_ARRAYS; i++)
        free(answer->owned[i]);
    *answer = (Answer){0};
}

bool answer_holds(const Answer *answer, const kiln_array *array) {
    uintptr_t at = (uintptr_t)(array->file ? array->file : array->data);
    for (size_t i = 0; i < answer->values.count; i++)
        if (answer->owned[i] && at - (uintptr_t)answer->owned[i] < answer->values.pieces[i].size)
            return true;
    return at - (uintptr_t)answer->text < answer->size;
}

bool answer_take_text(Answer *answer, Text part, ErrorReport *report) {
    size_t size = answer->size + part.size;
    if (size >= answer->room) {
        size_t room = size_add(size, size / 2 + 1);
        char *grown = realloc(answer->text, room);
        if (!grown)
            return report_no_memory(report);
        answer->text = grown;
        answer->room = room;
    }
    *(char *)mempcpy(answer->text + answer->size, part.data, part.size) = '\0';
    answer->size = size;
    return true;
}

static bool check_fit(const NamedArray *wanted, const Arrays *outputs, ErrorReport *report) {
    const kiln_array *output = arrays_find(outputs, wanted->name);
    if (!output)
        return report_fail(report, "invalid_argument",
                           "The job has no output `%s`. Its first is `%s`.", wanted->name,
                           outputs->items->name);
    Shape has = array_shape(output), wants = array_shape(&wanted->array);
    return (output->dtype == wanted->array.dtype && has.rank == wants.rank &&
            !memcmp(has.axes, wants.axes, (size_t)has.rank * sizeof *has.axes)) ||
           report_fail(report, "invalid_argument",
                       "`%s` is %s of shape %s, and the array to receive it is %s of shape %s.",
                       wanted->name, dtype_names[output->dtype], shape_text(&has).text,
                       dtype_names[wanted->array.dtype], shape_text(&wants).text);
}

static bool refuse_tensors(ErrorReport *report) {
    return report_fail(report, "bad_answer", "The server's safetensors are malformed.");
}

// Nothing of the caller's is written unless all of it fits.
static bool place_values(Answer *answer, const Arrays *wanted, ErrorReport *report) {
    if (!arrays_read_header(answer_text(answer), &answer->arrays))
        return refuse_tensors(report);
    for (size_t i = 0; i < wanted->count; i++)
        if (!check_fit(&wanted->items[i], &answer->arrays, report))
            return false;
    for (size_t i = 0; i < answer->arrays.count; i++) {
        NamedArray *output = &answer->arrays.items[i];
        const kiln_array *callers = arrays_find(wanted, output->name);
        size_t size = array_size(&output->array);
        if (!callers && !(answer->owned[i] = malloc(MAX(size, 1))))
            return report_no_memory(report);
        output->array.data = callers ? callers->data : answer->owned[i];
        answer->values.pieces[answer->values.count++] = (Text){output->array.data, size};
    }
    return true;
}

bool answer_take_tensors(Answer *answer, Text part, const Arrays *wanted, ErrorReport *report) {
    while (part.size && !answer->values.count) {
        size_t header = arrays_header_size(answer_text(answer));
        Text more = {part.data, MIN(part.size, header - answer->size)};
        part = text_after(part, more.size);
        if (header > LONGEST_HEADER)
            return refuse_tensors(report);
        if (!answer_take_text(answer, more, report) ||
            (answer->size == arrays_header_size(answer_text(answer)) &&
             !place_values(answer, wanted, report)))
            return false;
    }
    for (Text room; part.size; part = text_after(part, room.size)) {
        if (!(room = pieces_next(&answer->values, part.size)).size)
            return refuse_tensors(report);
        memcpy((char *)room.data, part.data, room.size);
    }
    return true;
}

bool answer_check_tensors(Answer *answer, ErrorReport *report) {
    return (answer->values.count && !pieces_next(&answer->values, 1).size) ||
           refuse_tensors(report);
}

// The server writes a large double without a point, where jansson would take it for an integer.
json_t *answer_json(const Answer *answer, const char *member, ErrorReport *report) {
    json_auto_t *json = json_loads(answer_text(answer).data, JSON_DECODE_INT_AS_REAL, NULL);
    if (json_object_get(json, member))
        return json_incref(json);
    report_fail(report, "bad_answer", "The server's answer is no JSON with a member `%s`.", member);
    return NULL;
}
