// Why a sample failed. The CPU and the GPU share this text.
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
} Reason;

// The sample, line and reason in one number, so that the least one names the first failed sample.
#define NO_FAILURE (~(uint64_t)0)
#define FAILURE_CAUSE(line, reason) ((uint32_t)(line) << 4 | (reason))
#define FAILURE(sample, cause) ((uint64_t)(sample) << 24 | (cause))
#define FAILURE_SAMPLE(failure) ((failure) >> 24)
#define FAILURE_LINE(failure) ((failure) >> 4 & 0xFFFFF)
#define FAILURE_REASON(failure) ((Reason)((failure)&15))

// A sample looks at the clock once in this many steps.
#define STEPS_BETWEEN_CLOCKS 256
