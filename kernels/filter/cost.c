#include "kernels/filter/cost.h"

// All in multiplications of floats.
static const struct {
    double slice;
    double value, border_value; // to load and store one
    double in_double;           // as a factor; most GPUs are far slower at it than an H100
    double least_rows, least_columns;
} prices[BACKEND_COUNT] = {
    [BACKEND_CUDA] = {1e11, 80, 200, 8, 16, 128},
    [BACKEND_CPU] = {2e9, 20, 100, 2, 1, 48},
};

static double cost_of_a_median(const Pass *pass, Backend backend) {
    if (is_small_median(pass))
        return 300;
    if (backend == BACKEND_CUDA)
        return 3.0 * 8 * (double)dtype_size(pass->from) * pass->y.size * pass->x.size;
    return meets_only_bytes(pass) ? 1000 : 1e4 + 200.0 * pass->y.size;
}

static double cost_of_a_window(const Pass *pass, Backend backend) {
    switch (pass->kind) {
    case PASS_CORRELATE: return (double)pass->y.size * pass->x.size;
    case PASS_SEPARABLE: return 2.0 * (pass->y.size + pass->x.size);
    case PASS_GRADIENT: return backend == BACKEND_CUDA ? 100 : 500;
    case PASS_MEDIAN: return cost_of_a_median(pass, backend);
    case PASS_ALPHA: return 100;
    default:
        return backend == BACKEND_CPU || summary_length(pass) ? 50
                                                              : pass->y.size * pass->x.size / 4.0;
    }
}

// Places between outputs may cost as much as the outputs, and a thin image as much as a fuller one.
double cost_of(const Pass *pass, Backend backend) {
    bool is_turned = backend == BACKEND_CUDA && pass->direction == ALONG;
    const Axis *y = is_turned ? &pass->x : &pass->y, *x = is_turned ? &pass->y : &pass->x;
    double rows = (double)places_of(y, y->outputs);
    double columns = (double)places_of(x, x->outputs) * pass->channels;
    bool takes_any_width = backend == BACKEND_CUDA && pass->direction != BOTH_WAYS;
    double windows = fmax(rows, prices[backend].least_rows) *
                     fmax(columns, takes_any_width ? 1 : prices[backend].least_columns);
    double border = (rows + y->size) * (columns + x->size * pass->channels) - rows * columns;
    double image = windows * (cost_of_a_window(pass, backend) + prices[backend].value) +
                   border * prices[backend].border_value;
    return (double)pass->images * image * (pass->in_double ? prices[backend].in_double : 1) /
           prices[backend].slice;
}
