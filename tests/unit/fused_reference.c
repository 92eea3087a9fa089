#include "tests/unit/fused_reference.h"

#include <check.h>
#include <float.h>

#include "protocol/arrays/half.h"

__extension__ typedef __int128 Wide;

long double load_exactly(Dtype dtype, const void *values, ptrdiff_t index) {
    if (dtype == DTYPE_INT64)
        return (long double)((const int64_t *)values)[index];
    if (dtype == DTYPE_UINT64)
        return (long double)((const uint64_t *)values)[index];
    return dtype_load(dtype, (const char *)values + index * (ptrdiff_t)dtype_size(dtype));
}

static long double wrap(Dtype dtype, Wide value) {
    size_t bits = 8 * dtype_size(dtype);
    Wide range = (Wide)1 << bits, low = value & (range - 1);
    return (long double)(dtype_kind(dtype) == 'i' && low >= range / 2 ? low - range : low);
}

static long double convert(Dtype dtype, long double value, bool is_float) {
    if (dtype == DTYPE_BOOL)
        return value != 0;
    if (dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64)
        return dtype == DTYPE_FLOAT32 ? (float)value : (double)value;
    if (dtype_kind(dtype) == 'f')
        return from_half(to_half(is_float ? (double)value : (float)value, fraction_bits_of(dtype)),
                         fraction_bits_of(dtype));
    long double limit = dtype < DTYPE_UINT32 || dtype == DTYPE_INT32 ? 0x1p31 : 0x1p63;
    if (is_float && dtype == DTYPE_UINT64 && value >= limit)
        return value < 2 * limit ? truncl(value) : 0;
    return wrap(dtype, (Wide)(!is_float || fabsl(value) < limit ? value : -limit));
}

void store_converted(Dtype dtype, long double value, bool is_float, void *values, ptrdiff_t index) {
    value = convert(dtype, value, is_float);
    if (dtype_is_long_integer(dtype))
        ((uint64_t *)values)[index] = (uint64_t)(Wide)value;
    else if (!dtype_store(dtype, (double)value,
                          (char *)values + index * (ptrdiff_t)dtype_size(dtype)))
        ck_abort();
}

static Wide on_integers(MathFunction function, Wide a, Wide b, int bits) {
    Wide floored = b ? a / b - (a / b * b != a && (a < 0) != (b < 0)) : 0;
    uint64_t product = (uint64_t)a * (uint64_t)b, power = 1;
    switch (function) {
    case FN_ADD: return a + b;
    case FN_SUBTRACT: return a - b;
    case FN_MULTIPLY: return product;
    case FN_FLOOR_DIVIDE: return floored;
    case FN_MODULO: return b ? a - floored * b : 0;
    case FN_NEGATE: return -a;
    case FN_ABS: return a < 0 ? -a : a;
    case FN_BIT_AND: return a & b;
    case FN_BIT_OR: return a | b;
    case FN_BIT_XOR: return a ^ b;
    case FN_INVERT: return ~a;
    case FN_SHIFT_LEFT: return b >= 0 && b < bits ? (uint64_t)a << b : 0;
    case FN_SHIFT_RIGHT: return a >> (b >= 0 && b < bits ? b : 100);
    case FN_POWER: break;
    default: ck_abort();
    }
    for (int bit = 63; bit >= 0; bit--)
        power *= power * (b >> bit & 1 ? (uint64_t)a : 1);
    return power;
}

static double on_floats(MathFunction function, double a, double b) {
    if (function == FN_POWER)
        return pow(a, b);
    if (function == FN_FLOOR_DIVIDE && (b == 0 || a == 0))
        return a / b;
    return function == FN_FLOOR_DIVIDE && isinf(a) ? NAN : function_value(function, a, b, 0);
}

static long double apply(MathFunction function, Dtype dtype, long double a, long double b,
                         long double c) {
    switch (function) {
    case FN_LESS: return a < b;
    case FN_AT_MOST: return a <= b;
    case FN_GREATER: return a > b;
    case FN_AT_LEAST: return a >= b;
    case FN_EQUAL: return a == b;
    case FN_UNEQUAL: return a != b;
    case FN_NOT: return a == 0;
    case FN_IS_FINITE: return isfinite(a);
    case FN_SELECT: return a != 0 ? b : c;
    case FN_MINIMUM: return isnan(a) || isnan(b) ? NAN : fminl(a, b);
    case FN_MAXIMUM: return isnan(a) || isnan(b) ? NAN : fmaxl(a, b);
    default: break;
    }
    if (dtype_kind(dtype) == 'f')
        return convert(dtype, on_floats(function, (double)a, (double)b), true);
    return wrap(dtype, on_integers(function, (Wide)a, (Wide)b, 8 * (int)dtype_size(dtype)));
}

