// Checks both back ends against the reference filters, for one table of windows. Each window is
// tried on images whose sizes lie around the edges of the kernels' strips and tiles, with random
// types, borders and strides.
#include <math.h>

#include "base/cleanup.h"
#include "kernels/filter/pass.h"
#include "tests/unit/filter_reference.h"
#include "tests/unit/rig.h"
#include "tests/unit/suites.h"

#define ANY(choices) (choices)[(size_t)lrand48() % LENGTH(choices)]

enum { TRIALS = 40, TAPS_CHECKED = 150000 }; // in each trial

// A filter op and a window size to test.
typedef struct {
    const char *op;
    int height, width;
} Case;

// clang-format off
static const Case cases[] = {
    {"correlate", 1, 1}, {"correlate", 3, 3}, {"correlate", 4, 6}, {"correlate", 7, 7}, {"correlate", 9, 1},
    {"correlate", 1, 70}, {"correlate", 15, 15}, {"correlate", 16, 33}, {"correlate", 17, 34}, {"correlate", 50, 67},
    {"gaussian", 5, 5}, {"gaussian", 1, 9}, {"gaussian", 17, 17}, {"gaussian", 19, 3}, {"gaussian", 33, 33},
    {"gaussian", 35, 1}, {"gaussian", 3, 69}, {"gaussian", 65, 65},
    {"box", 2, 3}, {"box", 8, 9}, {"box", 16, 17}, {"box", 47, 32}, {"box", 129, 1}, {"box", 2, 4095},
    {"minimum", 3, 2}, {"minimum", 17, 16}, {"minimum", 1, 144}, {"minimum", 600, 3},
    {"maximum", 1, 1}, {"maximum", 9, 33}, {"maximum", 128, 5}, {"maximum", 4, 303},
    {"median", 3, 3}, {"median", 5, 5}, {"median", 1, 7}, {"median", 3, 5}, {"median", 19, 9}, {"median", 37, 21},
    {"gradient", 3, 3},
};
// clang-format on

static const size_t heights[] = {1, 1, 2, 7, 8, 9, 15, 16, 17, 33, 63, 64, 65, 127, 128, 129, 257};
static const size_t widths[] = {1,   2,   5,   31,  32,  33,  47,  49,  80,   81,
                                224, 225, 240, 241, 247, 248, 249, 257, 1537, 4097};
static const Dtype dtypes[] = {DTYPE_UINT8, DTYPE_UINT8,   DTYPE_UINT16,  DTYPE_INT16,
                               DTYPE_INT32, DTYPE_FLOAT32, DTYPE_FLOAT32, DTYPE_FLOAT64};
static const char *const borders[] = {"reflect",  "mirror", "nearest",    "wrap",
                                      "constant", "valid",  "renormalize"};
static const int strides[] = {1, 1, 1, 1, 2, 3, 19, 300};
static const double fills[] = {0, 7, -2.5, NAN}, oddities[] = {NAN, INFINITY, -INFINITY, 1e30};

// One randomized run of a filter, with its reference definition.
typedef struct {
    Rig rig;
    Definition filter;
    int stride[2];
} Trial;

static void draw_input(Trial *trial) {
    Shape shape = {
        4,
        {1 + lrand48() % 4 / 3, ANY(heights), ANY(widths), lrand48() % 2 ? 1 : 1 + lrand48() % 4}};
    while (shape_count(&shape) > 100000)
        shape.axes[1] /= 2;
    Dtype dtype = ANY(dtypes);
    Array input = trial->filter.input = rig_array(&trial->rig, "input", dtype, shape);
    bool is_float = dtype_kind(dtype) == 'f', has_oddities = is_float && lrand48() % 2;
    for (size_t i = 0; i < array_bytes(&input); i++)
        ((char *)input.data)[i] = (char)lrand48();
    for (size_t i = 0; is_float && i < shape_count(&shape); i++) {
        bool is_odd =
            has_oddities && lrand48() % (5L * trial->filter.height * trial->filter.width) == 0;
        dtype_store(dtype, is_odd ? ANY(oddities) : 300 * drand48() - 50,
                    (char *)input.data + i * dtype_size(dtype));
    }
}

static void draw_border(Trial *trial) {
    Definition *filter = &trial->filter;
    bool smooths = !strcmp(filter->op, "box") || !strcmp(filter->op, "gaussian");
    bool fits = filter->input.shape.axes[1] >= (size_t)filter->height &&
                filter->input.shape.axes[2] >= (size_t)filter->width;
    do
        filter->border = ANY(borders);
    while ((!smooths && !strcmp(filter->border, "renormalize")) ||
           (!fits && !strcmp(filter->border, "valid")));
    rig_set(&trial->rig, "border", "%s", filter->border);
    filter->fill = strcmp(filter->border, "constant") ? 0 : ANY(fills);
    rig_set(&trial->rig, "fill", isnan(filter->fill) ? "NaN" : "%g", filter->fill);
}

