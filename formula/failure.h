// The reasons why a sample can fail, shared by the CPU evaluator and the generated CUDA code.
#pragma once

#include "base/portable.h"

typedef enum {
    FAILED_NOT_FINITE = 1,
    FAILED_INDEX,
    FAILED_RANGE,
    FAILED_EMPTY,
    FAILED_DRAW,
    FAILED_STEPS,
    FAILED_TOO_SLOW,
} SampleFailureReason;

// A failure packs the sample's index, the formula's line and the SampleFailureReason into one
// integer, so that the minimum over all failures names the first sample that failed.
#define NO_FAILURE (~(uint64_t)0)
#define FAILURE_CAUSE(line, reason) ((uint32_t)(line) << 4 | (reason))
#define FAILURE(sample, cause) ((uint64_t)(sample) << 24 | (cause))
#define FAILURE_SAMPLE(failure) ((failure) >> 24)
#define FAILURE_LINE(failure) ((failure) >> 4 & 0xFFFFF)
#define FAILURE_REASON(failure) ((SampleFailureReason)((failure)&15))

// A running sample checks its deadline once in this many steps.
#define STEPS_BETWEEN_CLOCKS 256
