// What planning must know of how a GPU runs a pass.
#pragma once

#include "kernels/filter/pass.h"

// A thread of a GPU makes a strip of outputs, this many bytes long. To sweep with a long window it
// reads a summary of the input, which has two values for each strip.
enum { STRIP_BYTES = 64, MAX_DIRECT_SWEEP = 80 };

PORTABLE int strip_length(const FilterPass *pass) {
    return STRIP_BYTES / (int)(pass->in_double ? sizeof(double) : sizeof(float));
}

// The strips in the summary of one row or column; or 0, where a summary would not pay.
PORTABLE int64_t summary_length(const FilterPass *pass) {
    const WindowAxis *axis = pass->direction == DOWN_COLUMNS ? &pass->y : &pass->x;
    int64_t strip = strip_length(pass);
    bool pays =
        is_sweep(pass) && axis->size > MAX_DIRECT_SWEEP && axis->size / strip < axis->inputs;
    return pays ? (places_of(axis, axis->outputs) + axis->size) / strip + 1 : 0;
}

// A large median is found one bit at a time, among this many.
PORTABLE int median_bits(const FilterPass *pass) {
    if (meets_only_bytes(pass))
        return 8;
    return pass->from == DTYPE_UINT16 && pass->fill == 0 ? 16 : pass->in_double ? 64 : 32;
}
