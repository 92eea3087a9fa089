#include <math.h>

#include "base/size.h"
#include "protocol/arrays/dtype.h"
#include "tests/unit/suites.h"

START_TEST(sizes_saturate) {
    ck_assert_uint_eq(size_multiply((size_t)1 << 32, (size_t)1 << 32), SIZE_MAX);
    ck_assert_uint_eq(size_add(SIZE_MAX - 1, 2), SIZE_MAX);
    ck_assert_uint_eq(round_up(SIZE_MAX - 5, 4096), SIZE_MAX);
    ck_assert_uint_eq(size_multiply(SIZE_MAX, 0), 0);
}
END_TEST

START_TEST(every_16_bit_float_reads_back_and_ties_go_to_even) {
    Dtype dtype = DTYPE_FLOAT16 + _i;
    for (uint16_t bits = 0, stored; isfinite(dtype_load(dtype, &(uint16_t){bits + 1})); bits++) {
        double value = dtype_load(dtype, &bits), next = dtype_load(dtype, &(uint16_t){bits + 1});
        if (!dtype_store(dtype, -value, &stored) || stored != (bits | 0x8000) ||
            !dtype_store(dtype, (value + next) / 2, &stored) || stored != bits + bits % 2)
            ck_abort_msg("%s %#x", dtype_names[dtype], bits);
    }
    ck_assert(dtype_load(dtype, &(uint16_t){_i ? 0x3FC0 : 0x3E00}) == 1.5);
}
END_TEST

static const struct {
    Dtype dtype;
    double fits, does_not;
} edges[] = {
    {DTYPE_BOOL, 1, 2},
    {DTYPE_UINT8, 0, -1},
    {DTYPE_INT8, -128, 128},
    {DTYPE_INT16, 7, 7.5},
    {DTYPE_UINT32, 4294967295, NAN},
    {DTYPE_INT64, -0x1p63, 0x1p63},
    {DTYPE_UINT64, 0x1p63, 0x1p64},
    {DTYPE_FLOAT16, 65504, 65520},
    {DTYPE_FLOAT32, INFINITY, 1e39},
};

START_TEST(a_type_refuses_what_it_cannot_hold) {
    char element[8];
    ck_assert(dtype_store(edges[_i].dtype, edges[_i].fits, element));
    ck_assert(dtype_load(edges[_i].dtype, element) == edges[_i].fits);
    ck_assert(!dtype_store(edges[_i].dtype, edges[_i].does_not, element));
}
END_TEST

void add_numbers_tests(TCase *tests) {
    tcase_add_test(tests, sizes_saturate);
    tcase_add_loop_test(tests, every_16_bit_float_reads_back_and_ties_go_to_even, 0, 2);
    tcase_add_loop_test(tests, a_type_refuses_what_it_cannot_hold, 0, LENGTH(edges));
}
