// Tables of numbers as spreadsheets and NumPy save them.
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/size.h"
#include "protocol/formats/format.h"
#include "protocol/formats/json_value.h"
#include "protocol/json/json.h"

enum { SPACES = ' ', LONGEST_CELL = 400 };

typedef struct {
    char separator;
    size_t line; // from 1
    Array array;
    double *out;
    Error *error;
} Table;

static bool recognizes(Text file) {
    for (size_t i = 0; i < MIN(file.size, 256); i++)
        if (iscntrl((unsigned char)file.data[i]) && !isspace((unsigned char)file.data[i]))
            return false;
    return file.size && !looks_like_a_file_name(file);
}

static Text next_line(Text *rest) {
    Text line = {rest->data, 0};
    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    *rest = text_after(*rest, line.size);
    *rest = text_after(*rest, text_starts_with(*rest, "\r\n") ? 2 : MIN(rest->size, 1));
    return line;
}

// Titles may hold anything, so the last line with a digit and a separator decides. Only
// the last with a digit may speak for spaces, which one column's title may have too.
static char find_separator(Text file) {
    const char *separators = ";\t, ";
    for (size_t end = file.size, start; end; end = start ? start - 1 : 0) {
        bool has_digit = false;
        for (start = end; start && file.data[start - 1] != '\n' && file.data[start - 1] != '\r';
             start--)
            has_digit |= isdigit((unsigned char)file.data[start - 1]);
        Text line = text_trim((Text){file.data + start, end - start});
        for (const char *separator = separators; has_digit && *separator; separator++)
            if (memchr(line.data, *separator, line.size))
                return *separator;
        separators = has_digit ? ";\t," : separators;
    }
    return ',';
}

// After the last cell `line->data` is NULL.
static Text next_cell(Text *line, char separator) {
    size_t size = 0;
    if (separator == SPACES)
        *line = text_trim(*line);
    for (bool quoted = false; size < line->size && (quoted || line->data[size] != separator);
         size++)
        quoted ^= line->data[size] == '"';
    Text cell = text_trim((Text){line->data, size});
    *line = size < line->size ? text_after(*line, size + 1) : (Text){0};
    if (cell.size >= 2 && cell.data[0] == '"' && cell.data[cell.size - 1] == '"')
        cell = text_trim((Text){cell.data + 1, cell.size - 2});
    return cell;
}

static bool read_cell(Text cell, char separator, double *value) {
    char digits[LONGEST_CELL];
    cell = text_starts_with(cell, "+") ? text_after(cell, 1) : cell;
    if (!cell.size || cell.size > sizeof digits)
        return false;
    for (size_t i = 0; i < cell.size; i++)
        digits[i] = (char)(cell.data[i] == ',' && separator == ';' ? '.' : cell.data[i]);
    return number_read_double(digits, digits + cell.size, value) == digits + cell.size &&
           !(isinf(*value) && isdigit((unsigned char)digits[cell.size - 1]));
}

// Such as 1.234,5 or 1e999. A row of these must not pass for a title.
static bool is_meant_as_a_number(Text cell) {
    for (size_t i = 0; i < cell.size; i++)
        if (!strchr("0123456789.,eE+-", cell.data[i]) ||
            (i && cell.data[i] == '-' && isdigit((unsigned char)cell.data[i - 1])))
            return false;
    return cell.size && isdigit((unsigned char)cell.data[cell.size - 1]) &&
           tolower((unsigned char)cell.data[0]) != 'e';
}

static bool refuse_cell(const Table *table, size_t column, Text cell) {
    if (!cell.size)
        return fail(table->error, ERROR_INVALID_FIELD,
                    "In the CSV, row %zu, column %zu is empty. Fill it in, and leave out any "
                    "column of labels.",
                    table->line, column);
    return fail(table->error, ERROR_INVALID_FIELD,
                "In the CSV, row %zu, column %zu holds `%.*s`, which is not a float64 number.",
                table->line, column, SHOWN(cell));
}

