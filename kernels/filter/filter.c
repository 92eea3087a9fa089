// POST /v1/filter: what all ops have in common.
#include "base/cleanup.h"
#include "base/size.h"
#include "kernels/filter/planner.h"

#define OP_NAME(name) #name,
#define OP_FIELDS(name) name##_fields,
#define OP_PLANNER(name) plan_##name,

enum { MOST_CHANNELS = 4, COST_OF_A_VALUE = 8, COST_OF_A_BORDER_VALUE = 30, NARROWEST_ROW = 16 };

static const char *const op_names[] = {FILTER_OPS(OP_NAME) NULL};
static PlanOp *const op_planners[] = {FILTER_OPS(OP_PLANNER)};
static const char *const borders[] = {"reflect",  "mirror", "nearest",     "wrap",
                                      "constant", "valid",  "renormalize", NULL};
static const char *const dtype_choices[] = {"uint8",   "uint16",  "int16", "int32",
                                            "float32", "float64", NULL};
static const Dtype dtypes[] = {DTYPE_UINT8, DTYPE_UINT16,  DTYPE_INT16,
                               DTYPE_INT32, DTYPE_FLOAT32, DTYPE_FLOAT64};

// Multiplications that one slice may make.
static const double slice_costs[BACKEND_COUNT] = {[BACKEND_CUDA] = 4e9, [BACKEND_CPU] = 2e8};

static const Field fields[] = {
    {"input", "a signal, an image or a stack of images", FIELD_ARRAY, .required = true},
    {"op", "the filter", FIELD_CHOICE, .required = true, .choices = op_names},
    {"border", "what lies outside the input", FIELD_CHOICE, .choices = borders},
    {"fill", "the value outside", FIELD_NUMBER, .applies = "with border=constant"},
    {"stride", "keep every so-many-th output", FIELD_NUMBER, .fallback = 1, .min = 1,
     .max = INT32_MAX, .whole = true, .per_axis = true},
    {"keep_alpha", "leave the last channel unfiltered", FIELD_FLAG},
    {"dtype", "the output's type", FIELD_CHOICE, .choices = dtype_choices},
    {0},
};

static Dtype working_dtype(Dtype input) {
    for (size_t i = 0; i < LENGTH(dtypes); i++)
        if (dtypes[i] == input)
            return input;
    return input == DTYPE_BOOL        ? DTYPE_UINT8
           : dtype_kind(input) == 'f' ? DTYPE_FLOAT32
                                      : DTYPE_FLOAT64;
}

static bool read_shape(Planner *planner) {
    const Shape *shape = &planner->shape;
    Pass *whole = &planner->whole;
    size_t channels = shape->rank > 2 ? shape->axes[shape->rank - 1] : 1;
    if (shape->rank < 1 || shape->rank > 4 || !shape_count(shape) || channels > MOST_CHANNELS) {
        error_set(planner->error, ERROR_SHAPE_MISMATCH,
                  "`input` has shape %s. It must be [n], [height, width], "
                  "[height, width, channels] or [count, height, width, channels], "
                  "with 1 to %d channels and no empty axis.",
                  shape_text(shape).text, MOST_CHANNELS);
        return error_blame(planner->error, "input");
    }
    const size_t *image = shape->axes + (shape->rank == 4);
    planner->is_signal = shape->rank == 1;
    whole->images = shape->rank == 4 ? (int64_t)shape->axes[0] : 1;
    whole->channels = (int)channels;
    whole->y.inputs = planner->is_signal ? 1 : (int64_t)image[0];
    whole->x.inputs = (int64_t)image[!planner->is_signal];
    return true;
}

static bool read_common_fields(Planner *planner, Dtype input) {
    Pass *whole = &planner->whole;
    const FieldValue *dtype = fields_use(planner->fields, "dtype");
    double stride[2];
    whole->from = working_dtype(input);
    whole->to = dtype->given ? dtypes[dtype->choice] : whole->from;
    whole->border = (Border)fields_use(planner->fields, "border")->choice;
    whole->fill =
        whole->border == BORDER_CONSTANT ? fields_use(planner->fields, "fill")->number : 0;
    if (!read_per_axis(planner, fields_use(planner->fields, "stride"), 1, stride))
        return false;
    whole->y.stride = (int64_t)stride[VERTICAL];
    whole->x.stride = (int64_t)stride[HORIZONTAL];
    return true;
}

