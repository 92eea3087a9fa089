#include "protocol/formats/json_pieces.h"

#include <stdatomic.h>
#include <string.h>

#include "base/parallel.h"
#include "base/portable.h"
#include "base/size.h"
#include "protocol/formats/json_value.h"

enum { SMALLEST_PIECE = 256 << 10 };

VECTORIZED static size_t count_commas(const char *start, const char *end) {
    size_t count = 0;
    for (; start < end; start += MIN(end - start, 128)) {
        uint8_t few = 0;
        for (ptrdiff_t i = 0; i < MIN(end - start, 128); i++)
            few = (uint8_t)(few + (start[i] == ','));
        count += few;
    }
    return count;
}

static void count_piece(void *context, size_t index) {
    Pieces *pieces = context;
    pieces->commas_before[index + 1] =
        count_commas(pieces->starts[index], pieces->starts[index + 1]);
}

size_t json_pieces_cut(Scanner text, Pieces *pieces) {
    size_t size = MAX(divide_up(scanner_rest(&text).size, MAX_PIECES), SMALLEST_PIECE);
    pieces->whole = text;
    pieces->count = pieces->commas_before[0] = 0;
    for (const char *start = text.at; start;
         start = (size_t)(text.end - start) > size
                     ? memchr(start + size, ',', (size_t)(text.end - start) - size)
                     : NULL)
        pieces->starts[pieces->count++] = start;
    pieces->starts[pieces->count] = text.end;
    parallel_for(pieces->count, count_piece, pieces);
    for (size_t i = 0; i < pieces->count; i++)
        pieces->commas_before[i + 1] += pieces->commas_before[i];
    return pieces->commas_before[pieces->count] + 1;
}

// Moves past the next `count` closing brackets in a row.
static bool find_closings(Scanner *scanner, int count) {
    for (int found = 0; found < count;) {
        if (!(scanner->at = memchr(scanner->at, ']', scanner_rest(scanner).size)))
            return false;
        for (found = 0; found < count && scanner_accept(scanner, ']');)
            found++;
    }
    return true;
}

// The first list of each depth gives an axis. Reading the values then checks all the others.
static bool guess_shape(Scanner text, size_t values, Shape *shape) {
    for (shape->rank = 0; shape->rank < MAX_RANK && scanner_accept(&text, '[');)
        shape->rank++;
    size_t inner = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        Scanner end = text;
        if (axis && !find_closings(&end, shape->rank - axis))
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
    const Pieces *pieces;
    const Array *array;
    atomic_bool has_failed;
} Reading;

static bool accept_many(Scanner *scanner, char bracket, int count) {
    while (count && scanner_accept(scanner, bracket))
        count--;
    return !count;
}

static bool read_values(Scanner text, const Array *array, size_t first, size_t end) {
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

static void read_piece(void *context, size_t index) {
    Reading *reading = context;
    const Pieces *pieces = reading->pieces;
    Scanner text = {pieces->whole.document, pieces->starts[index], pieces->starts[index + 1]};
    if (!reading->has_failed &&
        !read_values(text, reading->array, index ? pieces->commas_before[index] + 1 : 0,
                     pieces->commas_before[index + 1] + 1))
        reading->has_failed = true;
}

bool json_pieces_read(const Pieces *pieces, Array *array) {
    if (!guess_shape(pieces->whole, pieces->commas_before[pieces->count] + 1, &array->shape))
        return false;
    Reading reading = {pieces, array};
    parallel_for(pieces->count, read_piece, &reading);
    return !reading.has_failed;
}
