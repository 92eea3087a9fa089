// The JSON answer: each output as an array object, then the facts about the job.
#include <string.h>

#include "base/parallel.h"
#include "base/size.h"
#include "protocol/formats/format.h"
#include "protocol/formats/json_pieces.h"
#include "protocol/formats/json_read.h"
#include "protocol/formats/json_value.h"

enum { LONGEST_ENVELOPE = sizeof(ShapeText) + 128 }; // of one output, around its values
enum { VALUES_FOR_A_THREAD = 1 << 14 };

static bool recognizes(Text file) {
    Scanner scanner = scanner_of(file);
    int first = scanner_peek(&scanner);
    return first == '[' || first == '{';
}

static bool decode(Text file, Lease *lease, Array *array, Error *error) {
    return json_array_read(scanner_of(file), (JsonSetting){lease, DTYPE_FLOAT64}, array, error);
}

static size_t longest_data(const Array *array) {
    size_t bytes = json_value_longest(array->dtype);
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

// Pieces of an array's values, each of which is written where it would start were all at their
// longest.
typedef struct {
    const Array *array;
    size_t count, piece; // values
    char *start;
    Text written[MAX_PIECES];
} Writing;

static char *repeat(char *out, char bracket, int count) {
    while (count--)
        *out++ = bracket;
    return out;
}

// A value's text is followed by the brackets and the comma that lead to the next.
static size_t most_bytes_before(const Array *array, size_t index) {
    size_t bytes = index * (json_value_longest(array->dtype) + 1);
    for (int axis = array->shape.rank - 1; axis > 0; axis--)
        bytes += 2 * (index /= array->shape.axes[axis]);
    return bytes;
}

static void write_piece(void *context, size_t number) {
    Writing *writing = context;
    const Array *array = writing->array;
    size_t first = number * writing->piece, size = dtype_size(array->dtype);
    char *start = writing->start + most_bytes_before(array, first), *out = start;
    Shape at = shape_subscripts(&array->shape, first);
    for (size_t i = first; i < MIN(first + writing->piece, writing->count); i++) {
        out = json_value_write(out, array->dtype, (const char *)array->data + i * size);
        int brackets = shape_advance(&array->shape, &at);
        out = repeat(out, ']', brackets);
        if (i + 1 < writing->count)
            out = repeat(repeat(out, ',', 1), '[', brackets);
    }
    writing->written[number] = (Text){start, (size_t)(out - start)};
}

static char *write_values(char *out, const Array *array) {
    Writing writing;
    writing.array = array;
    writing.count = shape_count(&array->shape);
    writing.piece = MAX(divide_up(writing.count, MAX_PIECES), VALUES_FOR_A_THREAD);
    writing.start = out = repeat(out, '[', array->shape.rank);
    size_t pieces = divide_up(writing.count, writing.piece);
    parallel_for(pieces, write_piece, &writing);
    for (const Text *piece = writing.written; piece < writing.written + pieces; piece++)
        out = (char *)memmove(out, piece->data, piece->size) + piece->size;
    return out;
}

static char *write_empty(char *out, const Shape *shape, int axis) {
    *out++ = '[';
    for (size_t i = 0; i < shape->axes[axis]; i++)
        out = write_empty(repeat(out, ',', i > 0), shape, axis + 1);
    return repeat(out, ']', 1);
}

static char *write_array(char *out, const Array *array) {
    out += sprintf(out,
                   "{\"shape\": %s, \"dtype\": \"%s\", \"data\": ", shape_text(&array->shape).text,
                   dtype_names[array->dtype]);
    out =
        shape_count(&array->shape) ? write_values(out, array) : write_empty(out, &array->shape, 0);
    return stpcpy(out, "}");
}

static char *write_answer(char *out, const Contents *contents) {
    *out++ = '{';
    for (const Output *output = contents->outputs; output < contents->outputs + contents->count;
         output++)
        out =
            stpcpy(write_array(out + sprintf(out, "\"%s\": ", output->name), &output->array), ", ");
    Text members = text_after(contents->facts, 1); // they close the object too
    return mempcpy(out, members.data, members.size);
}

static bool encode(const Contents *contents, char *room, Encoded *encoded, Error *error) {
    (void)error;
    char *end = contents->facts.size ? write_answer(room, contents)
                                     : stpcpy(write_array(room, &contents->outputs->array), "\n");
    *encoded = (Encoded){.written = {room, (size_t)(end - room)}};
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
