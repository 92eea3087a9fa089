// POST /v1/filter: the fields and the planning that all filter ops have in common.
#include "jobs/filter/steps.h"

static const RequestFieldSpec fields[] = {
    {"input", "a signal, an image or a stack of images", FIELD_ARRAY, .required = true},
    {"steps", "filters to run one after the other, each an object with `op` and its fields",
     FIELD_LIST},
    {"keep_alpha", "leave the last channel unfiltered", FIELD_FLAG, .has_no_default = true},
    {0},
};

static bool read_shape(FilterPlanner *planner) {
    const Shape *shape = &planner->shape;
    size_t channels = shape->rank > 2 ? shape->axes[shape->rank - 1] : 1;
    if (shape->rank < 1 || shape->rank > 4 || !shape_count(shape) || channels > MAX_CHANNELS) {
        error_set(planner->error, ERROR_SHAPE_MISMATCH,
                  "`input` has shape %s. It must be [n], [height, width], "
                  "[height, width, channels] or [count, height, width, channels], "
                  "with 1 to %d channels and no empty axis.",
                  shape_text(shape).text, MAX_CHANNELS);
        return error_blame(planner->error, "input");
    }
    const size_t *image = shape->axes + (shape->rank == 4);
    planner->is_signal = shape->rank == 1;
    planner->step.pass = identity_pass(
        shape->rank == 4 ? (int64_t)shape->axes[0] : 1, planner->is_signal ? 1 : (int64_t)image[0],
        (int64_t)image[!planner->is_signal], (int)channels, planner->input_dtype);
    return true;
}

static bool plan_alpha(FilterPlanner *planner, bool by_default) {
    const RequestFieldValue *keep = fields_use(planner->fields, "keep_alpha");
    ImageFilterSpec *alpha = &planner->alpha;
    if (!(keep->given ? keep->flag : by_default))
        return true;
    if (alpha->pass.channels < 2)
        return fail_invalid(planner->error, "keep_alpha",
                            "`keep_alpha` needs an input of 2 to 4 channels.");
    alpha->pass.kind = PASS_ALPHA;
    alpha->pass.to = planner->step.pass.to;
    memcpy(alpha->targets, planner->step.targets, sizeof alpha->targets);
    filter_add_node(&planner->plan->graph, alpha, NULL, 0);
    return true;
}

static bool plan_filter(JobPlan *plan, RequestFieldValues *given, Error *error) {
    RequestFieldValue *input = fields_use(given, "input");
    Dtype dtype = working_dtype(input->array.dtype);
    FilterPlanner planner = {.plan = plan,
                             .job_fields = given,
                             .fields = given,
                             .error = error,
                             .shape = shape_as_line(input),
                             .input_dtype = dtype,
                             .result_dtype = dtype,
                             .last_dtype = dtype};
    if (!read_shape(&planner) || !plan_input(plan, input, dtype, &planner.step.source, error))
        return false;
    planner.alpha = planner.step;
    return plan_steps(&planner) && plan_alpha(&planner, input->array.has_alpha);
}

const JobKindDescriptor filter_job = {
    .name = "filter",
    .help = "Filter a signal, an image or a stack of images",
    .example = "{\"input\": [[1, 2, 3], [4, 9, 6]], \"op\": \"gaussian\", \"sigma\": 0.4}",
    .fields = (const RequestFieldSpec *const[]){fields, STEP_FIELDS NULL},
    .main_field = "input",
    .answers_with_arrays = true,
    .plan = plan_filter,
    .driver = &sliced_driver,
};
