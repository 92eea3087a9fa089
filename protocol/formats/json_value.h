// One value of an array, as JSON. Both ways are exact.
#pragma once

#include "protocol/arrays/dtype.h"
#include "protocol/json/scanner.h"

typedef enum { VALUE_READ, VALUE_DOES_NOT_FIT, VALUE_IS_NO_NUMBER } ValueResult;

// It skips white space, and moves past the value only if that was read.
ValueResult json_value_read(Scanner *scanner, Dtype dtype, void *out);

size_t json_value_longest(Dtype dtype);

// Returns the end of the text.
char *json_value_write(char *out, Dtype dtype, const void *value);
