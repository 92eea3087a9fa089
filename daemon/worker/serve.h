// What both workers do: greet the front, and then run its orders until it hangs up.
#pragma once

#include "kernels/work.h"

typedef struct {
    int ordinal;
    size_t memory_limit; // 0 for the default
} Device;

typedef struct {
    int threads; // that take orders at once, each with a lane of its own

    // Fills in the greeting. It runs a real kernel, so that `ready` means what it says.
    bool (*open)(Device device, Greeting *greeting, Error *error);

    // `work` has the host's addresses. A failure goes into the report.
    void (*run)(int lane, const Work *work, Report *report);

    // Both optional. A failure ends the worker, and the front replaces it.
    bool (*release)(int lane, uint64_t job, Error *error);
    bool (*forget)(int lane, const uint64_t *serials, Error *error);

    DeviceMemory (*measure)(void); // optional
} Engine;

// The worker's main function. Its two arguments are its Device.
int serve(const Engine *engine, int argc, char **argv);

// The start of this process's mapping of the arena.
char *shared_memory(void);
