// What a filter op uses to turn its fields into passes. A new op is a file in ops/ and a row here.
#pragma once

#include "kernels/filter/pass.h"
#include "kernels/job.h"

#define FILTER_OPS(X)                                                                              \
    X(correlate) X(convolve) X(gaussian) X(box) X(minimum) X(maximum) X(median) X(gradient)

enum { VERTICAL, HORIZONTAL };
enum { LARGEST_WINDOW = 4095 };

typedef struct {
    Plan *plan;
    Fields *job_fields, *fields; // the second are the present step's
    Error *error;
    Shape shape;    // of the input
    bool is_signal; // which is planned as an image of one row
    Dtype input_dtype;
    Dtype result_dtype;          // unless a `dtype` is given
    Dtype last_dtype;            // the last step's `dtype`, or else the input's
    bool is_last, has_own_dtype; // of the present step
    Pass whole;                  // that step, as if it were one pass
    Pass alpha;                  // from the input to where the steps so far have their centres
    size_t scratch_bytes[SCRATCH_BUFFERS];
    Pipeline pipeline;
    double *weights;
} Planner;

typedef bool PlanOp(Planner *planner);

#define DECLARE_OP(name)                                                                           \
    extern const Field name##_fields[];                                                            \
    PlanOp plan_##name;
FILTER_OPS(DECLARE_OP)

// A per-axis field as [vertical, horizontal]. A signal has `for_signal` as its vertical value.
bool read_per_axis(Planner *planner, const FieldValue *value, double for_signal, double pair[2]);

// Sets the window of `whole`, and with it the output's shape. `field` is what set the window.
bool set_window(Planner *planner, const char *field, const double size[2], bool is_flipped);

// Adds an output with the type and shape of `whole`, and returns its buffer; or BUFFER_NONE. Before
// the last step it is a scratch buffer.
int add_output(Planner *planner, const char *name);
bool add_result(Planner *planner); // as the one target of `whole`

// A scratch buffer for the pass's output, other than these two.
int add_scratch(Planner *planner, const Pass *pass, int one, int other);

// Whether the pass must take a sum of so many terms in double.
bool needs_double(const Planner *planner, const Pass *pass, int terms);
bool is_one_row(const Pass *pass);

// Adds a pass, and returns room for its weights; or NULL.
double *add_pass(Planner *planner, Pass pass, int weights);

// Adds the result, and passes that apply the window down the columns and then along the rows, with
// nothing rounded to an integer between them. `weigh`, if any, gets each axis's parameter, and its
// weights are scaled to sum to 1.
typedef double Weigh(int distance, double parameter);
bool add_separable(Planner *planner, Weigh *weigh, const double parameters[2]);

// The step's field if it is given; else the job's, where that `counts`.
const FieldValue *step_setting(Planner *planner, const char *name, bool counts);

Axis untouched(int64_t length);

// A pass that leaves such images as they are, and has no target yet.
Pass pass_over(int64_t images, int64_t height, int64_t width, int channels, Dtype dtype,
               int source);

// The floating-point type that is wide enough to stand between these two.
Dtype float_for(Dtype from, Dtype to);

// The array's shape, but one axis for one row or column of CSV, which cannot say so itself.
Shape shape_as_line(const FieldValue *value);

bool check_odd(Planner *planner, const double size[2]);
bool refuse_renormalize(Planner *planner);
