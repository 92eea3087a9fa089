// The statistics that show the tail of a distribution. This header is compiled for both CPU and
// GPU.
//
// A run's blocks of samples are dealt round robin into groups called stripes, and each stripe keeps
// its largest value. The stripes are independent, so the scatter of their maxima shows the shape of
// the tail, as far out as the run has been. A maximum does not depend on the order of merging, so
// blocks may merge with atomics.
#pragma once

#include "base/portable.h"

#define STRIPES 64

// The largest value in each of STRIPES independent groups of a run's samples, as keys from key_of.
typedef struct {
    // The sort key of the largest value in each stripe (group of samples); 0 if it has none yet.
    uint32_t keys[STRIPES];
} SampleGroupMaxima;

// Makes an integer key that sorts as `value` does, from the upper 32 bits of the double.
PORTABLE uint32_t key_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t upper = (uint32_t)(bits >> 32);
    return upper >> 31 ? ~upper : upper | 0x80000000;
}

// The number that key_of made this key from, to six digits.
PORTABLE double value_of_key(uint32_t key) {
    uint64_t bits = (uint64_t)(key >> 31 ? key & 0x7FFFFFFF : ~key) << 32;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PORTABLE void merge_extremes(SampleGroupMaxima *all, const SampleGroupMaxima *part) {
    for (int stripe = 0; stripe < STRIPES; stripe++)
        if (part->keys[stripe] > all->keys[stripe])
            all->keys[stripe] = part->keys[stripe];
}
