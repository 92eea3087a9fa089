// The error of a client's last request: the server's report, or one of the library's own.
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/text.h"
#include "clients/c/kiln.h"

typedef struct {
    kiln_error error; // its strings lie in `json`
    kiln_cuda_error cuda;
    json_t *json;
    char *text;
} ErrorReport;

extern const kiln_error no_memory_error;

// Leaves it saying that nothing failed. It may be all zeros before.
void report_clear(ErrorReport *report);

// Each of these replaces all that the report held, and is false.
PRINTF_LIKE(3) bool report_fail(ErrorReport *report, const char *code, const char *format, ...);
bool report_no_memory(ErrorReport *report);
bool report_from_server(ErrorReport *report, long status, Text body);
