// Kiln's numbers in jansson's values: non-finite ones are words, the rest have the fewest digits.
#pragma once

#include <jansson.h>

#include "base/text.h"

// The length of "NaN", "Infinity" or "-Infinity" if `text` starts with one, and else 0.
size_t json_read_non_finite(Text text, double *value);

// The word for a value that is not finite.
const char *json_non_finite_word(double value);

json_t *json_from_double(double value);
bool json_to_double(const json_t *json, double *value);

// For what a server has sent. What is missing, or of another type, is NaN or empty.
double json_to_number(const json_t *json);
double json_number_at(const json_t *object, const char *key);
const char *json_string_at(const json_t *object, const char *key);

// For a message that may quote a user's bytes, which need not be UTF-8 or may be cut inside a
// character.
json_t *json_from_any_text(const char *text);

// Both take over `value`, and fail if it or its container is NULL.
bool json_put(json_t *object, const char *key, json_t *value);
bool json_push(json_t *array, json_t *value);

// Writes a number as JSON into room for LONGEST_DOUBLE characters, and returns its end.
char *json_write_real(char *out, double value, bool single);

// Returns the value's text with a line end after it, for the caller to free; or NULL.
char *json_text(json_t *json);
