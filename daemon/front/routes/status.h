// GET /healthz, /readyz and /v1/status.
#pragma once

#include "daemon/front/routes/handler.h"

JsonHandler show_health, show_readiness, show_status;