static ptrdiff_t index_in_buffer(const Tensor *view, size_t position) {
    return (ptrdiff_t)(view->offset / dtype_size(view->dtype)) + tensor_position(view, position);
}

static void evaluate(const FusedNodeSpec *spec, void *const *buffers, size_t position,
                     long double *values) {
    for (int i = 0; i < spec->instruction_count; i++) {
        const FusedInstruction *step = &spec->instructions[i];
        const int *operands = step->operands;
        if (step->opcode == FUSED_APPLY) {
            values[i] = apply(step->function, step->dtype, values[operands[0]], values[operands[1]],
                              values[operands[2]]);
        } else if (step->opcode == FUSED_CAST) {
            values[i] = convert(step->dtype, values[operands[0]],
                                dtype_kind(spec->instructions[operands[0]].dtype) == 'f');
        } else if (step->opcode == FUSED_NUMBER) {
            values[i] = dtype_kind(step->dtype) == 'f' ? step->number.real
                                                       : (long double)step->number.whole;
        } else {
            ptrdiff_t index = index_in_buffer(&spec->inputs[step->tensor], position);
            values[i] =
                step->opcode == FUSED_INDEX
                    ? (long double)index
                    : load_exactly(
                          step->dtype, buffers[step->tensor],
                          index + (operands[0] == NO_OPERAND ? 0 : (ptrdiff_t)values[operands[0]]));
        }
    }
}

// Four units in the last place, which is the limit of both glibc's and CUDA's functions, with half
// a unit for the reference. The 16-bit types get one unit. Integers are exact.
static long double relative_tolerance(Dtype dtype) {
    static const double tolerances[DTYPE_COUNT] = {[DTYPE_FLOAT16] = 0x1p-10,
                                                   [DTYPE_BFLOAT16] = 0x1p-7,
                                                   [DTYPE_FLOAT32] = 4.5 * FLT_EPSILON,
                                                   [DTYPE_FLOAT64] = 4.5 * DBL_EPSILON};
    return tolerances[dtype];
}

static long double accumulate(ReductionKind reduction, Dtype dtype, long double total,
                              long double value) {
    if (reduction == REDUCE_SUM || reduction == REDUCE_PRODUCT) {
        if (dtype_kind(dtype) == 'f')
            return reduction == REDUCE_SUM ? total + value : total * value;
        return apply(reduction == REDUCE_SUM ? FN_ADD : FN_MULTIPLY, dtype, total, value, 0);
    }
    bool seeks_minimum = reduction == REDUCE_MIN || reduction == REDUCE_ARGMIN;
    return apply(seeks_minimum ? FN_MINIMUM : FN_MAXIMUM, dtype, total, value, 0);
}

ExpectedValue fused_reference(const FusedNodeSpec *spec, void *const *buffers, size_t kept) {
    static long double values[MAX_FUSED_INSTRUCTIONS];
    int last = spec->instruction_count - 1;
    Dtype dtype = spec->instructions[last].dtype;
    size_t length = shape_count(&spec->shape) / shape_count(&spec->target.shape), best = 0;
    long double total = spec->reduction == REDUCE_PRODUCT || spec->reduction == REDUCE_MIN,
                sizes = 0;
    for (size_t i = 0; i < length; i++) {
        evaluate(spec, buffers, kept * length + i, values);
        long double next =
            i ? accumulate(spec->reduction, dtype, total, values[last]) : values[last];
        best = next != total && !isnan(total) ? i : best;
        total = next;
        sizes += fabsl(values[last]);
    }
    ptrdiff_t index = index_in_buffer(&spec->target, kept);
    index += spec->target_offset == NO_OPERAND ? 0 : (ptrdiff_t)values[spec->target_offset];
    if (spec->reduction >= REDUCE_ARGMIN)
        return (ExpectedValue){(long double)best, 0, index};
    long double scale = spec->reduction == REDUCE_SUM ? sizes : fabsl(total);
    return (ExpectedValue){convert(dtype, total, false), scale * relative_tolerance(dtype), index};
}
