// The conversions and operations on single values that a fused program needs and C lacks. This file
// is compiled for the CPU, and by NVRTC for the GPU.
#pragma once

#include "formula/arithmetic.h"

#ifdef __CUDACC_RTC__
typedef unsigned char uint8_t;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
#endif

#define DEFINE_BIT_CAST(name, To, From)                                                            \
    PORTABLE To name(From from) {                                                                  \
        union {                                                                                    \
            From from;                                                                             \
            To to;                                                                                 \
        } both = {from};                                                                           \
        return both.to;                                                                            \
    }
DEFINE_BIT_CAST(float_bits, uint32_t, float)
DEFINE_BIT_CAST(float_from_bits, float, uint32_t)
DEFINE_BIT_CAST(double_bits, uint64_t, double)
DEFINE_BIT_CAST(double_from_bits, double, uint64_t)

#ifdef __CUDA_ARCH__
PORTABLE float unpack_float16(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

PORTABLE uint16_t pack_float16(float value) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#else
PORTABLE float unpack_float16(uint16_t bits) {
    uint32_t size = bits & 0x7FFFu;
    uint32_t normal = (size << 13) + (size >= 0x7C00 ? 0x70000000u : 0x38000000u);
    uint32_t subnormal = float_bits((float)(int32_t)size * 0x1p-24f);
    return float_from_bits((size < 0x400 ? subnormal : normal) | (bits & 0x8000u) << 16);
}

// Rounds to the nearest float16, with ties to even. Adding 0.5 rounds to a multiple of 2^-24.
PORTABLE uint16_t pack_float16(float value) {
    uint32_t size = float_bits(value) & 0x7FFFFFFF;
    uint32_t normal = (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
    uint32_t subnormal = float_bits(float_from_bits(size) + 0.5f) - float_bits(0.5f);
    uint32_t finite = size < 0x38800000 ? subnormal : normal < 0x7C00 ? normal : 0x7C00;
    return (uint16_t)((size > 0x7F800000 ? 0x7E00 : finite) | (float_bits(value) >> 16 & 0x8000));
}
#endif

PORTABLE float unpack_bfloat16(uint16_t bits) {
    return float_from_bits((uint32_t)bits << 16);
}

PORTABLE uint16_t pack_bfloat16(float value) {
    uint32_t bits = float_bits(value);
    return (uint16_t)(value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

// Converts a double to a float that rounds to 16 bits exactly as the double itself would.
PORTABLE float round_to_odd(double value) {
    float nearest = (float)value;
    uint32_t toward_zero = float_bits(nearest) - (fabs((double)nearest) > fabs(value));
    return float_from_bits(toward_zero | ((double)nearest != value));
}

// Defines the functions on one float type, whose names end in `suffix` as those of math.h do.
// Truncating gives what x86-64 gives: the lowest signed integer for NaN and for values out of
// range. Division follows npy_divmod in NumPy.
#define DEFINE_FLOAT_FUNCTIONS(Real, suffix)                                                       \
    PORTABLE int32_t truncate_to_int32##suffix(Real a) {                                           \
        return (int32_t)(fabs##suffix(a) < (Real)0x1p31 ? a : (Real)-0x1p31);                      \
    }                                                                                              \
    PORTABLE int64_t truncate_to_int64##suffix(Real a) {                                           \
        return (int64_t)(fabs##suffix(a) < (Real)0x1p63 ? a : (Real)-0x1p63);                      \
    }                                                                                              \
    PORTABLE uint64_t truncate_to_uint64##suffix(Real a) {                                         \
        bool is_high = a >= (Real)0x1p63;                                                          \
        return (uint64_t)truncate_to_int64##suffix(is_high ? a - (Real)0x1p63 : a) ^               \
               (uint64_t)is_high << 63;                                                            \
    }                                                                                              \
    PORTABLE_OUTLINED Real numpy_modulo##suffix(Real a, Real b) {                                  \
        Real rest = fmod##suffix(a, b);                                                            \
        return rest == 0 ? copysign##suffix(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;    \
    }                                                                                              \
    PORTABLE_OUTLINED Real numpy_floor_divide##suffix(Real a, Real b) {                            \
        if (b == 0)                                                                                \
            return a / b;                                                                          \
        Real rest = fmod##suffix(a, b);                                                            \
        Real quotient = (a - rest) / b - (Real)(rest != 0 && (rest < 0) != (b < 0));               \
        if (quotient == 0)                                                                         \
            return copysign##suffix(quotient, a / b);                                              \
        Real whole = floor##suffix(quotient);                                                      \
        return quotient - whole > (Real)0.5 ? whole + 1 : whole;                                   \
    }
DEFINE_FLOAT_FUNCTIONS(float, f)
DEFINE_FLOAT_FUNCTIONS(double, )

PORTABLE_OUTLINED float numpy_powerf(float a, float b) {
    return powf(a, b);
}

PORTABLE_OUTLINED double numpy_power(double a, double b) {
    return b < 0 ? pow(a, b) : power(a, b);
}

// From here on, the names without a suffix serve both float types, as those of tgmath.h do.
#ifdef __cplusplus
#define OVERLOAD_UNARY(Result, name)                                                               \
    PORTABLE Result name(float a) {                                                                \
        return name##f(a);                                                                         \
    }
#define OVERLOAD_BINARY(name)                                                                      \
    PORTABLE float name(float a, float b) {                                                        \
        return name##f(a, b);                                                                      \
    }
OVERLOAD_UNARY(int32_t, truncate_to_int32)
OVERLOAD_UNARY(int64_t, truncate_to_int64)
OVERLOAD_UNARY(uint64_t, truncate_to_uint64)
OVERLOAD_BINARY(numpy_modulo)
OVERLOAD_BINARY(numpy_floor_divide)
OVERLOAD_BINARY(numpy_power)
#else
#define FOR_TYPE_OF(a, name) _Generic(a, float : name##f, default : name)
#define truncate_to_int32(a) FOR_TYPE_OF(a, truncate_to_int32)(a)
#define truncate_to_int64(a) FOR_TYPE_OF(a, truncate_to_int64)(a)
#define truncate_to_uint64(a) FOR_TYPE_OF(a, truncate_to_uint64)(a)
#define numpy_modulo(a, b) FOR_TYPE_OF(a, numpy_modulo)(a, b)
#define numpy_floor_divide(a, b) FOR_TYPE_OF(a, numpy_floor_divide)(a, b)
#define numpy_power(a, b) FOR_TYPE_OF(a, numpy_power)(a, b)
#endif

// Converts a float to an integer type as NumPy does on x86-64, where narrow types wrap.
#define TRUNCATE(Integer, a)                                                                       \
    (sizeof(Integer) < 4 || (sizeof(Integer) == 4 && (Integer)-1 < 1)                              \
         ? (Integer)truncate_to_int32(a)                                                           \
     : sizeof(Integer) == 4 || (Integer)-1 < 1 ? (Integer)truncate_to_int64(a)                     \
                                               : (Integer)truncate_to_uint64(a))

// Maps a float to an unsigned key that has the same order. Both zeros get one key.
PORTABLE uint64_t ordered_key(double value) {
    uint64_t bits = double_bits(value + 0.0);
    return bits ^ ((uint64_t)((int64_t)bits >> 63) | (uint64_t)1 << 63);
}

PORTABLE uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}
