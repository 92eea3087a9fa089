#include "protocol/json/scanner.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/portable.h"
#include "base/size.h"
#include "protocol/json/json.h"

enum { BLOCK_BYTES = 64 };

JsonScanner scanner_of(StringView document) {
    return (JsonScanner){document.data, text_without_bom(document).data,
                         document.data + document.size};
}

static void set_malformed(const JsonScanner *scanner, Error *error) {
    size_t line = 1, column = 1;
    for (const char *at = scanner->document; at < scanner->at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xC0) != 0x80);
    }
    error_set(error, ERROR_MALFORMED_BODY, "The JSON is broken at line %zu, column %zu: ", line,
              column);
    error_add(error, FIGURE_POSITION, (uint64_t)(scanner->at - scanner->document));
    error_add(error, FIGURE_LINE, line);
    error_add(error, FIGURE_COLUMN, column);
}

void scanner_set_error(const JsonScanner *scanner, const char *expected, Error *error) {
    StringView found = scanner_rest(scanner);
    set_malformed(scanner, error);
    if (found.size)
        error_append(error, "expected %s, but found `%.*s`.", expected, (int)MIN(found.size, 16),
                     found.data);
    else
        error_append(error, "expected %s, but the text ends.", expected);
}

bool scanner_expect_end(JsonScanner *scanner, Error *error) {
    return scanner_peek(scanner) < 0 || fail_expected(scanner, "nothing more", error);
}

// Moves the scanner from a string's opening quote to just after its closing quote.
static bool skip_string(JsonScanner *scanner, Error *error) {
    for (scanner->at++; scanner->at < scanner->end; scanner->at++) {
        if (*scanner->at == '"')
            return scanner->at++, true;
        if (*scanner->at == '\\' && scanner->at + 1 < scanner->end)
            scanner->at++;
    }
    return fail_expected(scanner, "a closing quote", error);
}

// Skips whole blocks of text that contain no quote or bracket. `| 0x20` maps a square bracket to
// the matching curly one, so that one comparison finds both.
VECTORIZED static const char *skip_plain_blocks(const char *at, const char *end) {
    for (; end - at >= BLOCK_BYTES; at += BLOCK_BYTES) {
        uint8_t found = 0;
        for (int i = 0; i < BLOCK_BYTES; i++)
            found |= (at[i] == '"') | ((at[i] | 0x20) == '{') | ((at[i] | 0x20) == '}');
        if (found)
            break;
    }
    return at;
}

// Skips a JSON list or object, checking only that its quotes and brackets match. The code that
// later parses the value checks the rest.
static bool skip_brackets(JsonScanner *scanner, Error *error) {
    char closers[MAX_JSON_DEPTH] = {*scanner->at++ == '[' ? ']' : '}'};
    const char *block_end = scanner->at;
    for (int depth = 1; depth;) {
        if (scanner->at >= block_end) {
            scanner->at = skip_plain_blocks(scanner->at, scanner->end);
            block_end = scanner->at + MIN(BLOCK_BYTES, scanner->end - scanner->at);
        }
        bool at_end = scanner->at == scanner->end;
        int next = at_end ? '}' : *scanner->at;
        if (next == '"') {
            if (!skip_string(scanner, error))
                return false;
            continue;
        }
        if (next == '[' || next == '{') {
            if (depth == MAX_JSON_DEPTH)
                return fail_too_large(error, MAX_JSON_DEPTH, "The JSON is nested over %d deep.",
                                      MAX_JSON_DEPTH);
            closers[depth++] = next == '[' ? ']' : '}';
        } else if ((next == ']' || next == '}') && (closers[--depth] != next || at_end)) {
            return fail_expected(scanner, closers[depth] == ']' ? "`]`" : "`}`", error);
        }
        scanner->at++;
    }
    return true;
}

static bool skip_value(JsonScanner *scanner, JsonScanner *value, Error *error) {
    int first = scanner_peek(scanner);
    *value = *scanner;
    if (first == '"' || first == '[' || first == '{') {
        if (!(first == '"' ? skip_string : skip_brackets)(scanner, error))
            return false;
    } else {
        while (scanner->at < scanner->end && !strchr(",]} \t\r\n", *scanner->at))
            scanner->at++;
    }
    value->end = scanner->at;
    return value->at < value->end || fail_expected(scanner, "a value", error);
}

