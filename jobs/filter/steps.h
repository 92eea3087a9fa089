// Plans a filter's one op, or its `steps`, each from the output of the one before.
#pragma once

#include "jobs/filter/planner.h"

// The fields that a step may have. The job has them too.
#define OP_FIELDS(name) name##_fields,
#define STEP_FIELDS step_fields, FILTER_OPS(OP_FIELDS)
extern const Field step_fields[];

void describe_step_fields(Fields *fields);
bool plan_steps(FilterPlanner *planner);

// The type in which filters see an input, and by default give their output.
Dtype working_dtype(Dtype input);
