#include <stdlib.h>

#include "tests/unit/suites.h"

#define ADD_SUITE(name) add_case(suite, #name, add_##name##_tests);

static void add_case(Suite *suite, const char *name, void (*add_tests)(TCase *)) {
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, 120);
    add_tests(tests);
    suite_add_tcase(suite, tests);
}

int main(void) {
    Suite *suite = suite_create("kiln");
    SUITES(ADD_SUITE)
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