static bool read_row(Table *table, Text line) {
    size_t *rows = &table->array.shape.axes[0], *width = &table->array.shape.axes[1];
    size_t columns = 0, numbers = 0, filled = 0, first_wrong = 0;
    Text wrong = {0};
    while (line.data) {
        Text cell = next_cell(&line, table->separator);
        bool is_number = read_cell(cell, table->separator, &table->out[numbers]);
        numbers += is_number;
        filled += cell.size > 0;
        columns++;
        if (!is_number && !first_wrong) {
            first_wrong = columns;
            wrong = cell;
        }
    }
    bool is_title = !numbers && !*rows && wrong.size && !is_meant_as_a_number(wrong);
    if (!filled || is_title)
        return true;
    if (first_wrong)
        return refuse_cell(table, first_wrong, wrong);
    if (*rows && columns != *width)
        return fail(table->error, ERROR_INVALID_FIELD,
                    "In the CSV, row %zu has %zu cells, and the rows above it %zu.", table->line,
                    columns, *width);
    *width = columns;
    ++*rows;
    table->out += columns;
    return true;
}

// Every number but the last has a separator or a line end after it.
static size_t most_values(Text file, char separator) {
    size_t count = 1;
    for (size_t i = 1; i < file.size; i++)
        count += (file.data[i] == separator || file.data[i] == '\n' || file.data[i] == '\r') &&
                 file.data[i - 1] != separator && file.data[i - 1] != '\r' &&
                 file.data[i - 1] != '\n';
    return count + 1;
}

static bool decode(Text file, Lease *lease, Array *array, Error *error) {
    file = text_without_bom(file);
    Table table = {find_separator(file), .array = {DTYPE_FLOAT64, {2}, .untyped = true},
                   .error = error};
    table.array.data = table.out =
        lease_take(lease, size_multiply(most_values(file, table.separator), sizeof(double)), error);
    if (!table.out)
        return false;
    for (Text rest = file; rest.size;) {
        table.line++;
        if (!read_row(&table, next_line(&rest)))
            return false;
    }
    *array = table.array;
    if (array->shape.axes[0])
        return true;
    error_set(error, ERROR_INVALID_FIELD,
              "This is no array in a known format, and read as CSV it has no numbers.");
    append_how_it_starts(file, error);
    return false;
}

static bool measure(const Contents *contents, size_t *bytes, Error *error) {
    const Array *array = &contents->outputs->array;
    *bytes = size_multiply(shape_extent(&array->shape), LONGEST_DOUBLE + 1);
    return (array->shape.rank <= 2 && shape_count(&array->shape)) ||
           fail(error, ERROR_INVALID_FIELD,
                "CSV holds a table of numbers, not shape %s. Ask for format=npy.",
                shape_text(&array->shape).text);
}

static bool encode(const Contents *contents, char *room, Encoded *encoded, Error *error) {
    (void)error;
    const Array *array = &contents->outputs->array;
    size_t count = shape_count(&array->shape),
           width = array->shape.rank == 2 ? array->shape.axes[1] : 1;
    char *out = room;
    for (size_t i = 0; i < count; i++) {
        const char *at = (const char *)array->data + i * dtype_size(array->dtype);
        double value = dtype_load(array->dtype, at);
        out = !isfinite(value)             ? stpcpy(out, json_non_finite_word(value))
              : array->dtype == DTYPE_BOOL ? number_write_unsigned(out, value != 0)
                                           : json_value_write(out, array->dtype, at);
        *out++ = (i + 1) % width ? ',' : '\n';
    }
    *encoded = (Encoded){.written = {room, (size_t)(out - room)}};
    return true;
}

const Format csv_format = {
    .name = "csv",
    .media_type = "text/csv",
    .recognizes = recognizes,
    .decode = decode,
    .measure = measure,
    .encode = encode,
};
