// Parses numbers from the command line, and formats numbers for people to read.
#pragma once

#include "base/text.h"

// A formatted number, returned by value.
typedef struct {
    char text[80];
} FormattedNumber;

// Parses a number. False unless the whole text is exactly one number.
bool parse_number(StringView text, double *number);

// Formats an estimate like "3.14143 ± 0.00018": two digits of the error, and the mean to the same
// decimal place.
FormattedNumber format_estimate(double mean, double error);

// Formats a size like "1.5 GiB".
FormattedNumber format_bytes(double bytes);
