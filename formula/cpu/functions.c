// A SIMD loop for each row of formula/functions.h. This file is compiled without fused
// multiply-adds, so that a formula's arithmetic rounds exactly as Python's does.
#include "formula/arithmetic.h"
#include "formula/cpu/batch.h"
#include "formula/cpu/vector_math.h"

#define LOOP(id, name, arity, exact, cost, expression)                                             \
    VECTORIZED static void loop_##id(const SimdLoopOperand *inputs, double *restrict out) {        \
        const SimdLoopOperand x = inputs[0], y = inputs[1], z = inputs[2];                         \
        _Pragma("GCC unroll 4") for (size_t chunk = 0; chunk < LANES / CHUNK; chunk++) {           \
            _Pragma("omp simd") for (size_t i = 0; i < CHUNK; i++) {                               \
                __attribute__((unused)) double a = x.values[chunk * x.step + i],                   \
                                               b = y.values[chunk * y.step + i],                   \
                                               c = z.values[chunk * z.step + i];                   \
                out[chunk * CHUNK + i] = expression;                                               \
            }                                                                                      \
        }                                                                                          \
    }
#define LOOP_NAME(id, ...) loop_##id,

FUNCTIONS(LOOP)

BatchFunction *const batch_functions[FN_COUNT] = {FUNCTIONS(LOOP_NAME)};
