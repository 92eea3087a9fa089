// Whose kernels may run. Turns go in the order of asking, which a plain mutex does not promise.
//
// Only one job's kernels are ever queued, so a fault is always that job's. But its next slice may
// queue behind the running one, and then the GPU does not wait for a thread to wake.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Once the context is lost no turn comes: the front is about to replace this process.
void turn_await(uint64_t job);
void turn_finish_launching(void);
void turn_end(bool context_is_lost);
