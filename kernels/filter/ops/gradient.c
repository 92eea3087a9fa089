// gradient: up to four outputs from one pass.
#include "kernels/filter/passes.h"
#include "kernels/filter/planner.h"

static const char *const operators[] = {"central", "sobel", "scharr", NULL};
static const double weights_across[][3] = {{0, 1, 0}, {1, 2, 1}, {3, 10, 3}};
static const char *const output_names[] = {"gx", "gy", "magnitude", "orientation", NULL};

const Field gradient_fields[] = {
    {"operator", "how to smooth across the difference", FIELD_CHOICE, .applies = "to op=gradient",
     .choices = operators},
    {"outputs", "which arrays to give", FIELD_CHOICES, .applies = "to op=gradient",
     .choices = output_names},
    {"signed", "false folds the orientation into [0, pi)", FIELD_FLAG,
     .applies = "to op=gradient, with orientation among its outputs", .fallback = true},
    {0},
};

static unsigned chosen_outputs(Planner *planner) {
    const FieldValue *outputs = fields_use(planner->fields, "outputs");
    return outputs->given                         ? outputs->chosen
           : planner->plan->format->holds_several ? 0xF
                                                  : 1 << GRADIENT_MAGNITUDE;
}

// An image file shows a magnitude in the input's type. Anything else would be clipped unseen.
static Dtype default_dtype(const Planner *planner, unsigned chosen) {
    Dtype from = planner->whole.from;
    if (planner->plan->format->is_image && chosen == 1 << GRADIENT_MAGNITUDE)
        return from;
    return from == DTYPE_FLOAT64 || from == DTYPE_INT32 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
}

bool plan_gradient(Planner *planner) {
    Pass *whole = &planner->whole;
    if (whole->border == BORDER_RENORMALIZE)
        return refuse_renormalize(planner);
    if (planner->is_signal)
        return fail(planner->error, ERROR_SHAPE_MISMATCH,
                    "A gradient needs an image. For a signal use op=correlate with kernel=-1,0,1.");
    if (!set_window(planner, "op", (double[]){3, 3}, false))
        return false;
    unsigned chosen = chosen_outputs(planner);
    whole->kind = PASS_gradient;
    whole->is_signed =
        !(chosen >> GRADIENT_ORIENTATION & 1) || fields_use(planner->fields, "signed")->flag;
    if (!fields_use(planner->fields, "dtype")->given)
        whole->to = default_dtype(planner, chosen);
    for (int i = 0; i < MAX_OUTPUTS; i++) {
        whole->targets[i] = BUFFER_NONE;
        if (chosen >> i & 1 &&
            (whole->targets[i] = add_output(planner, output_names[i])) == BUFFER_NONE)
            return false;
    }
    double *weights = add_pass(planner, *whole, 3);
    if (weights)
        memcpy(weights, weights_across[fields_use(planner->fields, "operator")->choice],
               sizeof *weights_across);
    return weights != NULL;
}
