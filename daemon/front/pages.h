// The routes that report on the daemon. Each returns JSON, or NULL with an error.
#pragma once

#include "daemon/front/scheduler.h"

typedef json_t *Page(const Scheduler *scheduler, Error *error);

Page health_page, readiness_page, status_page;
