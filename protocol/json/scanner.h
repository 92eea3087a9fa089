// Finds the values in JSON text without parsing them. Arrays of numbers then go straight to typed
// memory, and jansson, which needs 75 times the room of its text, sees only the small rest.
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/text.h"

enum { MAX_JSON_BYTES = 1 << 20, MAX_JSON_DEPTH = 32, MAX_MEMBERS = 64 };

typedef struct {
    const char *document; // errors count their position from here
    const char *at, *end;
} Scanner;

typedef struct {
    char name[64];
    Scanner value;
} Member;

typedef struct {
    Member items[MAX_MEMBERS];
    size_t count;
} Members;

// Skips a byte order mark.
Scanner scanner_of(Text document);

static inline Text scanner_rest(const Scanner *scanner) {
    return (Text){scanner->at, (size_t)(scanner->end - scanner->at)};
}

// Skips white space, and returns the next character, or -1 at the end.
static inline int scanner_peek(Scanner *scanner) {
    for (; scanner->at < scanner->end; scanner->at++) {
        char next = *scanner->at;
        if (next != ' ' && next != '\n' && next != '\r' && next != '\t')
            return (unsigned char)next;
    }
    return -1;
}

static inline bool scanner_accept(Scanner *scanner, char expected) {
    bool found = scanner_peek(scanner) == expected;
    scanner->at += found;
    return found;
}

// Sets a `malformed_body` that says what was expected here, and what stands here instead.
void scanner_set_error(const Scanner *scanner, const char *expected, Error *error);
#define fail_expected(...) (scanner_set_error(__VA_ARGS__), false)

bool scanner_expect_end(Scanner *scanner, Error *error);

// Refuses more JSON than jansson may see.
bool check_json_size(size_t size, Error *error);

// Splits the object that is all the scanner holds.
bool scanner_split_object(Scanner scanner, Members *members, Error *error);

// Likewise a list of at most `most` items, which get no names.
bool scanner_split_list(Scanner scanner, size_t most, Members *items, Error *error);

// Parses the value that is all the scanner holds. Every number becomes a real, and the bare words
// for non-finite ones become strings. The caller owns the result.
json_t *scanner_parse(Scanner scanner, Error *error);
