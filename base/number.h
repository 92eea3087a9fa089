// Exact conversions between numbers and decimal text, whatever the locale.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { LONGEST_DOUBLE = 24, LONGEST_FLOAT = 15, LONGEST_INTEGER = 20 }; // in characters

// Each returns the end of the number, or NULL where none starts. Overflow gives an infinity.
const char *number_read_double(const char *start, const char *end, double *value);
const char *number_read_float(const char *start, const char *end, float *value);

// Each writes the fewest digits that read back as the same finite value, and returns their end.
char *number_write_double(char *out, double value);
char *number_write_float(char *out, float value);
char *number_write_signed(char *out, int64_t value);
char *number_write_unsigned(char *out, uint64_t value);

// The double nearest to a finite value's first so many digits.
double number_round(double value, int digits);

#ifdef __cplusplus
}
#endif
