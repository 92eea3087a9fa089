// A scanner finds where each value starts and ends in JSON text, without parsing the value. Arrays
// of numbers can then be parsed straight into typed memory. jansson needs up to 75 times as much
// memory as the text that it parses, so it gets only the small remainder.
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/text.h"

enum { MAX_JSON_BYTES = 1 << 20, MAX_JSON_DEPTH = 32, MAX_MEMBERS = 96 };

typedef struct {
    const char *document; // the start of the whole JSON text, from which errors count positions
    const char *at, *end;
} JsonScanner;

typedef struct {
    char name[80]; // the member's name, cut short only if it is too long for any field
    JsonScanner value;
} JsonMember;

typedef struct {
    JsonMember items[MAX_MEMBERS];
    size_t count;
} JsonMembers;

// Returns a scanner at the start of a document, after any byte order mark.
JsonScanner scanner_of(StringView document);

static inline StringView scanner_rest(const JsonScanner *scanner) {
    return (StringView){scanner->at, (size_t)(scanner->end - scanner->at)};
}

// Skips white space, and returns the next character, or -1 at the end.
static inline int scanner_peek(JsonScanner *scanner) {
    for (; scanner->at < scanner->end; scanner->at++) {
        char next = *scanner->at;
        if (next != ' ' && next != '\n' && next != '\r' && next != '\t')
            return (unsigned char)next;
    }
    return -1;
}

static inline bool scanner_accept(JsonScanner *scanner, char expected) {
    bool found = scanner_peek(scanner) == expected;
    scanner->at += found;
    return found;
}

// Sets a `malformed_body` error that gives the scanner's position, what was expected there, and
// what was found.
void scanner_set_error(const JsonScanner *scanner, const char *expected, Error *error);
#define fail_expected(...) (scanner_set_error(__VA_ARGS__), false)

bool scanner_expect_end(JsonScanner *scanner, Error *error);

// Fails with `too_large` if `size` is over MAX_JSON_BYTES, the limit on the text that jansson
// parses.
bool check_json_size(size_t size, Error *error);

// Splits a JSON object into its members, without parsing their values. The scanner must hold
// nothing but the object.
bool scanner_split_object(JsonScanner scanner, JsonMembers *members, Error *error);

// Splits a JSON list of at most `max_items` items, without parsing them. The items' names are not
// set.
bool scanner_split_list(JsonScanner scanner, size_t max_items, JsonMembers *items, Error *error);

// Parses a JSON value with jansson. The scanner must hold nothing but the value. Every number
// becomes a real, and bare NaN and Infinity become strings. The caller owns the result.
json_t *scanner_parse(JsonScanner scanner, Error *error);
