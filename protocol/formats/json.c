// The JSON format. A response is one object with a member for each output array, followed by the
// job's metadata.
#include <string.h>

#include "base/parallel.h"
#include "base/size.h"
#include "protocol/formats/format.h"
#include "protocol/formats/json_chunks.h"
#include "protocol/formats/json_read.h"
#include "protocol/formats/json_value.h"
#include "protocol/json/json.h"

// The most JSON text that surrounds one output array's values, apart from the output's name.
enum { MAX_ENVELOPE_BYTES = sizeof(ShapeText) + 128 };
enum { VALUES_PER_CHUNK = 1 << 14 };

static bool recognizes(StringView file) {
    JsonScanner scanner = scanner_of(file);
    int first = scanner_peek(&scanner);
    return first == '[' || first == '{';
}

static bool decode(StringView file, SharedMemoryLease *lease, Array *array, Error *error) {
    return json_array_read(scanner_of(file), (JsonArrayOptions){lease, DTYPE_FLOAT64}, array,
                           error);
}

static size_t max_data_bytes(const Array *array) {
    size_t bytes = json_value_max_chars(array->dtype);
    for (int axis = array->shape.rank - 1; axis >= 0; axis--)
        bytes = size_add(size_multiply(array->shape.axes[axis], size_add(bytes, 1)), 2);
    return bytes;
}

static bool measure(const ResponseArraysAndMetadata *contents, size_t *bytes, Error *error) {
    (void)error;
    *bytes = 0;
    for (size_t i = 0; i < contents->count; i++) {
        const NamedOutputArray *output = &contents->outputs[i];
        *bytes =
            size_add(size_add(*bytes, MAX_ENVELOPE_BYTES + json_string_max_chars(output->name)),
                     max_data_bytes(&output->array));
    }
    return true;
}

// The shared state of the threads that write one array as JSON. Each thread writes a chunk of
// values at the offset that the chunk would have if every earlier value took its maximum length.
// The gaps between chunks are closed afterwards.
typedef struct {
    const Array *array;
    size_t count, chunk; // the number of values in the array, and in each chunk
    char *start;
    StringView written[MAX_JSON_CHUNKS];
} ParallelJsonWriter;

static char *repeat(char *out, char bracket, int count) {
    while (count--)
        *out++ = bracket;
    return out;
}

// Returns an upper bound on the length of the JSON text before the value at `index`, with all
// commas and brackets.
static size_t max_bytes_before(const Array *array, size_t index) {
    size_t bytes = index * (json_value_max_chars(array->dtype) + 1);
    for (int axis = array->shape.rank - 1; axis > 0; axis--)
        bytes += 2 * (index /= array->shape.axes[axis]);
    return bytes;
}

static void write_chunk(void *context, size_t number) {
    ParallelJsonWriter *state = context;
    const Array *array = state->array;
    size_t first = number * state->chunk, size = dtype_size(array->dtype);
    char *start = state->start + max_bytes_before(array, first), *out = start;
    Shape at = shape_subscripts(&array->shape, first);
    for (size_t i = first; i < MIN(first + state->chunk, state->count); i++) {
        out = json_value_write(out, array->dtype, (const char *)array->data + i * size);
        int brackets = shape_advance(&array->shape, &at);
        out = repeat(out, ']', brackets);
        if (i + 1 < state->count)
            out = repeat(repeat(out, ',', 1), '[', brackets);
    }
    state->written[number] = (StringView){start, (size_t)(out - start)};
}

static char *write_values(char *out, const Array *array) {
    ParallelJsonWriter state;
    state.array = array;
    state.count = shape_count(&array->shape);
    state.chunk = MAX(divide_up(state.count, MAX_JSON_CHUNKS), VALUES_PER_CHUNK);
    state.start = out = repeat(out, '[', array->shape.rank);
    size_t chunks = divide_up(state.count, state.chunk);
    parallel_for(chunks, write_chunk, &state);
    for (const StringView *chunk = state.written; chunk < state.written + chunks; chunk++)
        out = (char *)memmove(out, chunk->data, chunk->size) + chunk->size;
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

static char *write_answer(char *out, const ResponseArraysAndMetadata *contents) {
    *out++ = '{';
    for (const NamedOutputArray *output = contents->outputs;
         output < contents->outputs + contents->count; output++) {
        out = stpcpy(json_write_string(out, output->name), ": ");
        out = stpcpy(write_array(out, &output->array), ", ");
    }
    StringView members =
        text_after(contents->facts, 1); // the metadata's closing brace ends the response
    return mempcpy(out, members.data, members.size);
}

static bool encode(const ResponseArraysAndMetadata *contents, char *buffer,
                   SerializedOutputFile *encoded, Error *error) {
    (void)error;
    char *end = contents->facts.size ? write_answer(buffer, contents)
                                     : stpcpy(write_array(buffer, &contents->outputs->array), "\n");
    *encoded = (SerializedOutputFile){.written = {buffer, (size_t)(end - buffer)}};
    return true;
}

const FileFormat json_format = {
    .name = "json",
    .media_type = "application/json",
    .holds_several = true,
    .recognizes = recognizes,
    .decode = decode,
    .measure = measure,
    .encode = encode,
};
