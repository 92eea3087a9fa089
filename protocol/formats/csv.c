// CSV: tables of numbers as spreadsheets and NumPy save them.
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/size.h"
#include "protocol/formats/format.h"
#include "protocol/formats/json_value.h"
#include "protocol/json/json.h"

enum { SPACES = ' ', MAX_CELL_BYTES = 400 };

typedef struct {
    char separator;
    size_t line; // the CSV line being read, counted from 1
    Array array;
    double *out;
    Error *error;
} CsvReader;

static bool recognizes(StringView file) {
    for (size_t i = 0; i < MIN(file.size, 256); i++)
        if (iscntrl((unsigned char)file.data[i]) && !isspace((unsigned char)file.data[i]))
            return false;
    return file.size && !looks_like_a_file_name(file);
}

static StringView next_line(StringView *rest) {
    StringView line = {rest->data, 0};
    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    *rest = text_after(*rest, line.size);
    *rest = text_after(*rest, text_starts_with(*rest, "\r\n") ? 2 : MIN(rest->size, 1));
    return line;
}

// Guesses a CSV file's separator from the last line that has both a digit and a separator, since
// heading lines at the top may contain anything. A space counts only in the very last line with a
// digit, because the heading of a single column may contain spaces.
static char find_separator(StringView file) {
    const char *separators = ";\t, ";
    for (size_t end = file.size, start; end; end = start ? start - 1 : 0) {
        bool has_digit = false;
        for (start = end; start && file.data[start - 1] != '\n' && file.data[start - 1] != '\r';
             start--)
            has_digit |= isdigit((unsigned char)file.data[start - 1]);
        StringView line = text_trim((StringView){file.data + start, end - start});
        for (const char *separator = separators; has_digit && *separator; separator++)
            if (memchr(line.data, *separator, line.size))
                return *separator;
        separators = has_digit ? ";\t," : separators;
    }
    return ',';
}

// Removes the first cell from a CSV line and returns it without quotes. After the last cell,
// `line->data` is NULL.
static StringView next_cell(StringView *line, char separator) {
    size_t size = 0;
    if (separator == SPACES)
        *line = text_trim(*line);
    for (bool quoted = false; size < line->size && (quoted || line->data[size] != separator);
         size++)
        quoted ^= line->data[size] == '"';
    StringView cell = text_trim((StringView){line->data, size});
    *line = size < line->size ? text_after(*line, size + 1) : (StringView){0};
    if (cell.size >= 2 && cell.data[0] == '"' && cell.data[cell.size - 1] == '"')
        cell = text_trim((StringView){cell.data + 1, cell.size - 2});
    return cell;
}

static bool read_cell(StringView cell, char separator, double *value) {
    char digits[MAX_CELL_BYTES];
    cell = text_starts_with(cell, "+") ? text_after(cell, 1) : cell;
    if (!cell.size || cell.size > sizeof digits)
        return false;
    for (size_t i = 0; i < cell.size; i++)
        digits[i] = (char)(cell.data[i] == ',' && separator == ';' ? '.' : cell.data[i]);
    return number_read_double(digits, digits + cell.size, value) == digits + cell.size &&
           !(isinf(*value) && isdigit((unsigned char)digits[cell.size - 1]));
}

// True if a cell that failed to parse still looks like a number, such as 1.234,5 or 1e999. A row of
// such cells is an error, and must not be skipped as a heading.
static bool is_meant_as_a_number(StringView cell) {
    for (size_t i = 0; i < cell.size; i++)
        if (!strchr("0123456789.,eE+-", cell.data[i]) ||
            (i && cell.data[i] == '-' && isdigit((unsigned char)cell.data[i - 1])))
            return false;
    return cell.size && isdigit((unsigned char)cell.data[cell.size - 1]) &&
           tolower((unsigned char)cell.data[0]) != 'e';
}

static bool refuse_cell(const CsvReader *reader, size_t column, StringView cell) {
    if (!cell.size)
        return fail(reader->error, ERROR_INVALID_FIELD,
                    "In the CSV, row %zu, column %zu is empty. Fill it in, and leave out any "
                    "column of labels.",
                    reader->line, column);
    return fail(reader->error, ERROR_INVALID_FIELD,
                "In the CSV, row %zu, column %zu holds `%.*s`, which is not a float64 number.",
                reader->line, column, SHOWN(cell));
}

