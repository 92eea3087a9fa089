// The JSON answer: each output as an array object, then the facts about the job.
#include <string.h>

#include "base/number.h"
#include "base/size.h"
#include "protocol/formats/format.h"
#include "protocol/json.h"

enum { LONGEST_ENVELOPE = sizeof(ShapeText) + 128 }; // of one output, around its values

static bool recognizes(Text file) {
    Scanner scanner = scanner_of(file);
    int first = scanner_peek(&scanner);
    return first == '[' || first == '{';
}

static bool decode(Text file, Lease *lease, Array *array, Error *error) {
    return json_array_read(scanner_of(file), lease, array, error);
}

static size_t longest_value(Dtype dtype) {
    if (dtype_kind(dtype) != 'f')
        return MIN(3 * dtype_size(dtype) + 2, LONGEST_INTEGER);
    return dtype == DTYPE_FLOAT64 ? LONGEST_DOUBLE : LONGEST_FLOAT;
}

static size_t longest_data(const Array *array) {
    size_t bytes = longest_value(array->dtype);
    for (int axis = array->shape.rank - 1; axis >= 0; axis--)
        bytes = size_add(size_multiply(array->shape.axes[axis], size_add(bytes, 1)), 2);
    return bytes;
}

static bool measure(const Contents *contents, size_t *bytes, Error *error) {
    (void)error;
    *bytes = 0;
    for (size_t i = 0; i < contents->count; i++)
        *bytes =
            size_add(size_add(*bytes, LONGEST_ENVELOPE), longest_data(&contents->outputs[i].array));
    return true;
}

static char *write_integer(char *out, Dtype dtype, const char *from) {
    uint64_t bits = 0;
    memcpy(&bits, from, dtype_size(dtype));
    if (dtype == DTYPE_BOOL)
        return stpcpy(out, bits ? "true" : "false");
    int unused = 64 - 8 * (int)dtype_size(dtype);
    return dtype_kind(dtype) == 'i' ? number_write_signed(out, (int64_t)(bits << unused) >> unused)
                                    : number_write_unsigned(out, bits);
}

static char *write_data(char *out, const Array *array, int axis, const char **from) {
    Dtype dtype = array->dtype;
    if (axis == array->shape.rank) {
        const char *value = *from;
        *from += dtype_size(dtype);
        return dtype_kind(dtype) == 'f'
                   ? json_write_real(out, dtype_load(dtype, value), dtype != DTYPE_FLOAT64)
                   : write_integer(out, dtype, value);
    }
    *out++ = '[';
    for (size_t i = 0; i < array->shape.axes[axis]; i++) {
        if (i)
            *out++ = ',';
        out = write_data(out, array, axis + 1, from);
    }
    *out++ = ']';
    return out;
}

static bool encode(const Contents *contents, char *room, Encoded *encoded, Error *error) {
    (void)error;
    char *out = stpcpy(room, "{");
    for (size_t i = 0; i < contents->count; i++) {
        const Array *array = &contents->outputs[i].array;
        const char *from = array->data;
        out += sprintf(
            out, "\"%s\": {\"shape\": %s, \"dtype\": \"%s\", \"data\": ", contents->outputs[i].name,
            shape_text(&array->shape).text, dtype_names[array->dtype]);
        out = stpcpy(write_data(out, array, 0, &from), "}, ");
    }
    Text members = text_after(contents->facts, 1); // they close the object too
    out = mempcpy(out, members.data, members.size);
    *encoded = (Encoded){.written = {room, (size_t)(out - room)}};
    return true;
}

const Format json_format = {
    .name = "json",
    .media_type = "application/json",
    .holds_several = true,
    .recognizes = recognizes,
    .decode = decode,
    .measure = measure,
    .encode = encode,
};
