// Arrays in JSON: a nested list, a number, or {"data": ..., "shape": ..., "dtype": ...}.
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/size.h"
#include "protocol/formats/format.h"
#include "protocol/json.h"

#define UNSEEN SIZE_MAX // the length of an axis until its first list closes

typedef struct {
    Scanner scanner;
    Array array;
    bool rank_is_known;
    Shape index; // of the item being read
    char *out;
    Error *error;
} Reader;

static bool refuse_item(Reader *reader, const char *reason) {
    Text item = scanner_rest(&reader->scanner);
    item = text_split(&item, text_of(","));
    item = text_trim(text_split(&item, text_of("]")));
    return fail(reader->error, ERROR_INVALID_FIELD, "The value %.*s at index %s %s.", SHOWN(item),
                shape_text(&reader->index).text, reason);
}

static bool refuse_misfit(Reader *reader) {
    char reason[32];
    snprintf(reason, sizeof reason, "does not fit %s", dtype_names[reader->array.dtype]);
    return refuse_item(reader, reason);
}

static bool refuse_ragged(Reader *reader, const char *what) {
    return fail(reader->error, ERROR_INVALID_FIELD,
                "The rows are ragged: at index %s stands %s, unlike the items before it.",
                shape_text(&reader->index).text, what);
}

// A double would lose the last digits of a 64-bit integer.
static bool store_long_integer(Reader *reader, Text digits) {
    char text[24] = "", *end;
    if (digits.size >= sizeof text)
        return false;
    memcpy(text, digits.data, digits.size);
    errno = 0;
    uint64_t value = reader->array.dtype == DTYPE_INT64 ? (uint64_t)strtoll(text, &end, 10)
                                                        : strtoull(text, &end, 10);
    memcpy(reader->out, &value, sizeof value);
    return !errno && !*end && (reader->array.dtype == DTYPE_INT64 || text[0] != '-');
}

static bool read_digits(Reader *reader) {
    Scanner *scanner = &reader->scanner;
    Dtype dtype = reader->array.dtype;
    double value = 0;
    float single = 0;
    const char *end = dtype == DTYPE_FLOAT32
                          ? number_read_float(scanner->at, scanner->end, &single)
                          : number_read_double(scanner->at, scanner->end, &value);
    if (dtype == DTYPE_FLOAT32)
        value = single;
    Text digits = {scanner->at, (size_t)(end - scanner->at)};
    bool is_long = (dtype == DTYPE_INT64 || dtype == DTYPE_UINT64) && fabs(value) >= 0x1p53 &&
                   !memchr(digits.data, '.', digits.size) &&
                   !memchr(digits.data, 'e', digits.size) && !memchr(digits.data, 'E', digits.size);
    if (is_long ? !store_long_integer(reader, digits)
                : isinf(value) || !dtype_store(dtype, value, reader->out))
        return refuse_misfit(reader);
    scanner->at = end;
    return true;
}

// The length of true, false, or a non-finite word with or without quotes; else 0.
static size_t word_length(Text text, double *value) {
    if (text_starts_with(text, "true") || text_starts_with(text, "false")) {
        *value = text.data[0] == 't';
        return *value ? 4 : 5;
    }
    if (!text_starts_with(text, "\""))
        return json_read_non_finite(text, value);
    size_t length = json_read_non_finite(text_after(text, 1), value);
    return length && text_starts_with(text_after(text, length + 1), "\"") ? length + 2 : 0;
}

static bool read_word(Reader *reader) {
    Text rest = scanner_rest(&reader->scanner);
    double value;
    size_t length = word_length(rest, &value);
    if (length) {
        if (!dtype_store(reader->array.dtype, value, reader->out))
            return refuse_misfit(reader);
        reader->scanner.at += length;
        return true;
    }
    if (text_starts_with(rest, "null") || text_starts_with(rest, "\"") ||
        text_starts_with(rest, "{"))
        return refuse_item(reader, "is not a number");
    return fail_expected(&reader->scanner, "a number", reader->error);
}

static bool read_number(Reader *reader) {
    if (!reader->rank_is_known)
        reader->array.shape.rank = reader->index.rank;
    reader->rank_is_known = true;
    bool negative = scanner_peek(&reader->scanner) == '-';
    const char *digit = reader->scanner.at + negative;
    bool is_digits = digit < reader->scanner.end && isdigit((unsigned char)*digit);
    if (!(is_digits ? read_digits(reader) : read_word(reader)))
        return false;
    reader->out += dtype_size(reader->array.dtype);
    return reader->index.rank == reader->array.shape.rank || refuse_ragged(reader, "a number");
}

static bool read_item(Reader *reader);

static bool read_list(Reader *reader) {
    Shape *shape = &reader->array.shape;
    int axis = reader->index.rank;
    if (reader->rank_is_known && axis >= shape->rank)
        return refuse_ragged(reader, "a list");
    if (axis == MAX_RANK)
        return fail(reader->error, ERROR_INVALID_FIELD, "An array has at most %d axes.", MAX_RANK);
    size_t *length = &reader->index.axes[reader->index.rank++];
    for (*length = 0; !scanner_accept(&reader->scanner, ']'); ++*length) {
        if (*length && !scanner_accept(&reader->scanner, ','))
            return fail_expected(&reader->scanner, "`,` or `]`", reader->error);
        if (!read_item(reader))
            return false;
    }
    if (!reader->rank_is_known)
        shape->rank = axis + 1;
    reader->rank_is_known = true;
    reader->index.rank = axis;
    if (shape->axes[axis] == UNSEEN)
        shape->axes[axis] = *length;
    return shape->axes[axis] == *length ||
           fail(reader->error, ERROR_INVALID_FIELD,
                "The rows are ragged: the one at index %s has length %zu, and those before it %zu.",
                shape_text(&reader->index).text, *length, shape->axes[axis]);
}

