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

// A scratch buffer for the pass's output, other than these two.
static int add_scratch(Planner *planner, const Pass *pass, int one, int other) {
    int buffer = BUFFER_SCRATCH;
    while (buffer == one || buffer == other)
        buffer++;
    size_t *bytes = &planner->scratch_bytes[buffer - BUFFER_SCRATCH];
    *bytes = MAX(*bytes, size_multiply(output_values(pass), dtype_size(pass->to)));
    return buffer;
}

int add_output(Planner *planner, const char *name) {
    if (!planner->is_last)
        return add_scratch(planner, &planner->whole, planner->whole.source, BUFFER_NONE);
    Shape shape = planner->shape;
    int horizontal = shape.rank == 4 ? 2 : shape.rank > 1;
    shape.axes[horizontal] = (size_t)planner->whole.x.outputs;
    if (horizontal)
        shape.axes[horizontal - 1] = (size_t)planner->whole.y.outputs;
    if (!plan_output(planner->plan, name, planner->whole.to, shape, planner->error))
        return BUFFER_NONE;
    return (int)planner->plan->output_count - 1;
}

bool add_result(Planner *planner) {
    return (planner->whole.targets[0] = add_output(planner, "result")) != BUFFER_NONE;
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

// The running sums of the weights follow them, for `renormalize`.
static bool add_axis(Planner *planner, Pass pass, int size, Weigh *weigh, double parameter) {
    double *weights = add_pass(planner, pass, weigh ? 2 * size + 1 : 0), total = 0;
    if (!weights || !weigh)
        return weights != NULL;
    for (int i = 0; i < size; i++)
        total += weights[i] = weigh(i - size / 2, parameter);
    double *sums = weights + size;
    sums[0] = 0;
    for (int i = 0; i < size; i++)
        sums[i + 1] = sums[i] + (weights[i] /= total);
    return true;
}

static Axis untouched(int64_t length) {
    return (Axis){.inputs = length, .outputs = length, .stride = 1, .size = 1};
}

bool add_separable(Planner *planner, Weigh *weigh, const double parameters[2]) {
    const Pass *whole = &planner->whole;
    if (!add_result(planner))
        return false;
    if (whole->y.size == 1)
        return add_axis(planner, *whole, whole->x.size, weigh, parameters[HORIZONTAL]);
    Pass along = *whole, down = *whole;
    along.y = untouched(whole->y.inputs);
    down.x = untouched(whole->x.outputs);
    along.to = down.from = float_for(whole->from, whole->to);
    along.targets[0] = down.source = add_scratch(planner, &along, whole->source, whole->targets[0]);
    return add_axis(planner, along, whole->x.size, weigh, parameters[HORIZONTAL]) &&
           add_axis(planner, down, whole->y.size, weigh, parameters[VERTICAL]);
}

const FieldValue *step_setting(Planner *planner, const char *name, bool counts) {
    const FieldValue *own = fields_use(planner->fields, name);
    return own->given || !counts ? own : fields_use(planner->job_fields, name);
}

Pass pass_over(int64_t images, int64_t height, int64_t width, int channels, Dtype dtype,
               int source) {
    return (Pass){.from = dtype,
                  .to = dtype,
                  .images = images,
                  .channels = channels,
                  .y = untouched(height),
                  .x = untouched(width),
                  .source = source,
                  .targets = {BUFFER_NONE, BUFFER_NONE, BUFFER_NONE, BUFFER_NONE}};
}

Dtype float_for(Dtype from, Dtype to) {
    bool is_wide =
        from == DTYPE_FLOAT64 || from == DTYPE_INT32 || to == DTYPE_FLOAT64 || to == DTYPE_INT32;
    return is_wide ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
}

Shape shape_as_line(const FieldValue *value) {
    const Shape *shape = &value->array.shape;
    bool is_line = value->format == &csv_format && (shape->axes[0] == 1 || shape->axes[1] == 1);
    return is_line ? (Shape){1, {shape_count(shape)}} : *shape;
}

bool check_odd(Planner *planner, const double size[2]) {
    return (fmod(size[VERTICAL], 2) == 1 && fmod(size[HORIZONTAL], 2) == 1) ||
           fail_invalid(planner->error, "size",
                        "This op's `size` must be odd, so that its window has a middle.");
}

bool refuse_renormalize(Planner *planner) {
    return fail_invalid(planner->error, "border",
                        "border=renormalize is for op=gaussian and op=box.");
}
