// Exact conversions between numbers and decimal text, whatever the locale.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The maximum number of characters that the number_write functions produce.
enum { MAX_DOUBLE_CHARS = 24, MAX_FLOAT_CHARS = 15, MAX_INTEGER_CHARS = 20 };

// The number_read functions return the end of the number, or NULL if the text does not start with a
// number. Overflow gives an infinity.
const char *number_read_double(const char *start, const char *end, double *value);
const char *number_read_float(const char *start, const char *end, float *value);

// The number_write functions write the fewest digits that read back as the same finite value. They
// return the end of the digits, and write no NUL.
char *number_write_double(char *out, double value);
char *number_write_float(char *out, float value);
char *number_write_signed(char *out, int64_t value);
char *number_write_unsigned(char *out, uint64_t value);

// Rounds a finite value to `digits` significant decimal digits.
double number_round(double value, int digits);

#ifdef __cplusplus
}
#endif
