#include "kernels/filter/planner.h"

#include <stdlib.h>

#include "base/size.h"

bool read_per_axis(Planner *planner, const FieldValue *value, double for_signal, double pair[2]) {
    pair[VERTICAL] = planner->is_signal ? for_signal : value->per_axis[VERTICAL];
    pair[HORIZONTAL] = value->per_axis[HORIZONTAL];
    return !(planner->is_signal && value->is_pair) ||
           fail_invalid(planner->error, value->field->name,
                        "A signal has one axis, so `%s` must be one number.", value->field->name);
}

bool set_window(Planner *planner, const char *field, const double size[2], bool is_flipped) {
    Pass *whole = &planner->whole;
    Axis *axes[] = {&whole->y, &whole->x};
    for (int i = 0; i < 2; i++) {
        Axis *axis = axes[i];
        if (size[i] > LARGEST_WINDOW) {
            error_set_too_large(planner->error, LARGEST_WINDOW,
                                "`%s` makes a window of %g along an axis, which may have %d.",
                                field, size[i], LARGEST_WINDOW);
            return error_blame(planner->error, field);
        }
        axis->size = (int)size[i];
        axis->centre = (axis->size - is_flipped) / 2;
        axis->before = whole->border == BORDER_VALID ? 0 : axis->centre;
        int64_t places = axis->inputs - (whole->border == BORDER_VALID ? axis->size - 1 : 0);
        if (places < 1)
            return fail(planner->error, ERROR_SHAPE_MISMATCH,
                        "With border=valid the window must fit the input, but it is %d long on an "
                        "axis of %lld.",
                        axis->size, (long long)axis->inputs);
        axis->outputs = (places - 1) / axis->stride + 1;
    }
    return true;
}

int add_output(Planner *planner, const char *name) {
    Shape shape = planner->shape;
    int horizontal = shape.rank == 4 ? 2 : shape.rank > 1;
    shape.axes[horizontal] = (size_t)planner->whole.x.outputs;
    if (horizontal)
        shape.axes[horizontal - 1] = (size_t)planner->whole.y.outputs;
    if (!plan_output(planner->plan, name, planner->whole.to, shape, planner->error))
        return BUFFER_NONE;
    return (int)planner->plan->output_count - 1;
}

double *add_pass(Planner *planner, Pass pass, int weights) {
    double *grown = reallocarray(
        planner->weights, (size_t)planner->weight_count + (size_t)weights + 1, sizeof(double));
    if (!grown)
        return (void)fail_no_memory(planner->error), NULL;
    planner->weights = grown;
    pass.weights = planner->weight_count;
    planner->weight_count += weights;
    planner->pipeline.passes[planner->pipeline.count++] = pass;
    return grown + pass.weights;
}

bool refuse_renormalize(Planner *planner) {
    return fail_invalid(planner->error, "border",
                        "border=renormalize is for op=gaussian, whose weights are all positive.");
}
