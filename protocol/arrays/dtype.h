// The types of an array's values, under NumPy's names.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    DTYPE_BOOL,
    DTYPE_UINT8,
    DTYPE_INT8,
    DTYPE_UINT16,
    DTYPE_INT16,
    DTYPE_UINT32,
    DTYPE_INT32,
    DTYPE_UINT64,
    DTYPE_INT64,
    DTYPE_FLOAT16,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_COUNT
} Dtype;

extern const char *const dtype_names[DTYPE_COUNT + 1]; // every element type's name, then NULL

// Looks up a dtype by its name, in any letter case. Returns DTYPE_COUNT for an unknown name.
Dtype dtype_named(const char *name);

size_t dtype_size(Dtype dtype);

// Returns NumPy's letter for the kind of a dtype: b (bool), u (unsigned), i (signed) or f (float).
char dtype_kind(Dtype dtype);

// True for the 64-bit integer types, whose values a double cannot all hold exactly.
static inline bool dtype_is_long_integer(Dtype dtype) {
    return dtype == DTYPE_INT64 || dtype == DTYPE_UINT64;
}

// Reads one array element as a double. `from` may be unaligned.
double dtype_load(Dtype dtype, const void *from);

// Writes one array element, rounding if `dtype` is a float type. Returns false if the type cannot
// hold the value: a fraction for an integer type, or a finite value out of range.
bool dtype_store(Dtype dtype, double value, void *to);

// Bulk versions of dtype_load and dtype_store. dtype_store_many stops at the first value that does
// not fit, and returns how many values it stored.
void dtype_load_many(Dtype dtype, const void *from, size_t count, double *values);
size_t dtype_store_many(Dtype dtype, const double *values, size_t count, void *to);

// The number of fraction bits of float16 or bfloat16 (half.h).
static inline int fraction_bits_of(Dtype dtype) {
    return dtype == DTYPE_FLOAT16 ? 10 : 7;
}
