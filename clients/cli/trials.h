// Jobs whose answers are known without any of Kiln's code.
#pragma once

#include <kiln.h>

#include "base/error.h"

typedef struct Trial Trial;
struct Trial {
    const char *kind, *name;
    const char *fields[2][2];

    // Completes the job and runs it. False with `wrong` set, or with the client's error.
    bool (*run)(const Trial *trial, kiln_job *job, Error *wrong);

    // A filter's output is its input so many rows and columns on, times `scale`, plus `offset`.
    int rows, columns;
    double scale, offset;
};

extern const Trial trials[]; // ends in one without a name
