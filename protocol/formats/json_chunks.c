#include "protocol/formats/json_chunks.h"

#include <stdatomic.h>
#include <string.h>

#include "base/parallel.h"
#include "base/portable.h"
#include "base/size.h"
#include "protocol/formats/json_value.h"

enum { MIN_CHUNK_BYTES = 256 << 10 };

VECTORIZED static size_t count_commas(const char *start, const char *end) {
    size_t count = 0;
    for (; start < end; start += MIN(end - start, 128)) {
        uint8_t block_count = 0;
        for (ptrdiff_t i = 0; i < MIN(end - start, 128); i++)
            block_count = (uint8_t)(block_count + (start[i] == ','));
        count += block_count;
    }
    return count;
}

static void count_chunk_commas(void *context, size_t index) {
    JsonChunks *chunks = context;
    chunks->commas_before[index + 1] =
        count_commas(chunks->starts[index], chunks->starts[index + 1]);
}

size_t json_chunks_split(JsonScanner text, JsonChunks *chunks) {
    size_t size = MAX(divide_up(scanner_rest(&text).size, MAX_JSON_CHUNKS), MIN_CHUNK_BYTES);
    chunks->whole = text;
    chunks->count = chunks->commas_before[0] = 0;
    for (const char *start = text.at; start;
         start = (size_t)(text.end - start) > size
                     ? memchr(start + size, ',', (size_t)(text.end - start) - size)
                     : NULL)
        chunks->starts[chunks->count++] = start;
    chunks->starts[chunks->count] = text.end;
    parallel_for(chunks->count, count_chunk_commas, chunks);
    for (size_t i = 0; i < chunks->count; i++)
        chunks->commas_before[i + 1] += chunks->commas_before[i];
    return chunks->commas_before[chunks->count] + 1;
}

// Moves the scanner past the next run of `count` consecutive closing brackets.
static bool skip_closing_brackets(JsonScanner *scanner, int count) {
    for (int found = 0; found < count;) {
        if (!(scanner->at = memchr(scanner->at, ']', scanner_rest(scanner).size)))
            return false;
        for (found = 0; found < count && scanner_accept(scanner, ']');)
            found++;
    }
    return true;
}

// Infers a JSON array's shape from the first list at each depth. The other lists are checked
// against that shape when their values are read.
static bool guess_shape(JsonScanner text, size_t values, Shape *shape) {
    for (shape->rank = 0; shape->rank < MAX_RANK && scanner_accept(&text, '[');)
        shape->rank++;
    size_t inner = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        JsonScanner end = text;
        if (axis && !skip_closing_brackets(&end, shape->rank - axis))
            return false;
        size_t within = axis ? count_commas(text.at, end.at) + 1 : values;
        if (within % inner)
            return false;
        shape->axes[axis] = within / inner;
        inner = within;
    }
    return shape->rank > 0;
}

typedef struct {
    const JsonChunks *chunks;
    const Array *array;
    atomic_bool has_failed;
} ParallelJsonParser;

static bool accept_many(JsonScanner *scanner, char bracket, int count) {
    while (count && scanner_accept(scanner, bracket))
        count--;
    return !count;
}

static bool read_values(JsonScanner text, const Array *array, size_t first, size_t end) {
    const Shape *shape = &array->shape;
    size_t size = dtype_size(array->dtype);
    Shape at = shape_subscripts(shape, first);
    int brackets = 0;
    while (brackets < shape->rank && !at.axes[shape->rank - 1 - brackets])
        brackets++;
    for (size_t index = first; index < end; index++) {
        if ((index && !scanner_accept(&text, ',')) || !accept_many(&text, '[', brackets) ||
            json_value_read(&text, array->dtype, (char *)array->data + index * size) != VALUE_READ)
            return false;
        brackets = shape_advance(shape, &at);
        if (!accept_many(&text, ']', brackets))
            return false;
    }
    return scanner_peek(&text) < 0;
}

static void read_chunk(void *context, size_t index) {
    ParallelJsonParser *state = context;
    const JsonChunks *chunks = state->chunks;
    JsonScanner text = {chunks->whole.document, chunks->starts[index], chunks->starts[index + 1]};
    if (!state->has_failed &&
        !read_values(text, state->array, index ? chunks->commas_before[index] + 1 : 0,
                     chunks->commas_before[index + 1] + 1))
        state->has_failed = true;
}

bool json_chunks_read(const JsonChunks *chunks, Array *array) {
    if (!guess_shape(chunks->whole, chunks->commas_before[chunks->count] + 1, &array->shape))
        return false;
    ParallelJsonParser state = {chunks, array};
    parallel_for(chunks->count, read_chunk, &state);
    return !state.has_failed;
}