static bool read_item(Reader *reader) {
    return scanner_accept(&reader->scanner, '[') ? read_list(reader) : read_number(reader);
}

static bool read_values(Scanner scanner, Lease *lease, Array *array, Error *error) {
    size_t most = 1; // a comma stands before every value but the first
    for (const char *at = scanner.at; at < scanner.end; at++)
        most += *at == ',';
    Reader reader = {.scanner = scanner, .array = *array, .error = error};
    for (int axis = 0; axis < MAX_RANK; axis++)
        reader.array.shape.axes[axis] = UNSEEN;
    reader.out = lease_take(lease, size_multiply(most, dtype_size(array->dtype)), error);
    reader.array.data = reader.out;
    if (!reader.out || !read_item(&reader) || !scanner_expect_end(&reader.scanner, error))
        return false;
    *array = reader.array;
    return true;
}

static bool read_dtype(Scanner scanner, Array *array, Error *error) {
    json_auto_t *name = scanner_parse(scanner, error);
    if (!name)
        return false;
    for (array->dtype = 0; array->dtype < DTYPE_COUNT; array->dtype++)
        if (json_is_string(name) && !strcasecmp(json_string_value(name), dtype_names[array->dtype]))
            return true;
    return fail(error, ERROR_INVALID_FIELD,
                "%.*s is no dtype. Use one of NumPy's names, such as \"float32\" or \"uint8\".",
                SHOWN(scanner_rest(&scanner)));
}

static bool read_shape(Scanner scanner, Shape *shape, Error *error) {
    json_auto_t *list = scanner_parse(scanner, error);
    if (!list)
        return false;
    bool valid = json_is_array(list) && json_array_size(list) <= MAX_RANK;
    for (shape->rank = 0; valid && (size_t)shape->rank < json_array_size(list); shape->rank++) {
        const json_t *length = json_array_get(list, (size_t)shape->rank);
        valid = json_is_number(length) &&
                dtype_store(DTYPE_UINT64, json_number_value(length), &shape->axes[shape->rank]);
    }
    return valid || fail(error, ERROR_INVALID_FIELD,
                         "A shape is a list of up to %d whole numbers, not %.*s.", MAX_RANK,
                         SHOWN(scanner_rest(&scanner)));
}

// Flat data takes any shape of its size. Nested data stops short only at an empty axis.
static bool reshape(Array *array, const Shape *shape, Error *error) {
    const Shape *found = &array->shape;
    bool fits = shape_count(found) == shape_count(shape);
    if (found->rank > 1)
        fits &= found->rank == shape->rank || (found->rank < shape->rank && !shape_count(found));
    for (int axis = 0; fits && found->rank > 1 && axis < found->rank; axis++)
        fits = found->axes[axis] == shape->axes[axis];
    if (!fits)
        return fail(error, ERROR_INVALID_FIELD, "The shape %s does not fit data of shape %s.",
                    shape_text(shape).text, shape_text(found).text);
    array->shape = *shape;
    return true;
}

enum { DATA, SHAPE, DTYPE, REF, PARTS };

static bool find_parts(const Members *members, const Scanner *parts[PARTS], Error *error) {
    static const char *const names[PARTS] = {"data", "shape", "dtype", "ref"};
    for (const Member *member = members->items; member < members->items + members->count;
         member++) {
        int part = 0;
        while (part < PARTS && strcmp(member->name, names[part]) != 0)
            part++;
        if (part == PARTS || parts[part])
            return fail(error, ERROR_INVALID_FIELD,
                        "An array object has `data`, and may have `shape` and `dtype`, each once. "
                        "This one has %s `%s`.",
                        part == PARTS ? "a member" : "a second", member->name);
        if (!text_is(scanner_rest(&member->value), "null"))
            parts[part] = &member->value;
    }
    if (parts[REF])
        return fail(error, ERROR_NOT_FOUND, "No array is kept as %.*s. Send its `data` instead.",
                    SHOWN(scanner_rest(parts[REF])));
    return parts[DATA] || fail(error, ERROR_INVALID_FIELD, "An array object needs `data`.");
}

static bool read_object(Scanner scanner, Lease *lease, Array *array, Error *error) {
    Members members;
    const Scanner *parts[PARTS] = {0};
    Shape shape;
    if (!scanner_split_object(scanner, &members, error) || !find_parts(&members, parts, error))
        return false;
    array->untyped = !parts[DTYPE];
    if (parts[DTYPE] && !read_dtype(*parts[DTYPE], array, error))
        return false;
    if (!read_values(*parts[DATA], lease, array, error))
        return false;
    return !parts[SHAPE] ||
           (read_shape(*parts[SHAPE], &shape, error) && reshape(array, &shape, error));
}

bool json_array_read(Scanner scanner, Lease *lease, Array *array, Error *error) {
    *array = (Array){.dtype = DTYPE_FLOAT64, .untyped = true};
    return (scanner_peek(&scanner) == '{' ? read_object : read_values)(scanner, lease, array,
                                                                       error);
}
