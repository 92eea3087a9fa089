// box, minimum, maximum and median: the ops that take nothing but a window's size.
#include "kernels/filter/planner.h"

enum { LARGEST_MEDIAN = 127 };

const Field box_fields[] = {
    {"size", "the window's length", FIELD_NUMBER,
     .applies = "to op=gaussian, box, minimum, maximum and median", .min = 1, .max = INFINITY,
     .whole = true, .per_axis = true, .has_no_default = true},
    {0},
};
const Field minimum_fields[] = {{0}}, maximum_fields[] = {{0}}, median_fields[] = {{0}};

static bool read_size(Planner *planner, PassKind kind, double size[2]) {
    if (kind != PASS_MEAN && planner->whole.border == BORDER_RENORMALIZE)
        return refuse_renormalize(planner);
    planner->whole.kind = kind;
    const FieldValue *given = fields_require(planner->fields, "size", planner->error);
    return given && read_per_axis(planner, given, 1, size);
}

static bool plan_by_axes(Planner *planner, PassKind kind) {
    double size[2] = {0};
    return read_size(planner, kind, size) && set_window(planner, "size", size, false) &&
           add_separable(planner, NULL, (double[]){0, 0});
}

bool plan_box(Planner *planner) {
    return plan_by_axes(planner, PASS_MEAN);
}

bool plan_minimum(Planner *planner) {
    return plan_by_axes(planner, PASS_MINIMUM);
}

bool plan_maximum(Planner *planner) {
    return plan_by_axes(planner, PASS_MAXIMUM);
}

bool plan_median(Planner *planner) {
    double size[2] = {0};
    if (!read_size(planner, PASS_MEDIAN, size) || !check_odd(planner, size))
        return false;
    if (fmax(size[VERTICAL], size[HORIZONTAL]) > LARGEST_MEDIAN) {
        error_set_too_large(planner->error, LARGEST_MEDIAN, "A median's `size` may be up to %d.",
                            LARGEST_MEDIAN);
        return error_blame(planner->error, "size");
    }
    return set_window(planner, "size", size, false) && add_result(planner) &&
           add_pass(planner, planner->whole, 0);
}
