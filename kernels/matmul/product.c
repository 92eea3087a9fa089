// Cuts a product into slices, and each slice into calls of BLAS.
#include "kernels/matmul/product.h"

// In operations on float32.
static const struct {
    double slice, call, matrix, value;
    double speed_of_16_bits, speed_of_tf32;
    size_t longest_side; // of a tile of 16-bit floats
} prices[BACKEND_COUNT] = {
    [BACKEND_CUDA] = {1.2e12, 3e8, 5e4, 40, 8, 4, SIZE_MAX},
    [BACKEND_CPU] = {2e10, 0, 1e5, 100, 1, 1, 2048},
};

// A slice has one square tile of a matrix, or else so many whole matrices.
typedef struct {
    size_t side, across, tiles; // the last two in a matrix
    size_t matrices;
} Cutting;

static double cost_of_tile(const Product *product, Backend backend, size_t side) {
    double rows = (double)MIN(side, product->m), columns = (double)MIN(side, product->n),
           k = (double)product->k;
    double speed = dtype_size(product->dtype) == 2        ? prices[backend].speed_of_16_bits
                   : product->precision == PRECISION_TF32 ? prices[backend].speed_of_tf32
                                                          : 1;
    return 2 * rows * columns * k / speed +
           (rows * columns + (rows + columns) * k) * prices[backend].value;
}

// Tiles are as large as a slice allows, since large ones run faster.
static Cutting cutting_of(const Product *product, Backend backend) {
    size_t side = floor_power_of_two(MAX(product->m, product->n)) * 2;
    side = dtype_size(product->dtype) == 2 ? MIN(side, prices[backend].longest_side) : side;
    while (side > 1 && cost_of_tile(product, backend, side) > prices[backend].slice)
        side /= 2;
    Cutting cutting = {side, divide_up(product->n, side), .matrices = 1};
    cutting.tiles = divide_up(product->m, side) * cutting.across;
    double matrix = cost_of_tile(product, backend, side) + prices[backend].matrix +
                    prices[backend].call / (double)product->stack[0].length;
    if (cutting.tiles == 1)
        cutting.matrices = (size_t)fmax(prices[backend].slice / matrix, 1);
    return cutting;
}

static size_t matrices_in(const Product *product) {
    size_t count = 1;
    for (int axis = 0; axis < product->stack_rank; axis++)
        count *= product->stack[axis].length;
    return count;
}

static size_t multiplying_slices(const Product *product, Backend backend) {
    if (!product->k || !shape_count(&product->c.result))
        return 1;
    Cutting cutting = cutting_of(product, backend);
    return divide_up(matrices_in(product), cutting.matrices) * cutting.tiles;
}

// BLAS would then not read a and b, and so miss a NaN in them.
static bool has_no_alpha(const Product *product) {
    return (product->dtype == DTYPE_FLOAT64 ? product->alpha : (float)product->alpha) == 0;
}

static size_t values_blended_at_once(Backend backend) {
    return (size_t)(prices[backend].slice / prices[backend].value / 10);
}

static size_t blending_slices(const Product *product, Backend backend) {
    bool blends = product->beta != 0 || !product->k || has_no_alpha(product);
    return blends ? divide_up(shape_count(&product->c.result), values_blended_at_once(backend)) : 0;
}

// Where blending and multiplying meet, they share a slice.
size_t product_slices(const Product *product, Backend backend) {
    return multiplying_slices(product, backend) + MAX(blending_slices(product, backend), 1) - 1;
}

void gemm_advance(Gemm *gemm, Dtype dtype) {
    gemm->a += gemm->step.a * dtype_size(dtype);
    gemm->b += gemm->step.b * dtype_size(dtype);
    gemm->result += gemm->step.result * dtype_size(dtype);
    gemm->count--;
}

