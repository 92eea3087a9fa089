// The one parameter of a generated kernel. The CPU and the GPU share this text.
#pragma once

#include "kernels/montecarlo/slice.h"

#define ARGUMENT_ROOM 128

typedef struct {
    SampleRange slice;
    uint64_t time_limit; // in nanoseconds
    const double *table;
    const OutputScale *proposal;
    const struct SobolDimension *sobol;
    TaskTotals *tally;
    Moments *blocks; // a row of columns for each block
    char *records;   // with EXTRA_RECORDS
    double wide[ARGUMENT_ROOM];
    float narrow[ARGUMENT_ROOM];
} Arguments;
