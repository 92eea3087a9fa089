// Helpers run code that may crash or run away, so that it costs one request and no more.
//
// A helper's input is a file on its standard input. It writes its result to standard output and
// exits with 0, or writes an Error and exits with HELPER_FAILED.
#pragma once

#include "base/error.h"
#include "base/text.h"

enum { HELPER_FAILED = 3 };

// Runs one, and returns its result for the caller to free. Past `seconds` the error is a `timeout`.
void *helper_run(const char *program, const char *argument, Text input, int seconds, size_t *size,
                 Error *error);

// A helper's main function. `work` gets the input with a NUL after it, and prints its result.
typedef bool HelperWork(const char *argument, Text input, FILE *out, Error *error);
int helper_main(const char *argument, size_t memory_limit, HelperWork *work);

// Describes the end of a process that was not meant to end, as a `worker_crashed`.
void set_death_error(Error *error, const char *who, int exit_status, int signal);