static Gemm gemm_at(const Product *product, const Work *work, Cutting cutting, size_t matrix,
                    size_t tile) {
    size_t size = dtype_size(product->dtype);
    size_t row = tile / cutting.across * cutting.side,
           column = tile % cutting.across * cutting.side;
    size_t a = row * (product->transpose_a ? 1 : product->k),
           b = column * (product->transpose_b ? product->k : 1);
    size_t result = row * product->n + column;
    for (const StackAxis *axis = product->stack; axis < product->stack + product->stack_rank;
         matrix /= axis++->length) {
        a += matrix % axis->length * axis->a;
        b += matrix % axis->length * axis->b;
        result += matrix % axis->length * axis->result;
    }
    return (Gemm){.rows = (int)MIN(cutting.side, product->m - row),
                  .columns = (int)MIN(cutting.side, product->n - column),
                  .k = (int)product->k,
                  .a_pitch = (int)(product->transpose_a ? product->m : product->k),
                  .b_pitch = (int)(product->transpose_b ? product->k : product->n),
                  .result_pitch = (int)product->n,
                  .transpose_a = product->transpose_a,
                  .transpose_b = product->transpose_b,
                  .step = product->stack[0],
                  .a = (const char *)work->inputs[0] + a * size,
                  .b = (const char *)work->inputs[1] + b * size,
                  .result = (char *)work->outputs[0] + result * size};
}

// One matrix times many columns is those, as the rows of one matrix, times its transpose.
static Gemm join_columns(Gemm g) {
    if (g.count == 1 || g.result_pitch != 1 || g.step.a || g.step.b != (size_t)g.k ||
        g.step.result != (size_t)g.rows)
        return g;
    return (Gemm){g.count,
                  g.rows,
                  g.k,
                  1,
                  .a_pitch = g.k,
                  .b_pitch = g.a_pitch,
                  .result_pitch = g.rows,
                  .transpose_b = !g.transpose_a,
                  .alpha = g.alpha,
                  .beta = g.beta,
                  .a = g.b,
                  .b = g.a,
                  .result = g.result};
}

Gemm product_largest_gemm(const Product *product, Backend backend) {
    Cutting cutting = cutting_of(product, backend);
    Gemm gemm = gemm_at(product, &(Work){0}, cutting, 0, 0);
    gemm.count = (int)MIN(cutting.matrices, product->stack[0].length);
    return join_columns(gemm);
}

static bool multiply_slice(const Work *work, Multiplier multiplier, size_t slice, double alpha,
                           double beta, Error *error) {
    const Product *product = work->plan;
    Cutting cutting = cutting_of(product, multiplier.backend);
    size_t first = slice / cutting.tiles * cutting.matrices, run = product->stack[0].length;
    for (size_t end = MIN(first + cutting.matrices, matrices_in(product)); first < end;) {
        Gemm gemm = gemm_at(product, work, cutting, first, slice % cutting.tiles);
        gemm.alpha = alpha;
        gemm.beta = beta;
        gemm.count = (int)MIN(end - first, run - first % run);
        if (!multiplier.multiply(multiplier.context, product, join_columns(gemm), error))
            return false;
        first += (size_t)gemm.count;
    }
    return true;
}

static bool blend_slice(const Product *product, Multiplier multiplier, size_t slice, Blend blend,
                        Error *error) {
    size_t count = values_blended_at_once(multiplier.backend);
    blend.first = slice * count;
    blend.end = MIN(blend.first + count, shape_count(&product->c.result));
    return slice >= blending_slices(product, multiplier.backend) ||
           multiplier.blend(multiplier.context, product, blend, error);
}

// BLAS adds to c in place, so that is spread over the result first. With an alpha of 0 the product
// comes first, and only to show its NaNs; in 16 bits it is scaled down, lest it overflow.
bool product_run(const Work *work, Multiplier multiplier, Error *error) {
    const Product *product = work->plan;
    size_t slice = work->task->slice, products = multiplying_slices(product, multiplier.backend);
    if (!work->task->outputs[0].size || !product->k)
        return blend_slice(product, multiplier, slice, (Blend){product->beta}, error);
    if (has_no_alpha(product))
        return (slice >= products ||
                multiply_slice(work, multiplier, slice,
                               dtype_size(product->dtype) == 2 ? 0x1p-100 : 1, 0, error)) &&
               (slice + 1 < products || blend_slice(product, multiplier, slice + 1 - products,
                                                    (Blend){product->beta, true}, error));
    size_t before = product_slices(product, multiplier.backend) - products;
    return blend_slice(product, multiplier, slice, (Blend){1}, error) &&
           (slice < before ||
            multiply_slice(work, multiplier, slice - before, product->alpha, product->beta, error));
}
