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
    Fields *job_fields, *fields; // the whole request's, and the present step's
    Error *error;
    Shape shape;    // of the input
    bool is_signal; // the input has one axis, and is planned as an image of one row
    Dtype input_dtype;
    Dtype result_dtype;          // the output's type, unless a `dtype` is given
    Dtype last_dtype;            // the last step's `dtype`, or else the input's
    bool is_last, has_own_dtype; // of the present step
    Filter step;                 // the present step
    Filter alpha; // copies the alpha channel from the input to the output of the steps so far
} FilterPlanner;

// Adds the present step to the graph.
typedef bool PlanStep(FilterPlanner *planner);

#define DECLARE_FILTER_OP(name)                                                                    \
    extern const Field name##_fields[];                                                            \
    PlanStep plan_##name;
FILTER_OPS(DECLARE_FILTER_OP)

// Reads a per-axis field into `pair` as [vertical, horizontal]. A one-dimensional signal gets
// `for_signal` as its vertical value.
bool read_per_axis(FilterPlanner *planner, const FieldValue *value, double for_signal,
                   double pair[2]);

// Sets the step's window size, and from that the output's shape. An error names `field` as its
// cause.
bool set_window(FilterPlanner *planner, const char *field, const double size[2], bool is_flipped);

// Allocates the tensor that the step writes as its target `index`: an output of the job for the
// last step, and otherwise a temporary.
bool add_target(FilterPlanner *planner, int index, const char *name);
bool add_result(FilterPlanner *planner); // add_target for a step with a single output

// Allocates the step's output, and adds the step to the graph as a separable filter (see
// filter_add_separable).
bool add_separable(FilterPlanner *planner, WeightFunction *weigh, const double parameters[2]);

// Returns a field from the present step. If the step does not give it and `inherits` is true,
// returns the job's field of that name.
const FieldValue *step_setting(FilterPlanner *planner, const char *name, bool inherits);

// Returns an array field's shape. A CSV with a single row or column counts as one-dimensional,
// since CSV has no other way to write a vector.
Shape shape_as_line(const FieldValue *value);

bool check_odd(FilterPlanner *planner, const double size[2]);
bool refuse_renormalize(FilterPlanner *planner);
