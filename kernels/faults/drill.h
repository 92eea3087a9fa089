// Jobs that really fail inside a worker, to show what a caller and the daemon do then.
#pragma once

#include <stdlib.h>
#include <unistd.h>

typedef enum { DRILL_ILLEGAL_ADDRESS, DRILL_OUT_OF_MEMORY, DRILL_CRASH, DRILL_HANG } FaultDrill;

// Runs the two drills that are the same on every back end, and returns for the others.
static inline void crash_or_hang(FaultDrill drill) {
    if (drill == DRILL_CRASH)
        abort();
    while (drill == DRILL_HANG) // NOLINT(bugprone-infinite-loop): that is the drill
        pause();
}
