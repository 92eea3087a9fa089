#include "clients/cli/numbers.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/number.h"
#include "base/size.h"

enum { MAX_DECIMALS = 10, MAX_FIXED_EXPONENT = 12 };

bool parse_number(StringView text, double *number) {
    const char *end = text.data + text.size;
    return number_read_double(text.data, end, number) == end;
}

static int power_of(double number) {
    return (int)floor(log10(fabs(number)));
}

FormattedNumber format_estimate(double mean, double error) {
    FormattedNumber formatted;
    char *out = formatted.text;
    if (!isnormal(error) || !isfinite(mean)) {
        snprintf(out, sizeof formatted.text, "%.*g ± %.2g", DBL_DIG, mean, error);
        return formatted;
    }
    error = number_round(error, 2);
    int place = power_of(error * 1.001) - 1, power = power_of(fmax(fabs(mean), error));
    double unit = pow(10, place),
           rounded = power - place < DBL_DIG ? round(mean / unit) * unit + 0.0 : mean;
    if (place >= -MAX_DECIMALS && power <= MAX_FIXED_EXPONENT)
        snprintf(out, sizeof formatted.text, "%.*f ± %.*f", MAX(-place, 0), rounded, MAX(-place, 0),
                 error);
    else
        snprintf(out, sizeof formatted.text, "%.*e ± %.1e",
                 rounded == 0 ? 0 : MIN(power_of(rounded * (1 + DBL_EPSILON)) - place, DBL_DIG + 1),
                 rounded, error);
    return formatted;
}

FormattedNumber format_bytes(double bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    FormattedNumber formatted;
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < LENGTH(units); unit++)
        bytes /= 1024;
    snprintf(formatted.text, sizeof formatted.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return formatted;
}
