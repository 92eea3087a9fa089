// POST /v1/filter: what all ops have in common.
#include <float.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "kernels/filter/cost.h"
#include "kernels/filter/steps.h"

enum { SCRATCH_ALIGNMENT = 256 };

static const Field fields[] = {
    {"input", "a signal, an image or a stack of images", FIELD_ARRAY, .required = true},
    {"steps", "filters to run one after the other, each an object with `op` and its fields",
     FIELD_LIST},
    {"keep_alpha", "leave the last channel unfiltered", FIELD_FLAG, .has_no_default = true},
    {0},
};

static bool read_shape(Planner *planner) {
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
    planner->whole = planner->alpha = pass_over(
        shape->rank == 4 ? (int64_t)shape->axes[0] : 1, planner->is_signal ? 1 : (int64_t)image[0],
        (int64_t)image[!planner->is_signal], (int)channels, planner->input_dtype, BUFFER_INPUT);
    return true;
}

static bool plan_alpha(Planner *planner, bool by_default) {
    const FieldValue *keep = fields_use(planner->fields, "keep_alpha");
    Pass pass = planner->alpha;
    if (!(keep->given ? keep->flag : by_default))
        return true;
    if (pass.channels < 2)
        return fail_invalid(planner->error, "keep_alpha",
                            "`keep_alpha` needs an input of 2 to 4 channels.");
    pass.kind = PASS_ALPHA;
    pass.to = planner->whole.to;
    memcpy(pass.targets, planner->whole.targets, sizeof pass.targets);
    return add_pass(planner, pass, 0) != NULL;
}

static void cut_into_slices(Pipeline *pipeline, Backend backend, size_t *slices) {
    double total = 0;
    *slices = 0;
    for (Pass *pass = pipeline->passes; pass < pipeline->passes + pipeline->count; pass++) {
        double cost = cost_of(pass, backend);
        *slices += pass->pieces[backend] = (size_t)ceil(cost);
        total += cost;
    }
    pipeline->in_one_slice[backend] = total <= 1;
    if (pipeline->in_one_slice[backend])
        *slices = 1;
}

static bool reserve_scratch(Planner *planner) {
    size_t bytes = 0;
    for (int i = 0; i < SCRATCH_BUFFERS; i++) {
        planner->pipeline.scratch_offsets[i] = bytes;
        bytes = size_add(bytes, round_up(planner->scratch_bytes[i], SCRATCH_ALIGNMENT));
    }
    return plan_scratch(planner->plan, bytes, planner->error);
}

// As a float such a weight would be infinite, or zero and so turn an infinity into NaN.
static void use_double_for_extreme_weights(Pipeline *pipeline, const double *weights) {
    Pass *pass = pipeline->passes + pipeline->count - 1;
    for (int i = pipeline->weight_count - 1; i >= 0; i--) {
        while (pass->y.weights > i)
            pass--;
        pass->in_double |=
            fabs(weights[i]) > FLT_MAX || (weights[i] != 0 && fabs(weights[i]) < FLT_MIN);
    }
}

static bool share_pipeline(Planner *planner) {
    Plan *plan = planner->plan;
    Pipeline *pipeline = &planner->pipeline;
    use_double_for_extreme_weights(pipeline, planner->weights);
    for (Backend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        cut_into_slices(pipeline, backend, &plan->slices[backend]);
    size_t count = (size_t)pipeline->weight_count,
           weight_bytes = count * (sizeof(double) + sizeof(float));
    Pipeline *shared = plan_share(plan, sizeof *shared + weight_bytes, planner->error);
    if (!shared)
        return false;
    *shared = *pipeline;
    float *rounded = mempcpy(shared + 1, planner->weights, count * sizeof(double));
    for (size_t i = 0; i < count; i++)
        rounded[i] = (float)planner->weights[i];
    plan->task.inputs[1] = lease_region(plan->lease, shared + 1, weight_bytes);
    return true;
}

static void release_planner(Planner *planner) {
    free(planner->weights);
}

static bool plan_filter(Plan *plan, Fields *given, Error *error) {
    FieldValue *input = fields_use(given, "input");
    Dtype dtype = working_dtype(input->array.dtype);
    CLEANUP(release_planner)
    Planner planner = {.plan = plan,
                       .job_fields = given,
                       .fields = given,
                       .error = error,
                       .shape = shape_as_line(input),
                       .input_dtype = dtype,
                       .result_dtype = dtype,
                       .last_dtype = dtype};
    return read_shape(&planner) && plan_steps(&planner) &&
           plan_alpha(&planner, input->array.has_alpha) && reserve_scratch(&planner) &&
           share_pipeline(&planner) && plan_input(plan, 0, input, dtype, error);
}

const JobKind filter_job = {
    .name = "filter",
    .help = "Filter a signal, an image or a stack of images",
    .example = "{\"input\": [[1, 2, 3], [4, 9, 6]], \"op\": \"gaussian\", \"sigma\": 0.4}",
    .fields = (const Field *const[]){fields, STEP_FIELDS NULL},
    .main_field = "input",
    .answers_with_arrays = true,
    .plan = plan_filter,
    .driver = &sliced_driver,
};
