// Fault drills: jobs that really fail inside a worker, to show how a caller and the daemon recover.
#pragma once

#include <stdlib.h>
#include <unistd.h>

// The failure that a /v1/faults job causes on purpose.
typedef enum {
    DRILL_ILLEGAL_ADDRESS,
    DRILL_OUT_OF_MEMORY,
    DRILL_CRASH,
    DRILL_HANG
} InjectedFaultKind;

// Aborts the process for DRILL_CRASH and blocks for ever for DRILL_HANG, on any back end. Returns
// for the other drills.
static inline void crash_or_hang(InjectedFaultKind drill) {
    if (drill == DRILL_CRASH)
        abort();
    while (drill == DRILL_HANG) // NOLINT(bugprone-infinite-loop): that is the drill
        pause();
}
