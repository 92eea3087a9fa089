// Plans a filter job's single `op`, or its list of `steps`, each of which reads the output of the
// step before.
#pragma once

#include "jobs/filter/planner.h"

// The tables of the fields that a filter step may have. The job accepts these fields at its top
// level too.
#define OP_FIELDS(name) name##_fields,
#define STEP_FIELDS step_fields, FILTER_OPS(OP_FIELDS)
extern const RequestFieldSpec step_fields[];

void describe_step_fields(RequestFieldValues *fields);
bool plan_steps(FilterPlanner *planner);

// The type in which filters read an input of type `input`, which is also the default type of their
// output.
Dtype working_dtype(Dtype input);
