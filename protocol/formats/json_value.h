// Reads and writes a single array element as JSON text. A value that is written reads back exactly.
#pragma once

#include "protocol/arrays/dtype.h"
#include "protocol/json/scanner.h"

typedef enum { VALUE_READ, VALUE_DOES_NOT_FIT, VALUE_NOT_A_NUMBER } JsonValueParseStatus;

// Parses one array element into `out`, after skipping white space. The scanner moves past the
// element only on success.
JsonValueParseStatus json_value_read(JsonScanner *scanner, Dtype dtype, void *out);

// True if the text is one number or boolean and nothing else, whether or not a type can hold it.
bool json_is_one_value(JsonScanner text);

// Returns the type that `np.array` would give the values of a JSON list: bool if all are booleans,
// int64 if no number has a point or an exponent, and otherwise float64.
Dtype json_values_dtype(StringView text);

// Returns an upper bound on the characters that json_value_write produces for one element.
size_t json_value_max_chars(Dtype dtype);

// Writes one array element as JSON, and returns the end of the text.
char *json_value_write(char *out, Dtype dtype, const void *value);
