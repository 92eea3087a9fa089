// Logging to standard error. Only the programs under daemon/ log; library code reports an Error.
#pragma once

#include <syslog.h> // syslog.h defines LOG_INFO and the other log priorities

#include "base/error.h"

// Drops log lines that are less important than `priority`. By default every line is written.
void log_set_level(int priority);
bool log_wants(int priority);

// Writes one log line. Control characters become spaces, so that a client's text cannot forge a
// second line. Logging never blocks: if the log's reader stalls, lines are dropped, and a later
// line says how many.
PRINTF_LIKE(2) void log_line(int priority, const char *format, ...);
