#include <stdlib.h>

#include "kernels/montecarlo/samplers/cpu_philox.h"
#include "kernels/montecarlo/samplers/sobol.h"
#include "tests/unit/suites.h"

#ifdef HAS_CUDA
#include <curand.h>
#endif

// The third known-answer test vector of Random123, whose inputs are the digits of pi.
START_TEST(philox_gives_its_authors_answer) {
    PhiloxBits bits = philox(0x299F31D0A4093822, 0x85A308D3243F6A88, 0x13198A2E, 0x03707344);
    ck_assert_mem_eq(bits.word, ((uint32_t[]){0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1}),
                     sizeof bits);
}
END_TEST

START_TEST(a_batch_of_philox_equals_one_at_a_time) {
    CpuRandomDrawCallbacks source = {
        .seed = 0x123456789ABCD, .first_sample = 0x1FFFFFF00, .stride = 33};
    uint32_t draws[LANES];
    SimdPhiloxBits words;
    for (uint32_t lane = 0; lane < LANES; lane++)
        draws[lane] = lane * lane;
    philox_batch(&source, draws, 1, &words);
    for (uint32_t lane = 0; lane < LANES; lane++)
        for (int word = 0; word < 4; word++)
            ck_assert_uint_eq(
                (uint32_t)words.word[word][lane],
                philox(source.seed, source.first_sample + lane * source.stride, draws[lane] / 2, 0)
                    .word[word]);
}
END_TEST

START_TEST(a_uniform_number_is_never_0_or_1) {
    ck_assert(unit_double(0, 0) == 0x1p-53 && unit_double(UINT32_MAX, UINT32_MAX) == 1 - 0x1p-53);
    ck_assert(unit_float(0) == 0x1p-33F && unit_float(UINT32_MAX) == 1 - 0x1p-24F);
}
END_TEST

START_TEST(the_normal_quantile_inverts_erfc) {
    for (int step = 17; step <= 53 * 16; step++) {
        double u = exp2(-step / 16.0), z = normal_quantile(u);
        double miss = (erfc(-z / sqrt(2)) / 2 - u) * sqrt(2 * M_PI) * exp(z * z / 2);
        ck_assert_double_lt(fabs(miss / z), 1e-13);
    }
    ck_assert_double_eq_tol(normal_quantile(0.975), 1.959963984540054, 1e-12);
}
END_TEST

START_TEST(scrambled_sobol_points_fill_every_cell_once) {
    enum { SIDE = 16 };
    PhiloxBits key = philox((uint64_t)_i, 0, 0, 0);
    bool is_filled[SIDE][SIDE] = {0};
    for (int point = 0; point < SIDE * SIDE; point++) {
        uint32_t x = scramble(sobol_table()[0].by_byte[0][point], &key, 0),
                 y = scramble(sobol_table()[1].by_byte[0][point], &key, 1);
        ck_assert(!is_filled[x >> 28][y >> 28]);
        is_filled[x >> 28][y >> 28] = true;
    }
}
END_TEST

#ifdef HAS_CUDA
// cuRAND's host generator gives the first four words of each subsequence, one subsequence after
// another.
START_TEST(philox_equals_curand) {
    enum { RUNS = 1000 };
    static PhiloxBits theirs[RUNS];
    curandGenerator_t generator;
    uint64_t seed = 0x1234567890ABCDEF;
    ck_assert(!curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10) &&
              !curandSetPseudoRandomGeneratorSeed(generator, seed) &&
              !curandGenerate(generator, theirs->word, (size_t)4 * RUNS) &&
              !curandDestroyGenerator(generator));
    for (uint32_t run = 0; run < RUNS; run++) {
        PhiloxBits ours = philox(seed, 0, run, 0);
        ck_assert_mem_eq(&ours, &theirs[run], sizeof ours);
    }
}
END_TEST

START_TEST(direction_numbers_equal_curand) {
    curandDirectionVectors32_t *theirs;
    ck_assert(!curandGetDirectionVectors32(&theirs, CURAND_DIRECTION_VECTORS_32_JOEKUO6));
    for (int dimension = 0; dimension < SOBOL_DIMENSIONS; dimension++)
        for (int bit = 0; bit < 32; bit++)
            if (reverse_bits(sobol_table()[dimension].by_byte[bit / 8][1 << bit % 8]) !=
                theirs[dimension][bit])
                ck_abort_msg("dimension %d, bit %d", dimension, bit);
}
END_TEST
#endif

void add_random_tests(TCase *tests) {
    tcase_add_test(tests, philox_gives_its_authors_answer);
    tcase_add_test(tests, a_batch_of_philox_equals_one_at_a_time);
    tcase_add_test(tests, a_uniform_number_is_never_0_or_1);
    tcase_add_test(tests, the_normal_quantile_inverts_erfc);
    tcase_add_loop_test(tests, scrambled_sobol_points_fill_every_cell_once, 0, 3);
#ifdef HAS_CUDA
    tcase_add_test(tests, philox_equals_curand);
    tcase_add_test(tests, direction_numbers_equal_curand);
#endif
}