static bool read_row(CsvReader *reader, StringView line) {
    size_t *rows = &reader->array.shape.axes[0], *width = &reader->array.shape.axes[1];
    size_t columns = 0, numbers = 0, filled = 0, first_wrong = 0;
    StringView wrong = {0};
    while (line.data) {
        StringView cell = next_cell(&line, reader->separator);
        bool is_number = read_cell(cell, reader->separator, &reader->out[numbers]);
        numbers += is_number;
        filled += cell.size > 0;
        columns++;
        if (!is_number && !first_wrong) {
            first_wrong = columns;
            wrong = cell;
        }
    }
    bool is_heading = !numbers && !*rows && wrong.size && !is_meant_as_a_number(wrong);
    if (!filled || is_heading)
        return true;
    if (first_wrong)
        return refuse_cell(reader, first_wrong, wrong);
    if (*rows && columns != *width)
        return fail(reader->error, ERROR_INVALID_FIELD,
                    "In the CSV, row %zu has %zu cells, and the rows above it %zu.", reader->line,
                    columns, *width);
    *width = columns;
    ++*rows;
    reader->out += columns;
    return true;
}

// Returns an upper bound on the count of numbers in a CSV file: every number but the last is
// followed by a separator or a line end.
static size_t max_value_count(StringView file, char separator) {
    size_t count = 1;
    for (size_t i = 1; i < file.size; i++)
        count += (file.data[i] == separator || file.data[i] == '\n' || file.data[i] == '\r') &&
                 file.data[i - 1] != separator && file.data[i - 1] != '\r' &&
                 file.data[i - 1] != '\n';
    return count + 1;
}

static bool decode(StringView file, SharedMemoryLease *lease, Array *array, Error *error) {
    file = text_without_bom(file);
    CsvReader reader = {find_separator(file), .array = {DTYPE_FLOAT64, {2}, .untyped = true},
                        .error = error};
    reader.array.data = reader.out = lease_take(
        lease, size_multiply(max_value_count(file, reader.separator), sizeof(double)), error);
    if (!reader.out)
        return false;
    for (StringView rest = file; rest.size;) {
        reader.line++;
        if (!read_row(&reader, next_line(&rest)))
            return false;
    }
    *array = reader.array;
    if (array->shape.axes[0])
        return true;
    error_set(error, ERROR_INVALID_FIELD,
              "This is no array in a known format, and read as CSV it has no numbers.");
    append_file_start(file, error);
    return false;
}

static bool measure(const ResponseArraysAndMetadata *contents, size_t *bytes, Error *error) {
    const Array *array = &contents->outputs->array;
    *bytes = size_multiply(shape_extent(&array->shape), MAX_DOUBLE_CHARS + 1);
    return (array->shape.rank <= 2 && shape_count(&array->shape)) ||
           fail(error, ERROR_INVALID_FIELD,
                "CSV holds a table of numbers, not shape %s. Ask for format=npy.",
                shape_text(&array->shape).text);
}

static bool encode(const ResponseArraysAndMetadata *contents, char *buffer,
                   SerializedOutputFile *encoded, Error *error) {
    (void)error;
    const Array *array = &contents->outputs->array;
    size_t count = shape_count(&array->shape),
           width = array->shape.rank == 2 ? array->shape.axes[1] : 1;
    char *out = buffer;
    for (size_t i = 0; i < count; i++) {
        const char *at = (const char *)array->data + i * dtype_size(array->dtype);
        double value = dtype_load(array->dtype, at);
        out = !isfinite(value)             ? stpcpy(out, json_non_finite_word(value))
              : array->dtype == DTYPE_BOOL ? number_write_unsigned(out, value != 0)
                                           : json_value_write(out, array->dtype, at);
        *out++ = (i + 1) % width ? ',' : '\n';
    }
    *encoded = (SerializedOutputFile){.written = {buffer, (size_t)(out - buffer)}};
    return true;
}

const FileFormat csv_format = {
    .name = "csv",
    .media_type = "text/csv",
    .recognizes = recognizes,
    .decode = decode,
    .measure = measure,
    .encode = encode,
};
