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

extern const char *const dtype_names[DTYPE_COUNT + 1]; // ends in NULL

// In any letter case. DTYPE_COUNT if there is none.
Dtype dtype_named(const char *name);

size_t dtype_size(Dtype dtype);

// NumPy's letter for the kind of type: b, u, i or f.
char dtype_kind(Dtype dtype);

// Whether a double cannot hold all its values.
static inline bool dtype_is_long_integer(Dtype dtype) {
    return dtype == DTYPE_INT64 || dtype == DTYPE_UINT64;
}

// Reads one value, at any alignment.
double dtype_load(Dtype dtype, const void *from);

// Writes one value, rounding it to a float type. Fails where the type cannot hold it: a fraction
// in an integer, or a finite value out of range.
bool dtype_store(Dtype dtype, double value, void *to);

// The same for many. The second returns how many fitted before one did not.
void dtype_load_many(Dtype dtype, const void *from, size_t count, double *values);
size_t dtype_store_many(Dtype dtype, const double *values, size_t count, void *to);
