// gaussian: one pass along the rows and one down the columns, with nothing rounded between them.
#include "base/size.h"
#include "kernels/filter/planner.h"

const Field gaussian_fields[] = {
    {"sigma", "the standard deviation, in pixels", FIELD_NUMBER, .applies = "to op=gaussian",
     .max = INFINITY, .per_axis = true},
    {"size", "the window's length", FIELD_NUMBER, .applies = "to op=gaussian", .min = 1,
     .max = INFINITY, .whole = true, .per_axis = true},
    {0},
};

static bool read_window(Planner *planner, double sigma[2]) {
    const FieldValue *given_sigma = fields_require(planner->fields, "sigma", planner->error);
    const FieldValue *given_size = fields_use(planner->fields, "size");
    double size[2];
    if (!given_sigma || !read_per_axis(planner, given_sigma, 0, sigma) ||
        !read_per_axis(planner, given_size, 1, size))
        return false;
    for (int i = 0; i < 2; i++) {
        if (!given_size->given)
            size[i] = 2 * floor(4 * sigma[i] + 0.5) + 1;
        else if (fmod(size[i], 2) == 0)
            return fail_invalid(planner->error, "size", "A Gaussian's `size` must be odd, not %g.",
                                size[i]);
    }
    return set_window(planner, given_size->given ? "size" : "sigma", size, false);
}

static bool add_smoothing(Planner *planner, Pass pass, int size, double sigma) {
    double *weights = add_pass(planner, pass, 2 * size + 1), total = 0;
    if (!weights)
        return false;
    for (int i = 0, distance = -(size / 2); i < size; i++, distance++)
        total += weights[i] = distance ? exp(-0.5 * (distance / sigma) * (distance / sigma)) : 1;
    double *sums = weights + size;
    sums[0] = 0;
    for (int i = 0; i < size; i++)
        sums[i + 1] = sums[i] + (weights[i] /= total);
    return true;
}

static Axis untouched(int64_t length) {
    return (Axis){.inputs = length, .outputs = length, .stride = 1, .size = 1};
}

bool plan_gaussian(Planner *planner) {
    double sigma[2];
    if (!read_window(planner, sigma) || add_output(planner, "result") == BUFFER_NONE)
        return false;
    const Pass *whole = &planner->whole;
    if (whole->y.size == 1)
        return add_smoothing(planner, *whole, whole->x.size, sigma[HORIZONTAL]);
    Pass along = *whole, down = *whole;
    along.y = untouched(whole->y.inputs);
    down.x = untouched(whole->x.outputs);
    along.to = down.from = needs_float64(whole) ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    along.targets[0] = down.source = BUFFER_SCRATCH;
    return plan_scratch(planner->plan, size_multiply(output_values(&along), dtype_size(along.to)),
                        planner->error) &&
           add_smoothing(planner, along, whole->x.size, sigma[HORIZONTAL]) &&
           add_smoothing(planner, down, whole->y.size, sigma[VERTICAL]);
}
