// Saturating arithmetic on sizes. A sum or product that overflows gives SIZE_MAX, which then fails
// any comparison with a limit.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> // sys/param.h defines the MIN and MAX macros

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

static inline size_t size_add(size_t a, size_t b) {
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

static inline size_t size_multiply(size_t a, size_t b) {
    return b && a > SIZE_MAX / b ? SIZE_MAX : a * b;
}

static inline size_t divide_up(size_t size, size_t unit) {
    return size / unit + (size % unit != 0);
}

static inline size_t round_up(size_t size, size_t unit) {
    return size_multiply(divide_up(size, unit), unit);
}

// Returns the largest power of two that is at most `size`, or 1 if `size` is 0.
static inline size_t floor_power_of_two(size_t size) {
    return (size_t)1 << (63 - __builtin_clzll(size | 1));
}
