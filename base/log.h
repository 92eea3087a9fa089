// Lines on standard error. Only the programs under daemon/ log; library code reports an Error.
#pragma once

#include "base/error.h"

// Control characters in the line become spaces, so that no text can forge a second line.
PRINTF_LIKE(1) void log_line(const char *format, ...);
