#include "kernels/filter/planner.h"

#include <stdlib.h>

#include "base/size.h"
#include "kernels/filter/strips.h"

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
        if (places < 1) {
            error_set(planner->error, ERROR_SHAPE_MISMATCH,
                      "With border=valid the window must fit the input, but it is %d long on an "
                      "axis of %lld.",
                      axis->size, (long long)axis->inputs);
            return error_blame(planner->error, field);
        }
        axis->outputs = outputs_within(axis, places);
    }
    return true;
}

static void need_scratch(Planner *planner, int buffer, size_t values, size_t value_size) {
    size_t *bytes = &planner->scratch_bytes[buffer - BUFFER_SCRATCH];
    *bytes = MAX(*bytes, size_multiply(values, value_size));
}

int add_scratch(Planner *planner, const Pass *pass, int one, int other) {
    int buffer = BUFFER_SCRATCH;
    while (buffer == one || buffer == other)
        buffer++;
    need_scratch(planner, buffer, output_pixels(pass), pass->channels * dtype_size(pass->to));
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

bool is_one_row(const Pass *pass) {
    return pass->y.inputs == 1 && pass->y.size == 1;
}

bool needs_double(const Planner *planner, const Pass *pass, int terms) {
    bool has_16_bits = dtype_size(pass->to) == 2 || dtype_size(planner->last_dtype) == 2;
    return float_for(pass->from, pass->to) == DTYPE_FLOAT64 ||
           terms > (has_16_bits ? MAX_FLOAT_TERMS_FOR_16_BITS : MAX_FLOAT_TERMS);
}

double *add_pass(Planner *planner, Pass pass, int weights) {
    Pipeline *pipeline = &planner->pipeline;
    double *grown = reallocarray(
        planner->weights, (size_t)pipeline->weight_count + (size_t)weights + 1, sizeof(double));
    if (!grown)
        return (void)fail_no_memory(planner->error), NULL;
    planner->weights = grown;
    pass.y.weights = pass.x.weights = pipeline->weight_count;
    pipeline->weight_count += weights;
    if (pass.direction == BOTH_WAYS && is_one_row(&pass))
        pass.direction = ALONG;
    pass.in_double |=
        needs_double(planner, &pass, pass.kind == PASS_CORRELATE ? pass.y.size * pass.x.size : 1);
    size_t lines = (size_t)(pass.images * (pass.direction == DOWN ? pass.x.inputs : pass.y.inputs));
    if (planner->plan->backend != BACKEND_CPU)
        need_scratch(planner, BUFFER_SUMMARY,
                     size_multiply(lines, 2 * (size_t)summary_length(&pass)),
                     pass.channels * (pass.in_double ? sizeof(double) : sizeof(float)));
    pipeline->passes[pipeline->count++] = pass;
    return grown + pass.x.weights;
}

Axis untouched(int64_t length) {
    return (Axis){.inputs = length, .outputs = length, .stride = 1, .size = 1};
}

const FieldValue *step_setting(Planner *planner, const char *name, bool counts) {
    const FieldValue *own = fields_use(planner->fields, name);
    return own->given || !counts ? own : fields_use(planner->job_fields, name);
}

Pass pass_over(int64_t images, int64_t height, int64_t width, int channels, Dtype dtype,
               int source) {
    return (Pass){.kind = PASS_CORRELATE,
                  .from = dtype,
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
                        "This op's `size` must be odd, so that its window has a middle, not %g.",
                        size[fmod(size[VERTICAL], 2) == 1]);
}

bool refuse_renormalize(Planner *planner) {
    return fail_invalid(planner->error, "border",
                        "border=renormalize is for op=gaussian and op=box.");
}
