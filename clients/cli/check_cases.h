// The test cases of `kiln check`: jobs whose answers are known without any of the server's code.
#pragma once

#include <kiln.h>

#include "base/error.h"

typedef struct CliCheckTestCase CliCheckTestCase;
// A test case of `kiln check`: one job with a known answer.
struct CliCheckTestCase {
    const char *kind, *name;
    const char *fields[2][2];

    // Adds the inputs of a `kiln check` job, runs it and checks the answer. On failure, `wrong` is
    // set if the answer was wrong; otherwise the client holds the error.
    bool (*run)(const CliCheckTestCase *check, kiln_job *job, Error *wrong);

    // A filter's expected output: its input shifted by `rows` and `columns`, times `scale`, plus
    // `offset`.
    int rows, columns;
    double scale, offset;
};

// Every job that `kiln check` runs, then an entry whose name is NULL.
extern const CliCheckTestCase check_cases[];
