#pragma once

#include <check.h>

// The unit test suites. The suites NAME and NAME_on_gpu are both in test_NAME.c.
#define SUITES(X)                                                                                  \
    X(arena)                                                                                       \
    X(convolutions) X(convolutions_on_gpu) X(fused) X(fused_on_gpu) X(control) X(control_on_gpu)   \
        X(filters) X(filters_on_gpu) X(graph) X(graph_on_gpu) X(numbers) X(random) X(readers)      \
            X(run) X(sort) X(sort_on_gpu) X(scan) X(scan_on_gpu) X(count) X(count_on_gpu)          \
                X(random_arrays) X(random_arrays_on_gpu)

#define DECLARE_SUITE(name) void add_##name##_tests(TCase *tests);
SUITES(DECLARE_SUITE)
