#include "protocol/arrays/convert.h"

#include <stdatomic.h>
#include <string.h>

#include "base/parallel.h"
#include "base/size.h"

enum { BATCH = 512, VALUES_FOR_A_THREAD = 1 << 19 };

// A double would lose their last digits.
static size_t convert_long_integers(const char *source, void *target, size_t count) {
    size_t fitting = 0;
    while (fitting < count && !(source[8 * fitting + 7] & 0x80))
        fitting++;
    memcpy(target, source, 8 * fitting);
    return fitting;
}

size_t convert_values(Dtype from, const void *source, Dtype to, void *target, size_t count) {
    size_t from_size = dtype_size(from), to_size = dtype_size(to), done = 0;
    if (from == to)
        return memcpy(target, source, count * to_size), count;
    if (dtype_is_long_integer(from) && dtype_is_long_integer(to))
        return convert_long_integers(source, target, count);
    for (size_t stored = BATCH; done < count && stored == BATCH; done += stored) {
        double values[BATCH];
        size_t batch = MIN(count - done, BATCH);
        dtype_load_many(from, (const char *)source + done * from_size, batch, values);
        stored = dtype_store_many(to, values, batch, (char *)target + done * to_size);
    }
    return done;
}

typedef struct {
    const Array *from, *to;
    size_t count;
    atomic_size_t first_misfit;
} Conversion;

static void convert_part(void *context, size_t part) {
    Conversion *job = context;
    size_t first = part * VALUES_FOR_A_THREAD, end = MIN(first + VALUES_FOR_A_THREAD, job->count);
    Dtype from = job->from->dtype, to = job->to->dtype;
    size_t stop =
        first + convert_values(from, (const char *)job->from->data + first * dtype_size(from), to,
                               (char *)job->to->data + first * dtype_size(to), end - first);
    for (size_t known = job->first_misfit; stop < MIN(end, known);)
        atomic_compare_exchange_weak(&job->first_misfit, &known, stop);
}

bool array_convert_into(const Array *from, const Array *to, Error *error) {
    size_t count = shape_count(&from->shape);
    Conversion conversion = {from, to, count, count};
    parallel_for(divide_up(count, VALUES_FOR_A_THREAD), convert_part, &conversion);
    size_t misfit = conversion.first_misfit;
    if (misfit == count)
        return true;
    Shape at = shape_subscripts(&from->shape, misfit);
    return fail(
        error, ERROR_INVALID_FIELD, "The value %g at index %s does not fit %s.",
        dtype_load(from->dtype, (const char *)from->data + misfit * dtype_size(from->dtype)),
        shape_text(&at).text, dtype_names[to->dtype]);
}

bool array_convert(Array *array, Dtype dtype, Lease *lease, Error *error) {
    Array copy = *array;
    copy.dtype = dtype;
    if (!array_allocate(&copy, lease, error) || !array_convert_into(array, &copy, error))
        return false;
    *array = copy;
    return true;
}
