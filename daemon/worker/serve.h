// What both workers do: greet the front, and then run its orders until it hangs up.
#pragma once

#include "kernels/work.h"

typedef struct {
    int threads; // that take orders at once, each with a lane of its own

    // Fills in the greeting. It runs a real kernel, so that `ready` means what it says.
    bool (*open)(int device, Greeting *greeting, Error *error);

    // `work` has the host's addresses. A failure goes into the report.
    void (*run)(int lane, const Work *work, Report *report);

    // Both optional. A failure ends the worker, and the front replaces it.
    bool (*release)(int lane, uint64_t job, Error *error);
    bool (*forget)(const uint64_t *serials, Error *error);
} Engine;

// The worker's main function. Its one argument is the number of its device.
int serve(const Engine *engine, int argc, char **argv);

// The start of this process's mapping of the arena.
char *shared_memory(void);
