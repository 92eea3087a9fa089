#pragma once

#include <check.h>

// Each has a file test_NAME.c, which it shares with NAME_on_gpu.
#define SUITES(X)                                                                                  \
    X(arena)                                                                                       \
    X(filters) X(filters_on_gpu) X(graph) X(graph_on_gpu) X(numbers) X(random) X(readers) X(run)

#define DECLARE_SUITE(name) void add_##name##_tests(TCase *tests);
SUITES(DECLARE_SUITE)
