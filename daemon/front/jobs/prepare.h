// The first stage of a job: parsing and checking the request, planning the work, and reserving all
// the shared memory that the job will need. These functions may run on any thread.
#pragma once

#include "daemon/front/jobs/job.h"
#include "daemon/front/jobs/request.h"

// True if preparing the job could block the event loop for long, and so belongs on the thread pool.
bool is_slow_to_prepare(const Job *job, const JobHttpRequestView *request);

// Parses, checks and plans a job's request. Before the call, the job's plan must have the back end
// that `backend=auto` stands for.
bool job_prepare(Job *job, const JobHttpRequestView *request, Error *error);

// Takes back a job_prepare that has failed with the plan's `needs_thread`, so that it can be
// repeated.
void job_discard_plan(Job *job);
