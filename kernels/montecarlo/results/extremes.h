// The reducer that watches a distribution's far end. The CPU and the GPU share this text.
//
// A run's samples are dealt into stripes, and each stripe keeps its largest value. The stripes are
// independent, so how their maxima scatter tells the shape of the tail as far out as the run has
// been. A maximum does not depend on the order of merging, so blocks may merge with atomics.
#pragma once

#include "base/portable.h"

#define STRIPES 64

typedef struct {
    uint32_t keys[STRIPES]; // 0 where no value has come
} StripeMaxima;

// A key is the upper half of a double, changed so that it sorts as the number does.
PORTABLE uint32_t key_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t upper = (uint32_t)(bits >> 32);
    return upper >> 31 ? ~upper : upper | 0x80000000;
}

// The number again, to six digits.
PORTABLE double value_of_key(uint32_t key) {
    uint64_t bits = (uint64_t)(key >> 31 ? key & 0x7FFFFFFF : ~key) << 32;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PORTABLE void merge_extremes(StripeMaxima *all, const StripeMaxima *part) {
    for (int stripe = 0; stripe < STRIPES; stripe++)
        if (part->keys[stripe] > all->keys[stripe])
            all->keys[stripe] = part->keys[stripe];
}