// Sets the fields that describe the op's window, and returns the reference's weights for the caller
// to free.
static double *draw_window(Trial *trial) {
    Rig *rig = &trial->rig;
    int height = trial->filter.height, width = trial->filter.width;
    double *weights = calloc((size_t)height * width, sizeof *weights);
    if (!strcmp(trial->filter.op, "gradient")) {
        rig_set(rig, "operator", "scharr");
        rig_set(rig, "outputs", "gy");
        return memcpy(weights, (double[]){-3, -10, -3, 0, 0, 0, 3, 10, 3}, 9 * sizeof *weights);
    }
    if (!strcmp(trial->filter.op, "correlate")) {
        double *kernel = rig_array(rig, "kernel", DTYPE_FLOAT64, (Shape){2, {height, width}}).data;
        for (int i = 0; i < height * width; i++)
            weights[i] = kernel[i] = (drand48() - 0.2) * 3 / height / width;
        return weights;
    }
    rig_set(rig, "size", "%d,%d", height, width);
    rig_set(rig, "sigma", "%d,%d", height, width);
    for (int i = 0; i < height * width; i++) {
        int y = i / width - height / 2, x = i % width - width / 2;
        weights[i] = strcmp(trial->filter.op, "gaussian")
                         ? 1
                         : exp(-(pow(1.0 * y / height, 2) + pow(1.0 * x / width, 2)) / 2);
    }
    return weights;
}

static bool is_close(double got, Expected expected, Dtype from, Dtype to) {
    bool is_wide =
        from == DTYPE_FLOAT64 || from == DTYPE_INT32 || to == DTYPE_FLOAT64 || to == DTYPE_INT32;
    double slack = isfinite(expected.value) ? expected.scale * (is_wide ? 1e-12 : 2e-6) : 0;
    if (dtype_kind(to) == 'f')
        return isnan(expected.value)
                   ? isnan(got)
                   : got == expected.value ||
                         fabs(got - expected.value) <=
                             slack + (to == DTYPE_FLOAT32 && isfinite(expected.value)
                                          ? fabs(expected.value) * 6e-8
                                          : 0);
    double count = ldexp(1, 8 * (int)dtype_size(to)),
           least = dtype_kind(to) == 'u' ? 0 : -count / 2;
    double clamped =
        isnan(expected.value) ? 0 : fmin(fmax(expected.value, least), least + count - 1);
    return fabs(got - clamped) <= 0.5 + slack;
}

static void check_output(const Trial *trial, size_t index) {
    const Definition *filter = &trial->filter;
    const Array *output = &trial->rig.plan.outputs[0].array;
    Shape at = shape_subscripts(&output->shape, index);
    bool is_centred = strcmp(filter->border, "valid") != 0;
    Expected expected = filter_by_definition(
        filter, (long)at.axes[0],
        (long)at.axes[1] * trial->stride[0] - (is_centred ? filter->height / 2 : 0),
        (long)at.axes[2] * trial->stride[1] - (is_centred ? filter->width / 2 : 0),
        (long)at.axes[3]);
    double got =
        dtype_load(output->dtype, (char *)output->data + index * dtype_size(output->dtype));
    if (!is_close(got, expected, filter->input.dtype, output->dtype))
        ck_abort_msg("%s %dx%d of %s %s to %s, %s %g, stride %d,%d: %s is %.17g, not %.17g",
                     filter->op, filter->height, filter->width,
                     shape_text(&filter->input.shape).text, dtype_names[filter->input.dtype],
                     dtype_names[output->dtype], filter->border, filter->fill, trial->stride[0],
                     trial->stride[1], shape_text(&at).text, got, expected.value);
}

static void cut_into_many_slices(JobPlan *plan, ComputeGraph *graph) {
    FOR_EACH_NODE (node, graph)
        ((GraphNode *)node)->slices[plan->backend] = 2 + (size_t)lrand48() % 6;
}

static void run_trial(Case window, ComputeBackend backend) {
    Trial trial = {.filter = {window.op, .height = window.height, .width = window.width},
                   {ANY(strides), ANY(strides)}};
    Rig *rig = &trial.rig;
    rig_open(rig, &filter_job, backend);
    rig_set(rig, "op", "%s", window.op);
    rig_set(rig, "stride", "%d,%d", trial.stride[0], trial.stride[1]);
    draw_input(&trial);
    draw_border(&trial);
    rig_set(rig, "dtype", "%s",
            dtype_names[lrand48() % 3 ? trial.filter.input.dtype : ANY(dtypes)]);
    AUTO_FREE double *weights = draw_window(&trial);
    trial.filter.weights = weights;
    rig->adjust = lrand48() % 3 ? NULL : cut_into_many_slices;
    rig_run(rig);
    size_t count = shape_count(&rig->plan.outputs[0].array.shape);
    size_t checked = MIN(TAPS_CHECKED / ((size_t)window.height * window.width), count);
    for (size_t i = 0; i < checked; i++)
        check_output(&trial, checked == count ? i : i == 0 ? count - 1 : (size_t)lrand48() % count);
    rig_close(rig);
}

static void run_case(int index, ComputeBackend backend) {
    srand48(index);
    for (int i = 0; i < TRIALS; i++)
        run_trial(cases[index], backend);
}

START_TEST(on_the_cpu) {
    run_case(_i, BACKEND_CPU);
}

START_TEST(on_the_gpu) {
    for (int i = 0; i < (int)LENGTH(cases); i++)
        run_case(i, BACKEND_CUDA);
}

void add_filters_tests(TCase *tests) {
    tcase_add_loop_test(tests, on_the_cpu, 0, LENGTH(cases));
}

void add_filters_on_gpu_tests(TCase *tests) {
    if (rig_has(BACKEND_CUDA))
        tcase_add_test(tests, on_the_gpu);
}
