// What each value of a filter's `op` uses to turn its fields into nodes. A new one is a file in
// ops/ and a row of FILTER_OPS.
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
    Fields *job_fields, *fields; // the second are the present step's
    Error *error;
    Shape shape;    // of the input
    bool is_signal; // the input has one axis, and is planned as an image of one row
    Dtype input_dtype;
    Dtype result_dtype;          // unless a `dtype` is given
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

// A per-axis field as [vertical, horizontal]. A signal has `for_signal` as its vertical value.
bool read_per_axis(FilterPlanner *planner, const FieldValue *value, double for_signal,
                   double pair[2]);

// Sets the step's window, and with it the output's shape. An error blames `field`.
bool set_window(FilterPlanner *planner, const char *field, const double size[2], bool is_flipped);

// Gives the step its target `index`: an output of the job after the last step, and else a
// temporary.
bool add_target(FilterPlanner *planner, int index, const char *name);
bool add_result(FilterPlanner *planner); // the same for a step with a single target

// Adds the step's result, and the step as a separable filter (see filter_add_separable).
bool add_separable(FilterPlanner *planner, WeightFunction *weigh, const double parameters[2]);

// The step's own field if that is given or `inherits` is false, and else the job's field.
const FieldValue *step_setting(FilterPlanner *planner, const char *name, bool inherits);

// The array's shape; but a single row or column of CSV has one axis, since CSV cannot say so
// itself.
Shape shape_as_line(const FieldValue *value);

bool check_odd(FilterPlanner *planner, const double size[2]);
bool refuse_renormalize(FilterPlanner *planner);
