// Lines on standard error. Only the programs under daemon/ log; library code reports an Error.
#pragma once

#include <syslog.h> // for the priorities

#include "base/error.h"

// Lines of a lower priority than this are left out. At first none is.
void log_set_level(int priority);
bool log_wants(int priority);

// Control characters in the line become spaces, so that no text can forge a second line. A reader
// that has stalled loses lines and is told so, rather than holding up the daemon.
PRINTF_LIKE(2) void log_line(int priority, const char *format, ...);
