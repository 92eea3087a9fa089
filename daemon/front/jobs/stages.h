// A request's way from its whole body to its answer: prepare, copy inputs, run, encode. Large texts
// and formulas go to libuv's threads, so that they hold up no other connection.
#pragma once

#include "daemon/front/jobs/request.h"
#include "daemon/front/scheduler/scheduler.h"

// `errand` is NULL for a job. `on_ready` is called once, perhaps at once: when there is an answer
// or an error, or when an asynchronous job has been accepted. The request must last until then.
void stages_begin(Scheduler *scheduler, Job *job, const Request *request, Errand *errand,
                  void (*on_ready)(void *waiter), void *waiter);
