#include "tests/unit/filter_reference.h"

#include <math.h>
#include <string.h>

#include "base/cleanup.h"

static bool is(const char *name, const char *other) {
    return !strcmp(name, other);
}

// Maps a coordinate into the image by the named border mode. Returns -1 where the fill value is
// used.
static long folded(long at, long n, const char *border) {
    while (at < 0 || at >= n) {
        if (is(border, "wrap"))
            at += at < 0 ? n : -n;
        else if (is(border, "reflect"))
            at = at < 0 ? -1 - at : 2 * n - 1 - at;
        else if (is(border, "mirror") && n > 1)
            at = at < 0 ? -at : 2 * n - 2 - at;
        else if (is(border, "nearest") || is(border, "mirror"))
            at = at < 0 ? 0 : n - 1;
        else
            return -1;
    }
    return at;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static Expected ranked(const char *op, double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (isnan(values[i]))
            return (Expected){NAN};
    qsort(values, count, sizeof *values, compare);
    return (Expected){values[is(op, "minimum") ? 0 : is(op, "maximum") ? count - 1 : count / 2]};
}

Expected filter_by_definition(const Definition *filter, long image, long top, long left,
                              long channel) {
    const Array *input = &filter->input;
    long height = (long)input->shape.axes[1], width = (long)input->shape.axes[2];
    size_t count = (size_t)filter->height * (size_t)filter->width;
    AUTO_FREE double *values = calloc(count, sizeof *values);
    double sum = 0, scale = 0, weight_inside = 0, all_weight = 0;
    for (size_t i = 0; i < count; i++) {
        long y = folded(top + (long)i / filter->width, height, filter->border);
        long x = folded(left + (long)i % filter->width, width, filter->border);
        size_t index = ((image * height + y) * width + x) * input->shape.axes[3] + channel;
        double weight = filter->weights ? filter->weights[i] : 1;
        values[i] =
            y < 0 || x < 0
                ? filter->fill
                : dtype_load(input->dtype, (char *)input->data + index * dtype_size(input->dtype));
        sum += weight * values[i];
        scale += fabs(weight * values[i]);
        all_weight += weight;
        weight_inside += y < 0 || x < 0 ? 0 : weight;
    }
    if (is(filter->op, "correlate") || is(filter->op, "gradient"))
        return (Expected){sum, scale};
    if (!is(filter->op, "box") && !is(filter->op, "gaussian"))
        return ranked(filter->op, values, count);
    double divisor = is(filter->border, "renormalize") ? weight_inside : all_weight;
    return (Expected){sum / divisor, scale / divisor};
}
