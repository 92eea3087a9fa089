// From a request's bytes to a planned job with all its memory reserved. May run on any thread.
#pragma once

#include "daemon/front/jobs/request.h"

// Whether it is too much work for the event loop's thread.
bool is_slow_to_prepare(const Job *job, const Request *request);

Errand job_prepare;
