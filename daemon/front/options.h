// The daemon's settings.
#pragma once

#include "protocol/message.h"

enum { MAX_LISTENERS = 16, MAX_GPUS = 32 };

typedef struct {
    const char *items[MAX_LISTENERS];
    size_t count;
} Addresses;

typedef struct {
    int items[MAX_GPUS];
    size_t count; // 0 for all
} Devices;

typedef struct {
    Addresses listen;
    Backend backend;
    Devices devices;
    bool no_auth, allow_faults;
    size_t max_body, max_memory, max_device_memory, max_queue;
    double hang_timeout, drain_timeout;
    bool help, version;
} Options;

bool options_parse(Options *options, int argc, char **argv, Error *error);
void options_print_help(void);
