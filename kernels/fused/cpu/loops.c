#include "kernels/fused/cpu/loops.h"

#include "base/size.h"
#include "formula/cpu/vector_math.h"
#include "kernels/fused/operations.h"
#include "kernels/fused/values.h"

// glibc's vector functions may be off by 4 units in the last place. So the functions that people
// expect exact results of, such as log10(1000), pow(2, 3) and hypot(3, 4), stay scalar.
#ifdef HAS_VECTOR_FORM
#define HAS_FLOAT_VECTOR_FORM(function) __attribute__((simd("notinbranch"))) float function(float);
#define HAS_VECTOR_FORMS(function) HAS_VECTOR_FORM(function) HAS_FLOAT_VECTOR_FORM(function##f)
HAS_FLOAT_VECTOR_FORM(expf)
HAS_FLOAT_VECTOR_FORM(logf)
HAS_FLOAT_VECTOR_FORM(sinf)
HAS_FLOAT_VECTOR_FORM(cosf)
#if __GLIBC_PREREQ(2, 35)
HAS_VECTOR_FORMS(expm1)
HAS_VECTOR_FORMS(log1p)
HAS_VECTOR_FORMS(tan)
HAS_VECTOR_FORMS(atan)
HAS_VECTOR_FORMS(tanh)
#endif
#endif

#include <tgmath.h>

// One expression serves signed and unsigned types.
#pragma GCC diagnostic ignored "-Wtype-limits"
#ifdef __clang__
// A loop that calls a function with no vector form stays scalar.
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

// clang-tidy takes any two OpenMP loops to be the same.
// NOLINTBEGIN(bugprone-branch-clone)

enum { MAX_SIMD_LANES = 16 };

#define LOOP(First, Out, expression)                                                               \
    _Pragma("omp simd") for (size_t i = 0; i < count; i++) {                                       \
        First a = ((const First *)x)[i];                                                           \
        __attribute__((unused)) Value b = y[i], c = z[i];                                          \
        ((Out *)out)[i] = (Out)(expression);                                                       \
    }

