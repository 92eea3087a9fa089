// A value's sort key is an unsigned integer, as wide as the value, whose order is NumPy's order of
// the values. So one sort serves every type. This file is compiled for both the CPU and the GPU.
#pragma once

#include <stddef.h>

#include "base/portable.h"

// How the bits of a value become its sort key.
typedef struct {
    int bytes;         // the width of a value
    uint64_t sign;     // the sign bit, or 0 for an unsigned type
    uint64_t infinity; // the bits of infinity, or 0 for an integer type
    uint64_t negation; // the sign bit if the values are to be negated, or else 0
} SortKeyFormat;

// Defines a function from a value's bits to its key. Both zeros get the key `sign`, and every NaN
// gets the greatest key.
#define DEFINE_SORT_KEY(name, Key)                                                                 \
    PORTABLE Key name(const SortKeyFormat *format, Key bits) {                                     \
        Key sign = (Key)format->sign, magnitude = bits & (sign - 1);                               \
        Key of_number =                                                                            \
            (bits ^ (Key)format->negation) & sign ? sign - magnitude : sign + magnitude;           \
        Key of_float = magnitude > (Key)format->infinity ? sign | (sign - 1) : of_number;          \
        return format->infinity ? of_float : bits ^ sign;                                          \
    }

DEFINE_SORT_KEY(sort_key_32, uint32_t)
DEFINE_SORT_KEY(sort_key_64, uint64_t)

// Recovers a value's bits, negated if the format says so, from its key. Returns false for a zero or
// a NaN, whose key stands for several bit patterns.
PORTABLE bool sort_key_to_bits(const SortKeyFormat *format, uint64_t key, uint64_t *bits) {
    uint64_t sign = format->sign;
    *bits = format->infinity && key < sign ? sign | (sign - key) : key ^ sign;
    return !format->infinity || (key != sign && key != (sign | (sign - 1)));
}

PORTABLE uint64_t load_bits(const void *values, int bytes, size_t index) {
    return bytes == 4   ? ((const uint32_t *)values)[index]
           : bytes == 8 ? ((const uint64_t *)values)[index]
           : bytes == 2 ? ((const uint16_t *)values)[index]
                        : ((const uint8_t *)values)[index];
}

PORTABLE void store_bits(void *values, int bytes, size_t index, uint64_t bits) {
    if (bytes == 4)
        ((uint32_t *)values)[index] = (uint32_t)bits;
    else if (bytes == 8)
        ((uint64_t *)values)[index] = bits;
    else if (bytes == 2)
        ((uint16_t *)values)[index] = (uint16_t)bits;
    else
        ((uint8_t *)values)[index] = (uint8_t)bits;
}

PORTABLE uint64_t load_sort_key(const SortKeyFormat *format, const void *values, size_t index) {
    return sort_key_64(format, load_bits(values, format->bytes, index));
}
