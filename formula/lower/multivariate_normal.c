// Lowers multivariate_normal(mean, cov) to mean + L @ z, where z is standard normal and L is a
// Cholesky factor of cov. Unlike eigenvectors, that factor changes smoothly with cov, so two runs
// with a bumped constant give a derivative.
#include <float.h>
#include <math.h>

#include "formula/lower/vectors.h"

// These bounds apply to the matrix scaled to correlations. A pivot counts as 0 if rounding alone
// could make it. The tolerance admits a covariance that was rounded to float32.
#define ROUNDING_PER_ROW (4 * DBL_EPSILON)
#define TOLERANCE 1e-5
// A pivot is taken out of order only if it is this many times the one whose turn it is.
#define PIVOT_RATIO 100

typedef struct {
    size_t n;
    double *deviations;
    double *rest; // the correlations that the factor's columns so far leave unexplained
    double *factor;
    bool is_triangular;
} CholeskyFactoring;

static bool scale_to_correlations(CholeskyFactoring *state, const double *cov) {
    size_t n = state->n;
    for (size_t i = 0; i < n; i++)
        state->deviations[i] = sqrt(cov[i * n + i]);
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < n; j++) {
            double scale = state->deviations[i] * state->deviations[j];
            if (!(fabs(cov[i * n + j] - cov[j * n + i]) <= TOLERANCE * scale))
                return false;
            state->rest[i * n + j] = cov[i * n + j] == 0 ? 0 : cov[i * n + j] / scale;
        }
    }
    return true;
}

static size_t choose_pivot(const CholeskyFactoring *state, size_t column) {
    size_t diagonal = state->n + 1, best = column;
    for (size_t i = 0; i < state->n; i++)
        if (state->rest[i * diagonal] > state->rest[best * diagonal])
            best = i;
    return state->rest[best * diagonal] > PIVOT_RATIO * state->rest[column * diagonal] ? best
                                                                                       : column;
}

static void eliminate(CholeskyFactoring *state, size_t column, size_t pivot) {
    size_t n = state->n;
    double root = sqrt(state->rest[pivot * n + pivot]), *factor = state->factor + column;
    for (size_t i = 0; i < n; i++)
        factor[i * n] = state->rest[i * n + pivot] / root;
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++)
            state->rest[i * n + j] = i == pivot || j == pivot
                                         ? 0
                                         : state->rest[i * n + j] - factor[i * n] * factor[j * n];
    for (size_t i = 0; i < n; i++)
        factor[i * n] *= state->deviations[i];
    state->is_triangular &= pivot == column;
}

// Fills the factor, and returns false unless cov is symmetric and positive semidefinite.
static bool factorize(CholeskyFactoring *state, const double *cov) {
    size_t n = state->n;
    if (!scale_to_correlations(state, cov))
        return false;
    for (size_t i = 0; i < n * n; i++)
        state->factor[i] = 0;
    for (size_t column = 0; column < n; column++) {
        size_t pivot = choose_pivot(state, column);
        if (state->rest[pivot * n + pivot] > (double)n * ROUNDING_PER_ROW)
            eliminate(state, column, pivot);
    }
    for (size_t i = 0; i < n * n; i++)
        if (!(fabs(state->rest[i]) <= TOLERANCE))
            return false;
    return true;
}

static ConstantOrRuntimeScalar draw_item(FormulaCompiler *compiler,
                                         ConstantOrRuntimeScalar position, void *data) {
    (void)position, (void)data;
    return draw_score(compiler);
}

LoweredValue lower_multivariate_normal(FormulaCompiler *compiler, const AstNode *call,
                                       const LoweredValue *arguments) {
    LoweredValue mean = as_vector(compiler, call, arguments[0]), factor;
    LoweredValue cov = as_array(compiler, call, arguments[1]);
    int n = mean.type->length;
    if (!cov.type || cov.type->length != n || !same_type(compiler, cov.type->item, mean.type))
        refuse(compiler, call, "`mean` has %d items, so `cov` must be a matrix of %d by %d.", n, n,
               n);
    require_constant(compiler, call, "cov", &cov);
    charge_items(compiler, (size_t)n * (size_t)cov.type->size / 32);
    CholeskyFactoring state = {
        (size_t)n, NEW(compiler->workspace, double, n),
        NEW(compiler->workspace, double, cov.type->size),
        new_constant_array(compiler, cov.type, constant_dependencies(cov), &factor), true};
    if (!factorize(&state, constant_values(cov)))
        refuse(compiler, call,
               "`cov` is no covariance matrix: it must be symmetric and positive semidefinite.");
    LoweredValue scores = generate_array(compiler, mean.type, false, draw_item, NULL);
    LoweredValue deviations = state.is_triangular ? triangular_product(compiler, factor, scores)
                                                  : matrix_product(compiler, call, factor, scores);
    return map_function(compiler, call, FN_ADD, (LoweredValue[]){mean, deviations});
}
