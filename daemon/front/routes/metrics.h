// GET /metrics, in Prometheus's text format. No label contains text that came from a client.
#pragma once

#include "daemon/front/routes/handler.h"

extern const TextRouteDescriptor metrics_handler;
