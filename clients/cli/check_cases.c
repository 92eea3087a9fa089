#include "clients/cli/check_cases.h"

#include <math.h>

#include "protocol/arrays/dtype.h"

enum { M = 96, K = 160, N = 72, HEIGHT = 37, WIDTH = 45, WINDOW = 9 };

// Returns a `kiln check` job's output `name` if it is a matrix of the given shape. Otherwise sets
// `wrong` and returns NULL.
static const kiln_array *matrix_from(const kiln_job *job, const char *name, size_t rows,
                                     size_t columns, Error *wrong) {
    const kiln_array *output = kiln_output(job, name);
    if (output && output->rank == 2 && output->shape[0] == rows && output->shape[1] == columns)
        return output;
    error_set(wrong, ERROR_SHAPE_MISMATCH, "There is no %s of %zu by %zu.", name, rows, columns);
    return NULL;
}

static bool check_value(const kiln_array *matrix, int row, int column, double expected,
                        double tolerance, Error *wrong) {
    Dtype dtype = (Dtype)matrix->dtype;
    size_t index = (size_t)row * matrix->shape[1] + (size_t)column;
    double value = dtype_load(dtype, (char *)matrix->data + index * dtype_size(dtype));
    return fabs(value - expected) <= tolerance ||
           fail(wrong, ERROR_SAMPLE, "At [%d, %d] it gave %.9g, not %.9g.", row, column, value,
                expected);
}

// Checks a product of matrices whose values are -1, 0 and 1, so that every type holds the result
// exactly.
static bool run_product(const CliCheckTestCase *check, kiln_job *job, Error *wrong) {
    (void)check;
    int8_t a[M][K], b[K][N];
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < M; i++)
            a[i][k] = (int8_t)((i * i + 7 * k + i * k) % 11 % 3 - 1);
        for (int j = 0; j < N; j++)
            b[k][j] = (int8_t)((5 * j + k * k + j * k) % 13 % 3 - 1);
    }
    kiln_array left = kiln_matrix(KILN_INT8, M, K, a), right = kiln_matrix(KILN_INT8, K, N, b);
    kiln_set_array(job, "a", &left);
    kiln_set_array(job, "b", &right);
    const kiln_array *result = kiln_run(job) ? matrix_from(job, "result", M, N, wrong) : NULL;
    for (int at = 0; result && at < M * N; at++) {
        int sum = 0;
        for (int k = 0; k < K; k++)
            sum += a[at / N][k] * b[k][at % N];
        if (!check_value(result, at / N, at % N, sum, 0, wrong))
            return false;
    }
    return result != NULL;
}

// The test image. It increases along both axes, so a window's minimum and maximum lie at its
// corners; and it is quadratic in the column, so a mean adds the window's variance.
static double test_image(int row, int column) {
    return (column + 1) * (column + 1) + row / 4.0;
}

static kiln_array fill_test_image(float image[HEIGHT][WIDTH]) {
    for (int at = 0; at < HEIGHT * WIDTH; at++)
        image[at / WIDTH][at % WIDTH] = (float)test_image(at / WIDTH, at % WIDTH);
    return kiln_matrix(KILN_FLOAT32, HEIGHT, WIDTH, image);
}

static bool run_filter(const CliCheckTestCase *check, kiln_job *job, Error *wrong) {
    float image[HEIGHT][WIDTH];
    kiln_array input = fill_test_image(image);
    kiln_set_array(job, "input", &input);
    kiln_set_text(job, "op", check->name);
    const char *name = check->scale != 0 ? "result" : "gy";
    const kiln_array *result = kiln_run(job) ? matrix_from(job, name, HEIGHT, WIDTH, wrong) : NULL;
    for (int row = WINDOW / 2; result && row < HEIGHT - WINDOW / 2; row++)
        for (int column = WINDOW / 2; column < WIDTH - WINDOW / 2; column++)
            if (!check_value(result, row, column,
                             check->scale * test_image(row + check->rows, column + check->columns) +
                                 check->offset,
                             2e-3, wrong))
                return false;
    return result != NULL;
}

// Checks a formula that has a fused kernel, a reduction and a loop. Each iteration adds 1 to the
// test image, whose least value is at first 1.
static bool run_formula(const CliCheckTestCase *check, kiln_job *job, Error *wrong) {
    (void)check;
    float image[HEIGHT][WIDTH];
    kiln_array input = fill_test_image(image);
    kiln_set_input(job, "x", &input);
    kiln_set_text(job, "formula", "while x.min() < 4:\n    x = x + 1\n2 * x.T");
    const kiln_array *result =
        kiln_run(job) ? matrix_from(job, "result", WIDTH, HEIGHT, wrong) : NULL;
    for (int at = 0; result && at < HEIGHT * WIDTH; at++)
        if (!check_value(result, at % WIDTH, at / WIDTH,
                         2 * (test_image(at / WIDTH, at % WIDTH) + 3), 0, wrong))
            return false;
    return result != NULL;
}

static bool run_estimate(const CliCheckTestCase *check, kiln_job *job, Error *wrong) {
    (void)check;
    kiln_set_text(job, "formula", "4 * sqrt(1 - uniform()**2) + normal() / 10");
    kiln_set_number(job, "samples", 2e5);
    kiln_set_number(job, "seed", 1);
    const kiln_estimate *pi = kiln_run(job) ? kiln_estimate_of(job, 0) : NULL;
    return pi && ((pi->std_error < 0.01 && fabs(pi->mean - M_PI) < 5 * pi->std_error) ||
                  fail(wrong, ERROR_SAMPLE, "It made pi %.9g, with an error of %.2g.", pi->mean,
                       pi->std_error));
}

#define CORNER "[[2, 0, 0], [0, 0, 0], [0, 0, 0]]"

const CliCheckTestCase check_cases[] = {
    {"matmul", "float64", {{"dtype", "float64"}}, run_product},
    {"matmul", "float32", {{"dtype", "float32"}}, run_product},
    {"matmul", "tf32", {{"dtype", "float32"}, {"precision", "tf32"}}, run_product},
    {"matmul", "float16", {{"dtype", "float16"}}, run_product},
    {"matmul", "bfloat16", {{"dtype", "bfloat16"}}, run_product},
    {"filter", "correlate", {{"kernel", CORNER}}, run_filter, -1, -1, .scale = 2},
    {"filter", "convolve", {{"kernel", CORNER}}, run_filter, 1, 1, .scale = 2},
    {"filter", "gaussian", {{"sigma", "1"}}, run_filter, .scale = 1, .offset = 1},
    {"filter", "box", {{"size", "5"}}, run_filter, .scale = 1, .offset = 2},
    {"filter", "minimum", {{"size", "5"}}, run_filter, -2, -2, .scale = 1},
    {"filter", "maximum", {{"size", "5"}}, run_filter, 2, 2, .scale = 1},
    {"filter", "median", {{"size", "3"}}, run_filter, .scale = 1},
    {"filter", "gradient", {{"operator", "sobel"}}, run_filter, .offset = 2},
    {"compute", "loop", .run = run_formula},
    {"montecarlo", "plain", {{"method", "plain"}}, run_estimate},
    {"montecarlo", "sobol", {{"method", "sobol"}}, run_estimate},
    {"montecarlo", "vegas", {{"method", "vegas"}}, run_estimate},
    {"montecarlo", "rare", {{"method", "rare"}}, run_estimate},
    {0},
};
