#pragma once

#include <check.h>

// Each has a file test_NAME.c.
#define SUITES(X) X(arena) X(numbers) X(random) X(readers) X(run)

#define DECLARE_SUITE(name) void add_##name##_tests(TCase *tests);
SUITES(DECLARE_SUITE)
