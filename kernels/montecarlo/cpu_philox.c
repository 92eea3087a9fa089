// Compilers do not find the multiplication of low halves in plain C, and without it Philox takes
// four times as long. So this one loop names the instruction.
#include "kernels/montecarlo/cpu_philox.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { CHAINS = 2 }; // vectors under way at once, so that one's latency hides behind another

#define DEFINE_PHILOX(name, instructions, width, multiply_low_halves)                              \
    __attribute__((target(instructions))) static void name(const Source *source, Words *words) {   \
        typedef uint64_t Vector __attribute__((vector_size(8 * (width)), may_alias));              \
        typedef long long Signed __attribute__((vector_size(8 * (width))));                        \
        Vector *a = (Vector *)words->word[0], *b = (Vector *)words->word[1];                       \
        Vector *c = (Vector *)words->word[2], *d = (Vector *)words->word[3];                       \
        uint32_t key0 = (uint32_t)source->seed, key1 = (uint32_t)(source->seed >> 32);             \
        for (size_t first = 0; first < LANES / (width); first += CHAINS) {                         \
            Vector v[CHAINS][4];                                                                   \
            for (size_t i = 0; i < CHAINS; i++)                                                    \
                v[i][0] = a[first + i], v[i][1] = v[i][0] >> 32, v[i][2] = c[first + i],           \
                v[i][3] = (Vector){0};                                                             \
            UNROLLED                                                                               \
            for (uint32_t step = 0; step < PHILOX_ROUNDS * CHAINS; step++) {                       \
                Vector *x = v[step % CHAINS];                                                      \
                Vector low =                                                                       \
                    (Vector)multiply_low_halves((Signed)x[0], (Signed){0} + PHILOX_MULTIPLIER_0);  \
                Vector high =                                                                      \
                    (Vector)multiply_low_halves((Signed)x[2], (Signed){0} + PHILOX_MULTIPLIER_1);  \
                x[0] = high >> 32 ^ (x[1] ^ (key0 + step / CHAINS * PHILOX_KEY_STEP_0)),           \
                x[1] = high;                                                                       \
                x[2] = low >> 32 ^ (x[3] ^ (key1 + step / CHAINS * PHILOX_KEY_STEP_1)),            \
                x[3] = low;                                                                        \
            }                                                                                      \
            for (size_t i = 0; i < CHAINS; i++)                                                    \
                a[first + i] = v[i][0], b[first + i] = v[i][1], c[first + i] = v[i][2],            \
                          d[first + i] = v[i][3];                                                  \
        }                                                                                          \
    }

DEFINE_PHILOX(philox_by_eight, "avx512f", 8, _mm512_mul_epu32)
DEFINE_PHILOX(philox_by_four, "avx2", 4, _mm256_mul_epu32)
#endif

static void philox_by_one(const Source *source, Words *words) {
    for (int lane = 0; lane < LANES; lane++) {
        Bits bits = philox(source->seed, words->word[0][lane], (uint32_t)words->word[2][lane], 0);
        for (int word = 0; word < 4; word++)
            words->word[word][lane] = bits.word[word];
    }
}

// Word 0 starts as the whole sample number, and word 2 as the draw.
VECTORIZED static void set_counters(Source source, const uint32_t *draws, uint32_t shift,
                                    Words *words) {
    uint64_t sample = source.first_sample;
#pragma omp simd linear(sample : source.stride)
    for (int lane = 0; lane < LANES; lane++) {
        words->word[0][lane] = sample;
        words->word[2][lane] = draws[lane] >> shift;
        sample += source.stride;
    }
}

void philox_batch(const Source *source, const uint32_t *draws, uint32_t shift, Words *out) {
    void (*run)(const Source *, Words *) = philox_by_one;
#ifdef __x86_64__
    run = __builtin_cpu_supports("avx512f") ? philox_by_eight
          : __builtin_cpu_supports("avx2")  ? philox_by_four
                                            : run;
#endif
    set_counters(*source, draws, shift, out);
    run(source, out);
}