static Axis centre_of(Axis axis) {
    axis.before -= axis.centre;
    axis.size = 1;
    return axis;
}

static bool plan_alpha(Planner *planner, bool by_default) {
    const FieldValue *keep = fields_use(planner->fields, "keep_alpha");
    Pass pass = planner->whole;
    if (!(keep->given ? keep->flag : by_default))
        return true;
    if (pass.channels < 2)
        return fail_invalid(planner->error, "keep_alpha",
                            "`keep_alpha` needs an input of 2 to 4 channels.");
    pass.kind = PASS_alpha;
    pass.y = centre_of(pass.y);
    pass.x = centre_of(pass.x);
    return add_pass(planner, pass, 0) != NULL;
}

// In multiplications. A narrow row costs as much as a wider one, and a small image mostly border.
static double cost_of(const Pass *pass) {
    double rows = (double)pass->y.outputs,
           row = fmax((double)pass->x.outputs * pass->channels, NARROWEST_ROW);
    double rows_read = rows * fmin((double)pass->y.stride, pass->y.size) + pass->y.size;
    double rows_outside = fmin(rows_read, pass->y.size);
    double border =
        (rows_read * pass->x.size + rows_outside * (double)pass->x.inputs) * pass->channels;
    return (double)pass->images * (rows * row * (pass->y.size * pass->x.size + COST_OF_A_VALUE) +
                                   border * COST_OF_A_BORDER_VALUE);
}

static void cut_into_slices(Pipeline *pipeline, Backend backend, size_t *slices) {
    double total = 0;
    *slices = 0;
    for (Pass *pass = pipeline->passes; pass < pipeline->passes + pipeline->count; pass++) {
        double cost = cost_of(pass);
        *slices += pass->pieces[backend] = (size_t)ceil(cost / slice_costs[backend]);
        total += cost;
    }
    pipeline->in_one_slice[backend] = total <= slice_costs[backend];
    if (pipeline->in_one_slice[backend])
        *slices = 1;
}

static bool share_pipeline(Planner *planner) {
    Plan *plan = planner->plan;
    for (Backend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        cut_into_slices(&planner->pipeline, backend, &plan->slices[backend]);
    size_t weight_bytes = (size_t)planner->weight_count * sizeof(double);
    Pipeline *shared = plan_share(plan, sizeof *shared + weight_bytes, planner->error);
    if (!shared)
        return false;
    *shared = planner->pipeline;
    memcpy(shared + 1, planner->weights, weight_bytes);
    plan->task.inputs[1] = plan->task.plan;
    return true;
}

static void release_planner(Planner *planner) {
    free(planner->weights);
}

static bool plan_filter(Plan *plan, Fields *given, Error *error) {
    FieldValue *input = fields_use(given, "input");
    CLEANUP(release_planner)
    Planner planner = {
        .plan = plan,
        .fields = given,
        .error = error,
        .shape = input->array.shape,
        .whole = {.source = BUFFER_INPUT, .targets = {0, BUFFER_NONE, BUFFER_NONE, BUFFER_NONE}},
    };
    return read_shape(&planner) && read_common_fields(&planner, input->array.dtype) &&
           op_planners[fields_use(given, "op")->choice](&planner) &&
           plan_alpha(&planner, input->array.has_alpha) && share_pipeline(&planner) &&
           plan_input(plan, 0, input, planner.whole.from, error);
}

const JobKind filter_job = {
    .name = "filter",
    .fields = (const Field *const[]){fields, FILTER_OPS(OP_FIELDS) NULL},
    .main_field = "input",
    .answers_with_arrays = true,
    .plan = plan_filter,
    .driver = &sliced_driver,
};
