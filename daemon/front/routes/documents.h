// The documents that are built into the daemon: the web console at /, and /openapi.json.
#pragma once

#include "daemon/front/routes/handler.h"

extern const TextRouteDescriptor console_handler, openapi_handler;
