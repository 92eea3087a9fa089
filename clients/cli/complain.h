// What the user is told on standard error. Control characters in any text are shown as spaces.
#pragma once

#include "clients/cli/cli.h"

PRINTF_LIKE(1) void remark(const char *format, ...);

// Each of these says what went wrong, sets the exit status, and is false.
PRINTF_LIKE(2) bool refuse(Cli *cli, const char *format, ...);
bool refuse_for_memory(Cli *cli);
bool report_error(Cli *cli, const kiln_error *error);

// For the result of a call with the run's own client.
bool succeeded(Cli *cli, bool result);

void print_plain(FILE *out, Text text);
