// The daemon's settings.
#pragma once

#include "base/text.h"
#include "protocol/ipc/message.h"

enum { MAX_REPEATS = 16, MAX_GPUS = 32 };

typedef struct {
    const char *items[MAX_REPEATS];
    size_t count;
} StringList;

typedef struct {
    int items[MAX_GPUS];
    size_t count; // 0 for all
} DeviceList;

typedef struct {
    StringList listen, allow_origin;
    const char *config, *tokens, *tls_cert, *tls_key; // paths, or NULL
    Backend backend;
    DeviceList devices;
    bool no_auth, allow_faults;
    size_t max_body, max_memory, max_device_memory, max_queue;
    double hang_timeout, drain_timeout;
    int log_level; // a priority of syslog's
    bool check, help, version;
    char *config_text; // which the strings may point into
} Options;

bool options_parse(Options *options, int argc, char **argv, Error *error);
void options_release(Options *options);

// Sets what the text of a configuration file says, but for the options that are `given`, a bit for
// each.
bool options_read_config(Options *options, char *text, unsigned *given, Error *error);

void options_print_help(void);
