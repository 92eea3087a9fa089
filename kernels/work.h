// A task as a kernel's code sees it, on either back end.
#pragma once

#include <string.h>

#include "base/clock.h"
#include "base/size.h"
#include "kernels/kinds.h"
#include "protocol/ipc/message.h"

typedef struct {
    const Task *task;
    const void *plan; // always in the host's memory; the rest are on the device that computes
    const void *inputs[MAX_INPUTS];
    void *outputs[MAX_OUTPUTS];
    void *scratch;
} Work;

// A kind keeps a small struct of its own in a task's `arguments`.
#define SET_ARGUMENTS(task, value)                                                                 \
    do {                                                                                           \
        _Static_assert(sizeof(value) <= sizeof((task)->arguments), "too many arguments");          \
        memcpy((task)->arguments, &(value), sizeof(value));                                        \
    } while (0)
#define GET_ARGUMENTS(task, value) memcpy(&(value), (task)->arguments, sizeof(value))

// How long a task of unknown cost may run if it starts now.
static inline double seconds_allowed(const Task *task) {
    return MAX(MIN(task->time_limit, task->deadline - clock_seconds()), 0);
}

typedef bool CpuRunner(const Work *work, Error *error);

#define DECLARE_CPU_RUNNER(name) CpuRunner name##_on_cpu;
JOB_KINDS(DECLARE_CPU_RUNNER)
