// Compilers do not find the vector instruction that multiplies the low halves of 64-bit lanes in
// plain C, and without it Philox takes four times as long. So this one loop uses intrinsics.
#include "kernels/montecarlo/samplers/cpu_philox.h"

#ifdef __x86_64__
#include <immintrin.h>

// One Philox round on four vectors of words.
#define ROUND(x, round, multiply)                                                                  \
    do {                                                                                           \
        Vector low = (Vector)multiply((Signed)x[0], (Signed){0} + PHILOX_MULTIPLIER_0);            \
        Vector high = (Vector)multiply((Signed)x[2], (Signed){0} + PHILOX_MULTIPLIER_1);           \
        x[0] = high >> 32 ^ (x[1] ^ (key0 + (round)*PHILOX_KEY_STEP_0));                           \
        x[1] = high;                                                                               \
        x[2] = low >> 32 ^ (x[3] ^ (key1 + (round)*PHILOX_KEY_STEP_1));                            \
        x[3] = low;                                                                                \
    } while (0)

// Defines a Philox function for one instruction set. It works on two vectors of lanes at a time, so
// that each hides the other's latency.
#define DEFINE_PHILOX(name, instructions, width, multiply)                                         \
    __attribute__((target(instructions))) static void name(const CpuRandomDrawCallbacks *source,   \
                                                           SimdPhiloxBits *words) {                \
        typedef uint64_t Vector __attribute__((vector_size(8 * (width)), may_alias));              \
        typedef long long Signed __attribute__((vector_size(8 * (width))));                        \
        Vector(*word)[LANES / (width)] = (void *)words->word;                                      \
        uint32_t key0 = (uint32_t)source->seed, key1 = (uint32_t)(source->seed >> 32);             \
        for (size_t i = 0; i < LANES / (width); i += 2) {                                          \
            Vector one[4] = {word[0][i], word[0][i] >> 32, word[2][i]};                            \
            Vector other[4] = {word[0][i + 1], word[0][i + 1] >> 32, word[2][i + 1]};              \
            UNROLLED                                                                               \
            for (uint32_t round = 0; round < PHILOX_ROUNDS; round++) {                             \
                ROUND(one, round, multiply);                                                       \
                ROUND(other, round, multiply);                                                     \
            }                                                                                      \
            for (int j = 0; j < 4; j++) {                                                          \
                word[j][i] = one[j];                                                               \
                word[j][i + 1] = other[j];                                                         \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_PHILOX(philox_by_eight, "avx512f", 8, _mm512_mul_epu32)
DEFINE_PHILOX(philox_by_four, "avx2", 4, _mm256_mul_epu32)
#endif

static void philox_by_one(const CpuRandomDrawCallbacks *source, SimdPhiloxBits *words) {
    for (int lane = 0; lane < LANES; lane++) {
        PhiloxBits bits =
            philox(source->seed, words->word[0][lane], (uint32_t)words->word[2][lane], 0);
        for (int word = 0; word < 4; word++)
            words->word[word][lane] = bits.word[word];
    }
}

// Sets each lane's Philox counter: word 0 gets the whole 64-bit sample number, and word 2 the
// shifted draw index.
VECTORIZED static void set_counters(CpuRandomDrawCallbacks source, const uint32_t *draws,
                                    uint32_t shift, SimdPhiloxBits *words) {
    uint64_t sample = source.first_sample;
#pragma omp simd linear(sample : source.stride)
    for (int lane = 0; lane < LANES; lane++) {
        words->word[0][lane] = sample;
        words->word[2][lane] = draws[lane] >> shift;
        sample += source.stride;
    }
}

void philox_batch(const CpuRandomDrawCallbacks *source, const uint32_t *draws, uint32_t shift,
                  SimdPhiloxBits *out) {
    void (*run)(const CpuRandomDrawCallbacks *, SimdPhiloxBits *) = philox_by_one;
#ifdef __x86_64__
    run = __builtin_cpu_supports("avx512f") ? philox_by_eight
          : __builtin_cpu_supports("avx2")  ? philox_by_four
                                            : run;
#endif
    set_counters(*source, draws, shift, out);
    run(source, out);
}
