// Additions to jansson, Kiln's JSON library. JSON has no non-finite numbers, so Kiln writes them as
// the strings "NaN", "Infinity" and "-Infinity". Every other number is written with the fewest
// digits that read back exactly.
#pragma once

#include <jansson.h>

#include "base/number.h"
#include "base/text.h"

// If `text` starts with NaN, Infinity or -Infinity, sets `value` and returns the word's length.
// Otherwise returns 0.
size_t json_read_non_finite(StringView text, double *value);

// Returns "NaN", "Infinity" or "-Infinity" for a value that is not finite.
const char *json_non_finite_word(double value);

json_t *json_from_double(double value);
bool json_to_double(const json_t *json, double *value);

// Lenient getters with which a client reads a response. A value that is missing or of the wrong
// type gives NaN or an empty string.
double json_to_number(const json_t *json);
double json_number_at(const json_t *object, const char *key);
const char *json_string_at(const json_t *object, const char *key);

// Makes a JSON string from text that may be invalid UTF-8, such as a message that quotes a user's
// bytes. In invalid text, every non-ASCII byte becomes '?'.
json_t *json_from_any_text(const char *text);

// json_put and json_push take ownership of `value`. They fail if the value or its container is
// NULL.
bool json_put(json_t *object, const char *key, json_t *value);
bool json_push(json_t *array, json_t *value);

// Writes a number as JSON to `out`, which has space for MAX_DOUBLE_CHARS characters, and returns
// the end of the text.
char *json_write_real(char *out, double value, bool single);

// A number's JSON text, returned by value.
typedef struct {
    char text[MAX_DOUBLE_CHARS + sizeof ".0"];
} JsonNumberText;

// Writes a number so that a formula takes it as a float, even if it is whole: 3 becomes 3.0.
JsonNumberText json_float_text(double value);

// Writes UTF-8 text as a JSON string to `out`, which has space for json_string_max_chars
// characters, and returns the end of the string.
size_t json_string_max_chars(const char *text);
char *json_write_string(char *out, const char *text);

// Serializes a JSON value, followed by a newline. The caller frees the result, which is NULL if
// memory is short.
char *json_text(json_t *json);
