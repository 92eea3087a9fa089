// The count op is a chain of graph nodes, each of which is one pass. Most passes combine integers
// from the items into a table, which has one or two int64 words for each bin. This file is compiled
// for both the CPU and the GPU.
//
// Weights are summed in fixed point, which takes three passes: find each bin's greatest exponent,
// sum the weights as two digits below that exponent, and round the sums to float64. The digits are
// as wide as they can be with no overflow: 70 bits together for 10^8 items, and 104 for a thousand.
#pragma once

#include "kernels/index_range.h"

// What one graph node of the count op does.
typedef enum {
    COUNT_PASS_ITEMS,     // sums a 1 for each item
    COUNT_PASS_POSITIONS, // takes the maximum of the items' positions
    COUNT_PASS_EXPONENTS, // takes the maximum of the weights' biased exponents
    COUNT_PASS_DIGITS,    // sums the weights' high digits, and their low digits
    COUNT_PASS_ROUND,     // reads no items, and converts each bin's digits to a float64
} CountPassKind;

// The attributes of one graph node of the count op.
typedef struct {
    CountPassKind kind;
    Dtype bin_dtype;
    size_t item_count, bin_count;
    int digit_bits;
} BincountPassAttributes;

enum { COUNT_BINS, COUNT_WEIGHTS, COUNT_EXPONENTS, COUNT_DIGITS, COUNT_INPUTS };

// The biased exponent of NaN and the infinities. In a bin with this exponent, the high digit counts
// the weights that are inf or NaN, and the low digit those that are -inf or NaN.
enum { NON_FINITE_EXPONENT = 2047 };

// A pass of the count op, with the addresses of its tensors. Those that are absent are NULL.
typedef struct {
    BincountPassAttributes pass;
    const void *bins;
    const double *weights;
    const int64_t *exponents, *digits;
    void *target;
} BincountPassWithBuffers;

static inline BincountPassWithBuffers count_operands(const GraphOpInvocation *call) {
    BincountPassWithBuffers operands = {
        *(const BincountPassAttributes *)node_attributes(call->node),
        call_input(call, COUNT_BINS),
        (const double *)call_input(call, COUNT_WEIGHTS),
        (const int64_t *)call_input(call, COUNT_EXPONENTS),
        (const int64_t *)call_input(call, COUNT_DIGITS),
        call_output(call, 0)};
    return operands;
}

// Whether the pass takes maxima, for which an empty bin has -1. Other tables hold sums.
PORTABLE bool count_takes_maxima(CountPassKind kind) {
    return kind == COUNT_PASS_POSITIONS || kind == COUNT_PASS_EXPONENTS;
}

PORTABLE bool count_has_weights(CountPassKind kind) {
    return kind == COUNT_PASS_EXPONENTS || kind == COUNT_PASS_DIGITS;
}

PORTABLE int count_words_per_bin(CountPassKind kind) {
    return kind == COUNT_PASS_DIGITS ? 2 : 1;
}

// The byte that fills the table before the first item.
static inline int count_empty_byte(CountPassKind kind) {
    return count_takes_maxima(kind) ? 0xFF : 0;
}

// Runs `LOAD(Type)` with the C type of an integer Dtype. Converting a negative bin to uint64_t puts
// it outside every table.
#define WITH_BIN_TYPE(dtype, LOAD)                                                                 \
    switch (dtype) {                                                                               \
    case DTYPE_BOOL:                                                                               \
    case DTYPE_UINT8: LOAD(uint8_t); break;                                                        \
    case DTYPE_INT8: LOAD(int8_t); break;                                                          \
    case DTYPE_UINT16: LOAD(uint16_t); break;                                                      \
    case DTYPE_INT16: LOAD(int16_t); break;                                                        \
    case DTYPE_UINT32: LOAD(uint32_t); break;                                                      \
    case DTYPE_INT32: LOAD(int32_t); break;                                                        \
    default: LOAD(uint64_t);                                                                       \
    }

// What an item contributes to its bin, or what several items do together.
typedef struct {
    int64_t word[2];
} BincountContribution;

PORTABLE int64_t combine_words(CountPassKind kind, int64_t a, int64_t b) {
    return count_takes_maxima(kind) ? MAX(a, b) : a + b;
}

// The exponent must be from -1022 to 1023.
PORTABLE double power_of_two(int64_t exponent) {
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

// Like ldexp, for an exponent from -2044 to 2046, but with no call.
PORTABLE double times_power_of_two(double value, int64_t exponent) {
    return value * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
}

// The base-2 logarithm of the unit of a bin's high digit, given the bin's greatest biased exponent.
PORTABLE int64_t high_digit_scale(const BincountPassAttributes *pass, int64_t exponent) {
    return exponent - 1022 - pass->digit_bits;
}

// What the item at `position` contributes to its bin. `weight` is ignored by a pass that has none.
PORTABLE BincountContribution item_words(const BincountPassWithBuffers *count, CountPassKind kind,
                                         size_t position, size_t bin, double weight) {
    BincountContribution words = {{kind == COUNT_PASS_POSITIONS ? (int64_t)position : 1, 0}};
    if (kind == COUNT_PASS_EXPONENTS) {
        uint64_t bits;
        memcpy(&bits, &weight, sizeof bits);
        words.word[0] = (int64_t)(bits >> 52 & NON_FINITE_EXPONENT);
    } else if (kind == COUNT_PASS_DIGITS && count->exponents[bin] == NON_FINITE_EXPONENT) {
        words.word[0] = !(weight < (double)INFINITY);
        words.word[1] = !(weight > -(double)INFINITY);
    } else if (kind == COUNT_PASS_DIGITS) {
        double scaled =
            times_power_of_two(weight, -high_digit_scale(&count->pass, count->exponents[bin]));
        double high = rint(scaled);
        words.word[0] = (int64_t)high;
        words.word[1] = (int64_t)rint((scaled - high) * power_of_two(count->pass.digit_bits));
    }
    return words;
}

// Converts a bin's summed digits to the sum of its weights.
PORTABLE double round_digits(const BincountPassWithBuffers *count, size_t bin) {
    int64_t high = count->digits[2 * bin], low = count->digits[2 * bin + 1];
    if (count->exponents[bin] == NON_FINITE_EXPONENT)
        return high && low ? NAN : high ? INFINITY : -INFINITY;
    double units = (double)high + (double)low * power_of_two(-count->pass.digit_bits);
    return times_power_of_two(units, high_digit_scale(&count->pass, count->exponents[bin]));
}