static bool read_member(JsonScanner *scanner, JsonMember *member, Error *error) {
    JsonScanner quoted;
    if (scanner_peek(scanner) != '"')
        return fail_expected(scanner, "a name in double quotes", error);
    if (!skip_value(scanner, &quoted, error))
        return false;
    json_auto_t *name = scanner_parse(quoted, error);
    if (!name)
        return false;
    COPY_STRING(member->name, json_string_value(name));
    if (!scanner_accept(scanner, ':'))
        return fail_expected(scanner, "`:`", error);
    return skip_value(scanner, &member->value, error);
}

bool scanner_split_object(JsonScanner scanner, JsonMembers *members, Error *error) {
    members->count = 0;
    if (!scanner_accept(&scanner, '{'))
        return fail_expected(&scanner, "`{`", error);
    while (!scanner_accept(&scanner, '}')) {
        if (members->count && !scanner_accept(&scanner, ','))
            return fail_expected(&scanner, "`,` or `}`", error);
        if (members->count == MAX_MEMBERS)
            return fail_too_large(error, MAX_MEMBERS, "The JSON object has over %d members.",
                                  MAX_MEMBERS);
        if (!read_member(&scanner, &members->items[members->count++], error))
            return false;
    }
    return scanner_expect_end(&scanner, error);
}

bool scanner_split_list(JsonScanner scanner, size_t max_items, JsonMembers *items, Error *error) {
    items->count = 0;
    if (!scanner_accept(&scanner, '['))
        return fail_expected(&scanner, "`[`", error);
    while (!scanner_accept(&scanner, ']')) {
        if (items->count && !scanner_accept(&scanner, ','))
            return fail_expected(&scanner, "`,` or `]`", error);
        if (items->count == MIN(max_items, MAX_MEMBERS))
            return fail_too_large(error, items->count, "The list may have %zu items.",
                                  items->count);
        if (!skip_value(&scanner, &items->items[items->count++].value, error))
            return false;
    }
    return scanner_expect_end(&scanner, error);
}

// Copies JSON text, adding quotes around the bare NaN and Infinity that Python writes. Every string
// in the text must be closed.
static char *quote_non_finite(JsonScanner scanner, char *out) {
    Error unused;
    double value;
    while (scanner.at < scanner.end) {
        const char *start = scanner.at;
        bool may_be_word = *start == 'N' || *start == 'I' || *start == '-';
        size_t word = may_be_word ? json_read_non_finite(scanner_rest(&scanner), &value) : 0;
        if (word)
            out = json_write_real(out, value, false);
        if (*start != '"' || !skip_string(&scanner, &unused))
            scanner.at = start + MAX(word, 1);
        if (!word)
            out = mempcpy(out, start, (size_t)(scanner.at - start));
    }
    return out;
}

bool check_json_size(size_t size, Error *error) {
    return size <= MAX_JSON_BYTES ||
           fail_too_large(error, MAX_JSON_BYTES,
                          "There is over 1 MiB of JSON outside the request's arrays. Keep a large "
                          "array that lies within a list, such as `steps`, and give its `ref`.");
}

json_t *scanner_parse(JsonScanner scanner, Error *error) {
    JsonScanner value;
    if (!skip_value(&scanner, &value, error) || !scanner_expect_end(&scanner, error))
        return NULL;
    size_t size = scanner_rest(&value).size;
    if (!check_json_size(size, error))
        return NULL;
    AUTO_FREE char *text = malloc(2 * size + 1);
    if (!text)
        return (void)fail_no_memory(error), NULL;
    json_error_t cause;
    errno = 0;
    json_t *json =
        json_loadb(text, (size_t)(quote_non_finite(value, text) - text),
                   JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &cause);
    if (errno == ENOMEM) { // jansson reports a failed allocation as a syntax error
        json_decref(json);
        return (void)fail_no_memory(error), NULL;
    }
    if (!json) {
        value.at += MIN((size_t)MAX(cause.position, 1), size) - 1;
        set_malformed(&value, error);
        error_append(error, "%s.", cause.text);
    }
    return json;
}
