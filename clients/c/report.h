// The error of a client's last request: the server's problem report, or an error of libkiln's own.
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/text.h"
#include "clients/c/kiln.h"

// A kiln_error together with the memory that it points into.
typedef struct {
    kiln_error error; // the error's strings point into the report's `json` and `text`
    kiln_cuda_error cuda;
    json_t *json;
    char *text;
} ClientErrorStorage;

extern const kiln_error no_memory_error;

// Resets libkiln's error report to "no error". A zeroed struct is valid input.
void report_clear(ClientErrorStorage *report);

// These three functions replace libkiln's error report with a new error, and always return false.
PRINTF_LIKE(3)
bool report_fail(ClientErrorStorage *report, const char *code, const char *format, ...);
bool report_no_memory(ClientErrorStorage *report);
bool report_from_server(ClientErrorStorage *report, long status, StringView body);
