// Helpers run code that may crash or run away, so that it costs one request and no more.
//
// A helper's input is a file on its standard input. It writes its result to standard output and
// exits with 0, or writes an Error and exits with HELPER_FAILED.
#pragma once

#include "base/error.h"
#include "base/text.h"

enum { HELPER_FAILED = 3 };

// Runs one on the two parts of its input, and returns the file that holds its result; or -1. Past
// `seconds` the error is a `timeout`.
int helper_run(const char *program, const char *argument, Text head, Text rest, int seconds,
               size_t *size, Error *error);
bool helper_read(int result, size_t start, size_t size, void *out, Error *error);

// A helper's main function. `work` prints its result.
typedef bool HelperWork(const char *argument, Text input, FILE *out, Error *error);
int helper_main(const char *argument, HelperWork *work);
void helper_limit_memory(size_t bytes);

// Describes the end of a process that was not meant to end, as a `worker_crashed`.
void set_death_error(Error *error, const char *who, int exit_status, int signal);
