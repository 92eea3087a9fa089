#include "protocol/formats/json_value.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/size.h"
#include "protocol/arrays/half.h"
#include "protocol/json/json.h"

enum { MAX_HALF_DIGITS = 5 };

// Parses a 64-bit integer directly, because going through a double would lose its low digits.
static bool store_long_integer(StringView digits, Dtype dtype, void *out) {
    char text[48] = "", *end;
    if (digits.size >= sizeof text)
        return false;
    memcpy(text, digits.data, digits.size);
    errno = 0;
    uint64_t value =
        dtype == DTYPE_INT64 ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10);
    memcpy(out, &value, sizeof value);
    end += *end == '.' ? 1 + strspn(end + 1, "0") : 0;
    return !errno && !*end && (dtype == DTYPE_INT64 || text[0] != '-');
}

// Parses a JSON number as `dtype`. Returns the end of the number, or NULL if the value does not fit
// the type.
static const char *read_digits(const JsonScanner *scanner, Dtype dtype, void *out) {
    double value;
    // A float32 is parsed directly, since going through a double would round twice.
    if (dtype == DTYPE_FLOAT32) {
        const char *end = number_read_float(scanner->at, scanner->end, out);
        return isinf(*(float *)out) ? NULL : end;
    }
    const char *end = number_read_double(scanner->at, scanner->end, &value);
    StringView digits = {scanner->at, (size_t)(end - scanner->at)};
    bool is_long = dtype_is_long_integer(dtype) && fabs(value) >= 0x1p53 &&
                   !memchr(digits.data, 'e', digits.size) && !memchr(digits.data, 'E', digits.size);
    return (is_long ? store_long_integer(digits, dtype, out)
                    : !isinf(value) && dtype_store(dtype, value, out))
               ? end
               : NULL;
}

// If `text` starts with true, false, NaN or an infinity (the last two with or without quotes), sets
// `value` and returns the word's length. Otherwise returns 0.
static size_t word_length(StringView text, double *value) {
    if (text_starts_with(text, "true") || text_starts_with(text, "false")) {
        *value = text.data[0] == 't';
        return *value ? 4 : 5;
    }
    if (!text_starts_with(text, "\""))
        return json_read_non_finite(text, value);
    size_t length = json_read_non_finite(text_after(text, 1), value);
    return length && text_starts_with(text_after(text, length + 1), "\"") ? length + 2 : 0;
}

JsonValueParseStatus json_value_read(JsonScanner *scanner, Dtype dtype, void *out) {
    bool is_negative = scanner_peek(scanner) == '-';
    const char *digit = scanner->at + is_negative, *end;
    if (digit < scanner->end && *digit >= '0' && *digit <= '9') {
        end = read_digits(scanner, dtype, out);
    } else {
        double value;
        size_t length = word_length(scanner_rest(scanner), &value);
        if (!length)
            return VALUE_NOT_A_NUMBER;
        end = dtype_store(dtype, value, out) ? scanner->at + length : NULL;
    }
    scanner->at = end ? end : scanner->at;
    return end ? VALUE_READ : VALUE_DOES_NOT_FIT;
}

bool json_is_one_value(JsonScanner text) {
    bool is_negative = scanner_peek(&text) == '-';
    const char *digit = text.at + is_negative, *start = text.at;
    double value;
    text.at = digit < text.end && isdigit((unsigned char)*digit)
                  ? number_read_double(start, text.end, &value)
                  : start + word_length(scanner_rest(&text), &value);
    return text.at > start && scanner_peek(&text) < 0;
}

Dtype json_values_dtype(StringView text) {
    bool has_digit = false, has_boolean = false, follows_digit = false;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte == '.' || byte == 'N' || byte == 'I' || (follows_digit && (byte | 0x20) == 'e'))
            return DTYPE_FLOAT64;
        follows_digit = byte >= '0' && byte <= '9';
        has_digit |= follows_digit;
        has_boolean |= byte == 'e';
    }
    return has_digit ? DTYPE_INT64 : has_boolean ? DTYPE_BOOL : DTYPE_FLOAT64;
}

size_t json_value_max_chars(Dtype dtype) {
    if (dtype_kind(dtype) != 'f')
        return MIN(3 * dtype_size(dtype) + 2, MAX_INTEGER_CHARS);
    return dtype == DTYPE_FLOAT64 ? MAX_DOUBLE_CHARS : MAX_FLOAT_CHARS;
}

static char *write_integer(char *out, Dtype dtype, const void *from) {
    uint64_t bits = 0;
    memcpy(&bits, from, dtype_size(dtype));
    if (dtype == DTYPE_BOOL)
        return stpcpy(out, bits ? "true" : "false");
    int unused = 64 - 8 * (int)dtype_size(dtype);
    return dtype_kind(dtype) == 'i' ? number_write_signed(out, (int64_t)(bits << unused) >> unused)
                                    : number_write_unsigned(out, bits);
}

// Returns the number with the fewest decimal digits that rounds to the given 16-bit float. Whole
// numbers below 1e7 are returned unchanged, since rounding would not shorten their text.
static double shortest_half(double value, Dtype dtype, const void *bits) {
    // The interval that rounds to a power of two extends twice as far above the power as below, so
    // the search for the shortest decimal starts from the interval's centre.
    int exponent, fraction_bits = fraction_bits_of(dtype);
    double centre =
        fabs(frexp(value, &exponent)) == 0.5 ? value + ldexp(value, -fraction_bits - 3) : value;
    if (!isfinite(value) || (value == rint(value) && fabs(value) < 1e7))
        return value;
    for (int digits = 1; digits <= MAX_HALF_DIGITS; digits++) {
        double rounded = number_round(centre, digits);
        uint16_t back;
        if (dtype_store(dtype, rounded, &back) && !memcmp(&back, bits, sizeof back))
            return rounded;
    }
    return value;
}

char *json_value_write(char *out, Dtype dtype, const void *value) {
    if (dtype_kind(dtype) != 'f')
        return write_integer(out, dtype, value);
    double real = dtype_load(dtype, value);
    return dtype_size(dtype) == 2 ? json_write_real(out, shortest_half(real, dtype, value), false)
                                  : json_write_real(out, real, dtype == DTYPE_FLOAT32);
}
