// Conversions for float16 and bfloat16, which C has no types for. The two formats differ only in
// how many bits the fraction has.
#pragma once

#include "base/portable.h"

INLINED double power_of_two(int exponent) {
    double power;
    memcpy(&power, &(uint64_t){(uint64_t)(exponent + 1023) << 52}, sizeof power);
    return power;
}

INLINED double from_half(uint16_t bits, int fraction_bits) {
    int top = 0x7FFF >> fraction_bits; // the all-ones exponent, which marks infinity and NaN
    int exponent = (bits & 0x7FFF) >> fraction_bits;
    int fraction = bits & ((1 << fraction_bits) - 1);
    int unit = (exponent ? exponent : 1) - top / 2 - fraction_bits;
    double size = exponent == top
                      ? (fraction ? NAN : INFINITY)
                      : (fraction + (exponent ? 1 << fraction_bits : 0)) * power_of_two(unit);
    return copysign(size, 0x7FFF - bits);
}

// Rounds a double to the nearest 16-bit float, with ties to even.
INLINED uint16_t to_half(double value, int fraction_bits) {
    int top = 0x7FFF >> fraction_bits, infinity = top << fraction_bits;
    uint64_t wide;
    memcpy(&wide, &value, sizeof wide);
    int sign = (int)(wide >> 48 & 0x8000), exponent = (int)(wide >> 52 & 0x7FF) - 1023;
    if (exponent > top / 2)
        return (uint16_t)(sign | (isnan(value) ? 0x7FFF : infinity));
    exponent = exponent > 1 - top / 2 ? exponent : 1 - top / 2;
    // The significand's leading bit, and any carry from rounding, overflow into the exponent field
    // on purpose.
    return (uint16_t)(sign | (((exponent + top / 2 - 1) << fraction_bits) +
                              (int)rint(fabs(value) * power_of_two(fraction_bits - exponent))));
}
