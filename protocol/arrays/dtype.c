#include "protocol/arrays/dtype.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "protocol/arrays/half.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are kept little-endian");

const char *const dtype_names[DTYPE_COUNT + 1] = {
    "bool",   "uint8", "int8",    "uint16",   "int16",   "uint32",  "int32",
    "uint64", "int64", "float16", "bfloat16", "float32", "float64",
};

static const struct {
    char kind;
    unsigned char size;
} traits[DTYPE_COUNT] = {
    [DTYPE_BOOL] = {'b', 1},    [DTYPE_UINT8] = {'u', 1},   [DTYPE_INT8] = {'i', 1},
    [DTYPE_UINT16] = {'u', 2},  [DTYPE_INT16] = {'i', 2},   [DTYPE_UINT32] = {'u', 4},
    [DTYPE_INT32] = {'i', 4},   [DTYPE_UINT64] = {'u', 8},  [DTYPE_INT64] = {'i', 8},
    [DTYPE_FLOAT16] = {'f', 2}, [DTYPE_FLOAT32] = {'f', 4}, [DTYPE_BFLOAT16] = {'f', 2},
    [DTYPE_FLOAT64] = {'f', 8},
};

Dtype dtype_named(const char *name) {
    Dtype dtype = 0;
    while (dtype < DTYPE_COUNT && strcasecmp(name, dtype_names[dtype]) != 0)
        dtype++;
    return dtype;
}

size_t dtype_size(Dtype dtype) {
    return traits[dtype].size;
}

char dtype_kind(Dtype dtype) {
    return traits[dtype].kind;
}

#define LOAD(type) (double)*(type *)memcpy(&(type){0}, from, sizeof(type))

INLINED double load(Dtype dtype, const void *from) {
    switch (dtype) {
    case DTYPE_BOOL: return LOAD(uint8_t) != 0;
    case DTYPE_UINT8: return LOAD(uint8_t);
    case DTYPE_INT8: return LOAD(int8_t);
    case DTYPE_UINT16: return LOAD(uint16_t);
    case DTYPE_INT16: return LOAD(int16_t);
    case DTYPE_UINT32: return LOAD(uint32_t);
    case DTYPE_INT32: return LOAD(int32_t);
    case DTYPE_UINT64: return LOAD(uint64_t);
    case DTYPE_INT64: return LOAD(int64_t);
    case DTYPE_FLOAT32: return LOAD(float);
    case DTYPE_FLOAT64: return LOAD(double);
    default: return from_half((uint16_t)LOAD(uint16_t), fraction_bits_of(dtype));
    }
}

INLINED bool store_integer(Dtype dtype, double value, void *to) {
    bool is_signed = dtype_kind(dtype) == 'i';
    int bits = dtype == DTYPE_BOOL ? 1 : 8 * traits[dtype].size - is_signed;
    double end = 2 * (double)((uint64_t)1 << (bits - 1));
    if (!(value >= (is_signed ? -end : 0) && value < end && value == trunc(value)))
        return false;
    uint64_t whole = is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
    memcpy(to, &whole, traits[dtype].size);
    return true;
}

INLINED bool store(Dtype dtype, double value, void *to) {
    if (dtype_kind(dtype) != 'f')
        return store_integer(dtype, value, to);
    if (dtype == DTYPE_FLOAT64)
        memcpy(to, &value, sizeof value);
    else if (dtype == DTYPE_FLOAT32)
        memcpy(to, &(float){(float)value}, sizeof(float));
    else
        memcpy(to, &(uint16_t){to_half(value, fraction_bits_of(dtype))}, sizeof(uint16_t));
    return !isfinite(value) || isfinite(load(dtype, to));
}

double dtype_load(Dtype dtype, const void *from) {
    return load(dtype, from);
}

bool dtype_store(Dtype dtype, double value, void *to) {
    return store(dtype, value, to);
}

// Calls an inlined loop with the dtype as a constant for each float type, so that the compiler
// removes the switch on dtype from the loop.
#define WITH_COMMON_DTYPE(dtype, function, ...)                                                    \
    (dtype == DTYPE_FLOAT64    ? function(DTYPE_FLOAT64, __VA_ARGS__)                              \
     : dtype == DTYPE_FLOAT32  ? function(DTYPE_FLOAT32, __VA_ARGS__)                              \
     : dtype == DTYPE_FLOAT16  ? function(DTYPE_FLOAT16, __VA_ARGS__)                              \
     : dtype == DTYPE_BFLOAT16 ? function(DTYPE_BFLOAT16, __VA_ARGS__)                             \
                               : function(dtype, __VA_ARGS__))

INLINED void load_many(Dtype dtype, const char *from, size_t count, double *restrict values) {
    for (size_t i = 0; i < count; i++)
        values[i] = load(dtype, from + i * traits[dtype].size);
}

void dtype_load_many(Dtype dtype, const void *from, size_t count, double *values) {
    WITH_COMMON_DTYPE(dtype, load_many, from, count, values);
}

INLINED size_t store_many(Dtype dtype, const double *values, size_t count, char *restrict to) {
    size_t stored = 0;
    while (stored < count && store(dtype, values[stored], to + stored * traits[dtype].size))
        stored++;
    return stored;
}

size_t dtype_store_many(Dtype dtype, const double *values, size_t count, void *to) {
    return WITH_COMMON_DTYPE(dtype, store_many, values, count, to);
}
