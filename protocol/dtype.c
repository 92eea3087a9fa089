#include "protocol/dtype.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are kept little-endian");

const char *const dtype_names[DTYPE_COUNT + 1] = {
    "bool",   "uint8", "int8",    "uint16",   "int16",   "uint32",  "int32",
    "uint64", "int64", "float16", "bfloat16", "float32", "float64",
};

static const struct {
    char kind;
    unsigned char size;
    unsigned char fraction_bits; // of the 16-bit floats, which C has no type for
} traits[DTYPE_COUNT] = {
    [DTYPE_BOOL] = {'b', 1},        [DTYPE_UINT8] = {'u', 1},   [DTYPE_INT8] = {'i', 1},
    [DTYPE_UINT16] = {'u', 2},      [DTYPE_INT16] = {'i', 2},   [DTYPE_UINT32] = {'u', 4},
    [DTYPE_INT32] = {'i', 4},       [DTYPE_UINT64] = {'u', 8},  [DTYPE_INT64] = {'i', 8},
    [DTYPE_FLOAT16] = {'f', 2, 10}, [DTYPE_FLOAT32] = {'f', 4}, [DTYPE_BFLOAT16] = {'f', 2, 7},
    [DTYPE_FLOAT64] = {'f', 8},
};

size_t dtype_size(Dtype dtype) {
    return traits[dtype].size;
}

char dtype_kind(Dtype dtype) {
    return traits[dtype].kind;
}

static double from_half(uint16_t bits, int fraction_bits) {
    int top = 0x7FFF >> fraction_bits; // the exponent of infinities
    int exponent = (bits & 0x7FFF) >> fraction_bits;
    int fraction = bits & ((1 << fraction_bits) - 1);
    int unit = (exponent ? exponent : 1) - top / 2 - fraction_bits;
    double size = exponent == top ? (fraction ? NAN : INFINITY)
                                  : ldexp(fraction + (exponent ? 1 << fraction_bits : 0), unit);
    return bits >> 15 ? -size : size;
}

static uint16_t to_half(double value, int fraction_bits) {
    int top = 0x7FFF >> fraction_bits;
    int infinity = top << fraction_bits;
    int sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return (uint16_t)(sign | (isnan(value) ? 0x7FFF : infinity));
    int exponent = ilogb(fmax(fabs(value), ldexp(1, 1 - top / 2)));
    // The leading bit, and any carry from rounding, add themselves to the exponent.
    int bits = ((exponent + top / 2 - 1) << fraction_bits) +
               (int)rint(ldexp(fabs(value), fraction_bits - exponent));
    return (uint16_t)(sign | (bits < infinity ? bits : infinity));
}

#define LOAD(type) (double)*(type *)memcpy(&(type){0}, from, sizeof(type))

double dtype_load(Dtype dtype, const void *from) {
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
    default: return from_half((uint16_t)LOAD(uint16_t), traits[dtype].fraction_bits);
    }
}

static bool store_integer(Dtype dtype, double value, void *to) {
    bool is_signed = dtype_kind(dtype) == 'i';
    int bits = dtype == DTYPE_BOOL ? 1 : 8 * traits[dtype].size - is_signed;
    double end = 2 * (double)((uint64_t)1 << (bits - 1));
    if (!(value >= (is_signed ? -end : 0) && value < end && value == trunc(value)))
        return false;
    uint64_t whole = is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
    memcpy(to, &whole, traits[dtype].size);
    return true;
}

bool dtype_store(Dtype dtype, double value, void *to) {
    if (dtype_kind(dtype) != 'f')
        return store_integer(dtype, value, to);
    if (dtype == DTYPE_FLOAT64)
        memcpy(to, &value, sizeof value);
    else if (dtype == DTYPE_FLOAT32)
        memcpy(to, &(float){(float)value}, sizeof(float));
    else
        memcpy(to, &(uint16_t){to_half(value, traits[dtype].fraction_bits)}, sizeof(uint16_t));
    return !isfinite(value) || isfinite(dtype_load(dtype, to));
}
