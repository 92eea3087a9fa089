#include "base/number.h"

#include <charconv>
#include <cmath>
#include <fast_float/fast_float.h>
#include <limits>

template <typename Real>
static const char *read_number(const char *start, const char *end, Real *value) {
    auto result = fast_float::from_chars(start, end, *value);
    return result.ec == std::errc::invalid_argument ? nullptr : result.ptr;
}

const char *number_read_double(const char *start, const char *end, double *value) {
    return read_number(start, end, value);
}

const char *number_read_float(const char *start, const char *end, float *value) {
    return read_number(start, end, value);
}

// Numbers too large for every integer to be exact are written in scientific notation, because plain
// notation would show meaningless digits.
template <typename Real>
static char *write_number(char *out, char *end, Real value) {
    if (std::abs(value) <= Real(1ULL << std::numeric_limits<Real>::digits))
        return std::to_chars(out, end, value).ptr;
    return std::to_chars(out, end, value, std::chars_format::scientific).ptr;
}

char *number_write_double(char *out, double value) {
    return write_number(out, out + MAX_DOUBLE_CHARS, value);
}

char *number_write_float(char *out, float value) {
    return write_number(out, out + MAX_FLOAT_CHARS, value);
}

char *number_write_signed(char *out, int64_t value) {
    return std::to_chars(out, out + MAX_INTEGER_CHARS, value).ptr;
}

char *number_write_unsigned(char *out, uint64_t value) {
    return std::to_chars(out, out + MAX_INTEGER_CHARS, value).ptr;
}

double number_round(double value, int digits) {
    char text[MAX_DOUBLE_CHARS];
    auto written =
        std::to_chars(text, text + sizeof text, value, std::chars_format::scientific, digits - 1);
    read_number(text, written.ptr, &value);
    return value;
}
