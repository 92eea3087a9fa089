// Decides where each output of a planned job goes: into the store of kept arrays, or into the
// answer. The kept outputs are moved to the front of the plan's list, so that output i belongs to
// reservation i, and the answer holds the rest.
#pragma once

#include "daemon/front/jobs/job.h"
#include "daemon/front/jobs/request.h"

// True if the `store` field is one name for all outputs, so that the answer holds no values.
bool stores_every_output(const RequestFieldValue *store);

// Reserves the kept arrays that `store` names, settles the answer's format, and reserves the
// answer's memory. The job's kind must answer with arrays.
bool job_place_outputs(Job *job, const JobHttpRequestView *request, RequestFieldValues *fields,
                       Error *error);

// Returns the outputs whose values the job's answer holds, without `facts`.
ResponseArraysAndMetadata job_answered_outputs(const Job *job);
