// The helpers with which each filter op converts its request fields into graph nodes. To add an op,
// add a file in ops/ and an entry in FILTER_OPS.
#pragma once

#include "jobs/kind.h"
#include "kernels/filter/node.h"

#define FILTER_OPS(X)                                                                              \
    X(correlate) X(convolve) X(gaussian) X(box) X(minimum) X(maximum) X(median) X(gradient)

enum { VERTICAL, HORIZONTAL };
enum { MAX_WINDOW = 4095, MAX_FILTER_STEPS = 32 };

// The state of planning a filter job, one step after the other.
typedef struct {
    JobPlan *plan;
    // The fields of the whole request, and the fields of the present filter step.
    RequestFieldValues *job_fields, *fields;
    Error *error;
    Shape shape;    // the shape of the input array
    bool is_signal; // the input has one axis, and is planned as an image of one row
    Dtype input_dtype;
    Dtype result_dtype; // the output's type, unless the request gives a `dtype`
    Dtype last_dtype;   // the `dtype` of the last filter step, or else the input's type
    // Whether the present filter step is the last, and whether the step has its own `dtype` field.
    bool is_last, has_own_dtype;
    ImageFilterSpec step; // the filter step that is being planned
    // The filter that copies the alpha channel from the input to the output of the filter steps so
    // far.
    ImageFilterSpec alpha;
} FilterPlanner;

// Adds the present filter step to the graph.
typedef bool PlanStep(FilterPlanner *planner);

#define DECLARE_FILTER_OP(name)                                                                    \
    extern const RequestFieldSpec name##_fields[];                                                 \
    PlanStep plan_##name;
FILTER_OPS(DECLARE_FILTER_OP)

// Reads a per-axis field into `pair` as [vertical, horizontal]. A one-dimensional signal gets
// `for_signal` as its vertical value.
bool read_per_axis(FilterPlanner *planner, const RequestFieldValue *value, double for_signal,
                   double pair[2]);

// Sets the step's window size, and from that the output's shape. An error names `field` as its
// cause.
bool set_window(FilterPlanner *planner, const char *field, const double size[2], bool is_flipped);

// Allocates the tensor that the present filter step writes as its target `index`: an output of the
// job for the last step, and otherwise a temporary.
bool add_target(FilterPlanner *planner, int index, const char *name);
// Allocates the output tensor of a filter step that has only one, by add_target.
bool add_result(FilterPlanner *planner);

// Allocates the step's output, and adds the step to the graph as a separable filter (see
// filter_add_separable).
bool add_separable(FilterPlanner *planner, WeightFunction *weigh, const double parameters[2]);

// Returns a field from the present filter step. If the step does not give it and `inherits` is
// true, returns the job's field of that name.
const RequestFieldValue *step_setting(FilterPlanner *planner, const char *name, bool inherits);

bool check_odd(FilterPlanner *planner, const double size[2]);
bool refuse_renormalize(FilterPlanner *planner);
