// What a filter op uses to turn its fields into passes. A new op is a file in ops/ and a row here.
#pragma once

#include "kernels/filter/pass.h"
#include "kernels/job.h"

#define FILTER_OPS(X) X(correlate) X(convolve) X(gaussian) X(gradient)

enum { VERTICAL, HORIZONTAL };
enum { LARGEST_WINDOW = 4095 };

typedef struct {
    Plan *plan;
    Fields *fields;
    Error *error;
    Shape shape;    // of the input
    bool is_signal; // which is planned as an image of one row
    Pass whole;     // the op as if it were one pass, from the input to output 0
    Pipeline pipeline;
    double *weights;
    int weight_count;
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

// Adds an output with the type and shape of `whole`, and returns its buffer; or BUFFER_NONE.
int add_output(Planner *planner, const char *name);

// Adds a pass, and returns room for its weights; or NULL.
double *add_pass(Planner *planner, Pass pass, int weights);

bool refuse_renormalize(Planner *planner);
