// Integer arithmetic while compiling: on Python's exact integers, and on the bounds of integer
// arrays, which show where an index needs no check.
#include "base/size.h"
#include "jobs/compute/ir/schedule.h"

#define MAX_EXACT_DOUBLE 0x1p53

static bool raise_to_power(Int128 base, Int128 exponent, Int128 *result) {
    for (*result = 1; exponent > 0; exponent >>= 1)
        if (((exponent & 1) && __builtin_mul_overflow(*result, base, result)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return false;
    return exponent == 0;
}

static bool divide(MathFunction function, Int128 a, Int128 b, Int128 *result) {
    if (b == -1) // C cannot divide the least integer by -1
        return !__builtin_sub_overflow((Int128)0, function == FN_MODULO ? 0 : a, result);
    if (!b)
        return false;
    bool was_rounded_up = a % b && (a < 0) != (b < 0);
    *result = function == FN_MODULO ? a % b + (was_rounded_up ? b : 0) : a / b - was_rounded_up;
    return true;
}

bool apply_to_integers(MathFunction function, Int128 a, Int128 b, Int128 *result) {
    switch (function) {
    case FN_ADD: return !__builtin_add_overflow(a, b, result);
    case FN_SUBTRACT: return !__builtin_sub_overflow(a, b, result);
    case FN_MULTIPLY: return !__builtin_mul_overflow(a, b, result);
    case FN_NEGATE: return apply_to_integers(FN_SUBTRACT, 0, a, result);
    case FN_ABS: return apply_to_integers(a < 0 ? FN_SUBTRACT : FN_ADD, 0, a, result);
    case FN_FLOOR_DIVIDE:
    case FN_MODULO: return divide(function, a, b, result);
    case FN_POWER: return raise_to_power(a, b, result);
    case FN_SHIFT_LEFT:
        return raise_to_power(2, b, result) && apply_to_integers(FN_MULTIPLY, a, *result, result);
    case FN_SHIFT_RIGHT: *result = a >> MIN(MAX(b, 0), 127); return b >= 0;
    case FN_BIT_AND: *result = a & b; return true;
    case FN_BIT_OR: *result = a | b; return true;
    case FN_BIT_XOR: *result = a ^ b; return true;
    case FN_INVERT: *result = ~a; return true;
    case FN_MINIMUM: *result = MIN(a, b); return true;
    case FN_MAXIMUM: *result = MAX(a, b); return true;
    case FN_NOT: *result = !a; return true;
    default:
        if (!is_comparison(function))
            return false;
        *result = function_value(function, (a > b) - (a < b), 0, 0) != 0;
        return true;
    }
}

Int128 dtype_least(Dtype dtype) {
    return dtype_kind(dtype) == 'i' ? -((Int128)1 << (8 * dtype_size(dtype) - 1)) : 0;
}

Int128 dtype_greatest(Dtype dtype) {
    return dtype == DTYPE_BOOL ? 1 : ((Int128)1 << 8 * dtype_size(dtype)) - 1 + dtype_least(dtype);
}

bool dtype_holds(Dtype dtype, Int128 value) {
    return is_float(dtype) || (value >= dtype_least(dtype) && value <= dtype_greatest(dtype));
}

Int128 element_to_whole(Dtype dtype, ElementValue value) {
    return dtype == DTYPE_UINT64 ? (Int128)(uint64_t)value.whole : value.whole;
}

ElementValue element_from_whole(Dtype dtype, Int128 value) {
    if (is_float(dtype))
        return element_from_real(dtype, dtype == DTYPE_FLOAT32 ? (float)value : (double)value);
    if (dtype == DTYPE_BOOL)
        return (ElementValue){.whole = value != 0};
    int unused_bits = 64 - 8 * (int)dtype_size(dtype);
    uint64_t top = (uint64_t)value << unused_bits;
    return (ElementValue){.whole = dtype_kind(dtype) == 'i' ? (int64_t)top >> unused_bits
                                                            : (int64_t)(top >> unused_bits)};
}

ElementValue element_from_real(Dtype dtype, double value) {
    if (dtype == DTYPE_BOOL)
        return (ElementValue){.whole = value != 0};
    if (!is_float(dtype))
        return element_from_whole(dtype, fabs(value) < 0x1p64 ? (Int128)value : INT64_MIN);
    char rounded[sizeof value];
    (void)dtype_store(dtype, value, rounded); // a value that is too large becomes an infinity
    return (ElementValue){.real = dtype_load(dtype, rounded)};
}

static const IntegerBounds unbounded = {-INFINITY, INFINITY};

static IntegerBounds bounds_of_both(IntegerBounds a, IntegerBounds b) {
    return (IntegerBounds){fmin(a.low, b.low), fmax(a.high, b.high)};
}

// The bounds of a function that is monotonic in each operand, which are at the corners.
static IntegerBounds bounds_at_corners(MathFunction function, IntegerBounds a, IntegerBounds b) {
    IntegerBounds bounds = {INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        double value =
            function_value(function, corner & 1 ? a.low : a.high, corner & 2 ? b.low : b.high, 0);
        bounds = bounds_of_both(bounds, (IntegerBounds){value, value});
    }
    return bounds;
}

static IntegerBounds bounds_of_function(const ArrayExpr *expr) {
    IntegerBounds a = expr->operands[0]->bounds;
    IntegerBounds b = expr->operands[expr->operand_count - 1]->bounds;
    switch (expr->function) {
    case FN_ADD:
    case FN_SUBTRACT:
    case FN_MULTIPLY:
    case FN_NEGATE:
    case FN_MINIMUM:
    case FN_MAXIMUM: return bounds_at_corners(expr->function, a, b);
    case FN_FLOOR_DIVIDE: return b.low > 0 ? bounds_at_corners(expr->function, a, b) : unbounded;
    case FN_MODULO: return b.low > 0 ? (IntegerBounds){0, b.high - 1} : unbounded;
    case FN_SELECT: return bounds_of_both(expr->operands[1]->bounds, b);
    default: return unbounded;
    }
}

static IntegerBounds bounds_of_values(Dtype dtype, const ElementValue *values, size_t count) {
    IntegerBounds bounds = {INFINITY, -INFINITY};
    for (size_t i = 0; i < count; i++) {
        double value = (double)element_to_whole(dtype, values[i]);
        bounds = bounds_of_both(bounds, (IntegerBounds){value, value});
    }
    return bounds;
}

static IntegerBounds bounds_without_wrapping(const ArrayExpr *expr) {
    switch (expr->kind) {
    case EXPR_NUMBER: return bounds_of_values(expr->dtype, &expr->number, 1);
    case EXPR_CONSTANT: return bounds_of_values(expr->dtype, expr->values, count_values(expr));
    case EXPR_ARANGE: return (IntegerBounds){0, (double)count_values(expr) - 1};
    case EXPR_CAST:
    case EXPR_VIEW:
    case EXPR_GATHER:
    case EXPR_RESHAPE: return expr->operands[0]->bounds;
    case EXPR_APPLY: return bounds_of_function(expr);
    case EXPR_REDUCE:
        if (expr->reduction < REDUCE_ARGMIN)
            return unbounded;
        size_t reduced = count_values(expr->operands[0]) / count_values(expr);
        return (IntegerBounds){0, (double)reduced - 1};
    default: return unbounded;
    }
}

// An operand's rough bound of 2^63 may take part, but a result that large is never trusted.
void set_bounds(ArrayExpr *expr) {
    expr->bounds = unbounded;
    if (is_float(expr->dtype))
        return;
    IntegerBounds found = bounds_without_wrapping(expr);
    bool holds = fabs(found.low) < MAX_EXACT_DOUBLE && fabs(found.high) < MAX_EXACT_DOUBLE &&
                 dtype_holds(expr->dtype, (Int128)found.low) &&
                 dtype_holds(expr->dtype, (Int128)found.high);
    IntegerBounds widest = {(double)dtype_least(expr->dtype), (double)dtype_greatest(expr->dtype)};
    if (expr->kind == EXPR_APPLY && expr->function >= FN_MINIMUM && expr->function <= FN_MAXIMUM)
        holds = true; // neither can wrap, so one tight bound is kept beside a rough one
    expr->bounds = holds ? found : widest;
}