#define CASE(id, cost, expression)                                                                 \
    case FN_##id: {                                                                                \
        typedef __typeof__(__builtin_choose_expr(FN_##id == FN_SELECT, (uint8_t)0,                 \
                                                 (Value)0)) First;                                 \
        typedef __typeof__(__builtin_choose_expr(GIVES_BOOL(FN_##id), (uint8_t)0, (Value)0)) Out;  \
        LOOP(First, Out, expression)                                                               \
        return;                                                                                    \
    }
#define FUNCTION_CASE(id, name, arity, exact, cost, expression) CASE(id, cost, expression)

#define DEFINE_APPLY(name, Type, UnsignedType, cases)                                              \
    VECTORIZED static void name(MathFunction function, const void *const operands[3], void *out,   \
                                size_t count) {                                                    \
        typedef Type Value;                                                                        \
        __attribute__((unused)) typedef UnsignedType Unsigned;                                     \
        const void *x = operands[0];                                                               \
        const Value *y = operands[1], *z = operands[2];                                            \
        cases                                                                                      \
    }
#define SWITCH(cases)                                                                              \
    switch (function) { cases default : break; }
#define INTEGER_CASES                                                                              \
    if (sizeof(Value) <= 4) {                                                                      \
        SWITCH(NARROW_DIVISION_CASES)                                                              \
    }                                                                                              \
    SWITCH(INTEGER_FUNCTIONS(CASE))
#define FLOAT_CASES SWITCH(NUMPY_FLOAT_FUNCTIONS(CASE)) SWITCH(FUNCTIONS(FUNCTION_CASE))

// The columns are the Dtype, its C type, and the `Unsigned` of formula/functions.h.
#define INTEGER_TYPES(X)                                                                           \
    X(UINT8, uint8_t, uint32_t)                                                                    \
    X(INT8, int8_t, uint32_t)                                                                      \
    X(UINT16, uint16_t, uint32_t)                                                                  \
    X(INT16, int16_t, uint32_t)                                                                    \
    X(UINT32, uint32_t, uint32_t)                                                                  \
    X(INT32, int32_t, uint32_t)                                                                    \
    X(UINT64, uint64_t, uint64_t)                                                                  \
    X(INT64, int64_t, uint64_t)
#define FLOAT_TYPES(X) X(FLOAT32, float, uint32_t) X(FLOAT64, double, uint64_t)

// SIMD has no integer division. A float type with twice the integers' bits is precise enough for
// the floor of its quotient to be exact. Adding 1.5 * 2^52 puts a whole double in the low bits.
#define QUOTIENT(a, b)                                                                             \
    (sizeof(Value) < 4 ? (uint32_t)(int32_t)floor((float)(a) / (float)(b))                         \
                       : (uint32_t)double_bits(floor((double)(a) / (double)(b)) + 0x1.8p52))
#define NARROW_DIVISION_CASES                                                                      \
    CASE(FLOOR_DIVIDE, 0, QUOTIENT(a, b | !b) & -(uint32_t)(b != 0))                               \
    CASE(MODULO, 0, (uint32_t)a - QUOTIENT(a, b | !b) * (uint32_t)(b | !b))

#define INTEGER_APPLY(id, Type, UnsignedType)                                                      \
    DEFINE_APPLY(apply_##id, Type, UnsignedType, INTEGER_CASES)
#define FLOAT_APPLY(id, Type, UnsignedType)                                                        \
    DEFINE_APPLY(apply_##id, Type, UnsignedType, FLOAT_CASES)
#define APPLY_ROW(id, ...) [DTYPE_##id] = apply_##id,
INTEGER_TYPES(INTEGER_APPLY)
FLOAT_TYPES(FLOAT_APPLY)

// Runs FN_FLOOR_DIVIDE or FN_MODULO on int64 values as SIMD doubles. Returns false, and writes
// nothing, if a divisor is 0 or a value is too large for the quotient to be exact.
VECTORIZED static bool divide_small_int64(MathFunction function, const uint64_t *a,
                                          const uint64_t *b, uint64_t *out, size_t count) {
    const double bias = 0x1.8p52;
    const uint64_t bias_bits = double_bits(bias), bound = (uint64_t)1 << 50;
    uint64_t misfits = 0;
    for (size_t i = 0; i < count; i++)
        misfits |= ((a[i] + bound) | (b[i] + bound)) / (2 * bound) | (b[i] == 0);
    if (misfits)
        return false;
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        double x = double_from_bits(a[i] + bias_bits) - bias;
        double y = double_from_bits(b[i] + bias_bits) - bias, quotient = floor(x / y);
        double result = function == FN_MODULO ? x - quotient * y : quotient;
        out[i] = double_bits(result + bias) - bias_bits;
    }
    return true;
}

// glibc's vector functions round differently from its scalar ones. So the values after the last
// whole vector are padded to a vector, and equal operands give equal results wherever they lie.
void apply_loop(MathFunction function, Dtype dtype, const void *const operands[3], void *out,
                size_t count) {
    static void (*const loops[DTYPE_COUNT])(MathFunction, const void *const[3], void *, size_t) = {
        [DTYPE_BOOL] = apply_UINT8, INTEGER_TYPES(APPLY_ROW) FLOAT_TYPES(APPLY_ROW)};
    if (dtype == DTYPE_INT64 && (function == FN_FLOOR_DIVIDE || function == FN_MODULO) &&
        divide_small_int64(function, operands[0], operands[1], out, count))
        return;
    bool may_call_glibc = function >= FN_EXP && function <= FN_TANH && function != FN_ATAN2;
    size_t rest = may_call_glibc ? count % MAX_SIMD_LANES : 0;
    loops[dtype](function, operands, out, count - rest);
    if (!rest)
        return;
    size_t size = dtype_size(dtype), start = (count - rest) * size;
    union {
        float narrow[MAX_SIMD_LANES];
        double wide[MAX_SIMD_LANES];
    } padded;
    for (size_t lane = 0; lane < MAX_SIMD_LANES; lane++)
        memcpy((char *)&padded + lane * size,
               (const char *)operands[0] + start + MIN(lane, rest - 1) * size, size);
    loops[dtype](function, (const void *[]){&padded, &padded, &padded}, &padded, MAX_SIMD_LANES);
    memcpy((char *)out + start, &padded, rest * size);
}

// The loop of fold_loop for one row of a table of functions. Rows that no reduction uses compile to
// nothing.
#define FOLD_CASE(id, cost, expression)                                                            \
    if (FOLDS(FN_##id) && function == FN_##id) {                                                   \
        for (size_t row = 0; row < rows; row++) {                                                  \
            const Value *x = (const Value *)values + row * length;                                 \
            for (size_t left = length; left > 1; left -= left / 2, x = work) {                     \
                _Pragma("omp simd") for (size_t i = 0; i < left / 2; i++) {                        \
                    __attribute__((unused)) Value a = x[i], b = x[left - left / 2 + i], c = b;     \
                    ((Value *)work)[i] = (Value)(expression);                                      \
                }                                                                                  \
                if (left % 2)                                                                      \
                    ((Value *)work)[left / 2] = x[left / 2];                                       \
            }                                                                                      \
            ((Value *)out)[row] = x[0];                                                            \
        }                                                                                          \
    }
#define FOLDS(id)                                                                                  \
    ((id) == FN_ADD || (id) == FN_MULTIPLY || (id) == FN_MINIMUM || (id) == FN_MAXIMUM)
#define DEFINE_FOLD(id, Type, UnsignedType, cases)                                                 \
    VECTORIZED static void fold_##id(MathFunction function, const void *values, size_t rows,       \
                                     size_t length, void *work, void *out) {                       \
        typedef Type Value;                                                                        \
        __attribute__((unused)) typedef UnsignedType Unsigned;                                     \
        cases                                                                                      \
    }
#define INTEGER_FOLD(...) DEFINE_FOLD(__VA_ARGS__, INTEGER_FUNCTIONS(FOLD_CASE))
#define FLOAT_FOLD(...)                                                                            \
    DEFINE_FOLD(__VA_ARGS__, FOLD_CASE(ADD, 1, a + b) FOLD_CASE(MULTIPLY, 1, (a) * (b))            \
                                 NUMPY_FLOAT_FUNCTIONS(FOLD_CASE))
#define FOLD_ROW(id, ...) [DTYPE_##id] = fold_##id,
INTEGER_TYPES(INTEGER_FOLD)
FLOAT_TYPES(FLOAT_FOLD)

void fold_loop(MathFunction function, Dtype dtype, const void *values, size_t rows, size_t length,
               void *work, void *out) {
    static void (*const loops[DTYPE_COUNT])(MathFunction, const void *, size_t, size_t, void *,
                                            void *) = {
        [DTYPE_BOOL] = fold_UINT8, INTEGER_TYPES(FOLD_ROW) FLOAT_TYPES(FOLD_ROW)};
    loops[dtype](function, values, rows, length, work, out);
}

#define CAST_LOOP(To, expression)                                                                  \
    _Pragma("omp simd") for (size_t i = 0; i < count; i++) {                                       \
        Value a = ((const Value *)values)[i];                                                      \
        ((To *)out)[i] = (To)(expression);                                                         \
    }                                                                                              \
    return;

#define DEFINE_CAST(id, Type, integer_cases)                                                       \
    VECTORIZED static void cast_##id(Dtype to, const void *values, void *out, size_t count) {      \
        typedef Type Value;                                                                        \
        switch (to) {                                                                              \
            integer_cases;                                                                         \
        case DTYPE_BOOL: CAST_LOOP(uint8_t, a != 0)                                                \
        case DTYPE_FLOAT32: CAST_LOOP(float, a)                                                    \
        default: CAST_LOOP(double, a)                                                              \
        }                                                                                          \
    }
#define WRAP_CASE(bits)                                                                            \
    case DTYPE_INT##bits:                                                                          \
    case DTYPE_UINT##bits:                                                                         \
        CAST_LOOP(uint##bits##_t, a)
#define TRUNCATE_CASE(id, Type, UnsignedType)                                                      \
    case DTYPE_##id:                                                                               \
        CAST_LOOP(Type, TRUNCATE(Type, a))
#define INTEGER_CAST(id, Type, UnsignedType)                                                       \
    DEFINE_CAST(id, Type, WRAP_CASE(8) WRAP_CASE(16) WRAP_CASE(32) WRAP_CASE(64))
#define FLOAT_CAST(id, Type, UnsignedType) DEFINE_CAST(id, Type, INTEGER_TYPES(TRUNCATE_CASE))
#define CAST_ROW(id, ...) [DTYPE_##id] = cast_##id,
INTEGER_TYPES(INTEGER_CAST)
FLOAT_TYPES(FLOAT_CAST)

void cast_loop(Dtype from, Dtype to, const void *values, void *out, size_t count) {
    static void (*const loops[DTYPE_COUNT])(Dtype, const void *, void *, size_t) = {
        [DTYPE_BOOL] = cast_UINT8, INTEGER_TYPES(CAST_ROW) FLOAT_TYPES(CAST_ROW)};
    loops[from](to, values, out, count);
}

#define FOR_16_BIT_FLOAT(for_float16, for_bfloat16)                                                \
    if (dtype == DTYPE_FLOAT16) {                                                                  \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++) out[i] = for_float16;               \
    } else {                                                                                       \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++) out[i] = for_bfloat16;              \
    }

VECTORIZED void unpack_loop(Dtype dtype, const uint16_t *bits, float *out, size_t count) {
    FOR_16_BIT_FLOAT(unpack_float16(bits[i]), unpack_bfloat16(bits[i]));
}

VECTORIZED void pack_loop(Dtype dtype, const float *values, uint16_t *out, size_t count) {
    FOR_16_BIT_FLOAT(pack_float16(values[i]), pack_bfloat16(values[i]));
}

VECTORIZED void round_loop(Dtype dtype, const float *values, float *out, size_t count) {
    FOR_16_BIT_FLOAT(unpack_float16(pack_float16(values[i])),
                     unpack_bfloat16(pack_bfloat16(values[i])));
}

// NOLINTEND(bugprone-branch-clone)

VECTORIZED void round_to_odd_loop(const double *values, float *out, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        out[i] = round_to_odd(values[i]);
}
