// Plans the filter op gaussian. Its `size` field is declared with the box op, in windows.c.
#include "jobs/filter/planner.h"

const RequestFieldSpec gaussian_fields[] = {
    {"sigma", "the standard deviation, in pixels", FIELD_NUMBER, .applies = "to op=gaussian",
     .max = INFINITY, .per_axis = true, .has_no_default = true},
    {0},
};

static double weigh_by_bell(int distance, double sigma) {
    return distance ? exp(-0.5 * (distance / sigma) * (distance / sigma)) : 1;
}

bool plan_gaussian(FilterPlanner *planner) {
    const RequestFieldValue *given_sigma = fields_require(planner->fields, "sigma", planner->error);
    const RequestFieldValue *given_size = fields_use(planner->fields, "size");
    double sigma[2], size[2];
    if (!given_sigma || !read_per_axis(planner, given_sigma, 0, sigma) ||
        !read_per_axis(planner, given_size, 1, size) ||
        (given_size->given && !check_odd(planner, size)))
        return false;
    for (int i = 0; i < 2 && !given_size->given; i++)
        size[i] = 2 * floor(4 * sigma[i] + 0.5) + 1;
    return set_window(planner, given_size->given ? "size" : "sigma", size, false) &&
           add_separable(planner, weigh_by_bell, sigma);
}
