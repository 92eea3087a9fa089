// The last few things that went wrong with workers, for the log and /v1/status.
#pragma once

#include <jansson.h>

#include "daemon/front/worker.h"

// Adds the worker's `error` to a JSON list, and drops the oldest from a long one.
void faults_record(json_t *faults, const Worker *worker);
