// Holds a stream back while its next kernel is being launched. A thread that has just woken takes
// tens of microseconds over that, which would otherwise count as the device's own time.
#pragma once

#include "kernels/gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

// Only the lane whose turn it is may use the gate. It opens by itself after 0.1 ms, so a launch
// that waits for the stream does not wait for ever.
bool gate_close(const Gpu *gpu, Error *error);
void gate_open(void);

#ifdef __cplusplus
}
#endif
