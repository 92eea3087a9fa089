#include "clients/cli/figures.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/number.h"
#include "base/size.h"

enum { MAX_DECIMALS = 10, LARGEST_PLAIN_POWER = 12 };

bool read_figure(Text text, double *number) {
    const char *end = text.data + text.size;
    return number_read_double(text.data, end, number) == end;
}

static int power_of(double number) {
    return (int)floor(log10(fabs(number)));
}

Figures rounded_estimate(double mean, double error) {
    Figures figures;
    char *out = figures.text;
    if (!isnormal(error) || !isfinite(mean)) {
        snprintf(out, sizeof figures.text, "%.*g ± %.2g", DBL_DIG, mean, error);
        return figures;
    }
    error = number_round(error, 2);
    int place = power_of(error * 1.001) - 1, power = power_of(fmax(fabs(mean), error));
    double unit = pow(10, place),
           rounded = power - place < DBL_DIG ? round(mean / unit) * unit + 0.0 : mean;
    if (place >= -MAX_DECIMALS && power <= LARGEST_PLAIN_POWER)
        snprintf(out, sizeof figures.text, "%.*f ± %.*f", MAX(-place, 0), rounded, MAX(-place, 0),
                 error);
    else
        snprintf(out, sizeof figures.text, "%.*e ± %.1e",
                 rounded == 0 ? 0 : MIN(power_of(rounded * (1 + DBL_EPSILON)) - place, DBL_DIG + 1),
                 rounded, error);
    return figures;
}

Figures rounded_bytes(double bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    Figures figures;
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < LENGTH(units); unit++)
        bytes /= 1024;
    snprintf(figures.text, sizeof figures.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return figures;
}
