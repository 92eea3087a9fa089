// Small square correlations of float32 images, at the speed of the card's memory.
//
// A thread keeps the sums of a tile, 4 wide and ROWS high, in registers. It reads each input row
// under the tile once, 16 bytes at a time, and its neighbours' overlap comes from the L1 cache.
#include "base/size.h"
#include "kernels/filter/cuda_tiles.cuh"

constexpr int WIDTH = 4, ROWS = 4, THREADS_ACROSS = 128, THREADS_DOWN = 2;
constexpr int THREADS = THREADS_ACROSS * THREADS_DOWN;
constexpr int RESIDENT_BLOCKS =
    4; // holds a thread to 64 registers, which keeps enough loads in flight

constexpr int NARROWEST_IMAGE = 32;

template <int SIZE>
struct Weights {
    float at[SIZE][SIZE];
};

// The inputs of one row for WIDTH outputs, from rows whose width is a multiple of 4.
template <int SIZE, int BEFORE>
__device__ __forceinline__ void load_aligned(const float *at_output,
                                             float (&values)[WIDTH + SIZE - 1]) {
    constexpr int SKIPPED = (4 - BEFORE % 4) % 4, LOADS = (SKIPPED + WIDTH + SIZE - 1 + 3) / 4;
    float4 loaded[LOADS];
    UNROLLED
    for (int i = 0; i < LOADS; i++)
        loaded[i] = __ldg((const float4 *)(at_output - BEFORE - SKIPPED) + i);
    UNROLLED
    for (int i = 0; i < WIDTH + SIZE - 1; i++)
        values[i] = ((const float *)loaded)[SKIPPED + i];
}

template <int SIZE, typename LoadRow>
__device__ __forceinline__ void sum_tile(const Weights<SIZE> &weights, LoadRow load_row,
                                         float (&sums)[ROWS][WIDTH]) {
    UNROLLED
    for (int row = 0; row < ROWS + SIZE - 1; row++) {
        float values[WIDTH + SIZE - 1];
        load_row(row, values);
        UNROLLED
        for (int out = max(0, row - SIZE + 1); out <= min(row, ROWS - 1); out++) {
            UNROLLED
            for (int tap = 0; tap < SIZE * WIDTH; tap++)
                sums[out][tap % WIDTH] +=
                    weights.at[row - out][tap / WIDTH] * values[tap / WIDTH + tap % WIDTH];
        }
    }
}

__device__ __noinline__ int inside_of(int at, int n, Border border) {
    return (int)inside(at, n, border);
}

__device__ __forceinline__ int place_of(int at, int n, Border border) {
    return at >= 0 && at < n ? at : inside_of(at, n, border);
}

// The stores are marked as streaming, so that they push no input out of the cache.
__device__ __forceinline__ void store_tile(float *out, int width, int columns, int rows,
                                           const float (&sums)[ROWS][WIDTH]) {
    UNROLLED
    for (int row = 0; row < ROWS; row++, out += width) {
        if (row < rows && width % 4 == 0)
            __stcs((float4 *)out, {sums[row][0], sums[row][1], sums[row][2], sums[row][3]});
        UNROLLED
        for (int column = 0; column < WIDTH; column++)
            if (row < rows && width % 4 != 0 && column < columns)
                out[column] = sums[row][column];
    }
}

template <int SIZE, int BEFORE>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    correlate_tiles(const __grid_constant__ Stencil stencil,
                    const __grid_constant__ Weights<SIZE> weights, unsigned first, unsigned across,
                    unsigned down) {
    const Pass &pass = stencil.pass;
    const int width = (int)pass.x.inputs, height = (int)pass.y.inputs;
    unsigned block = first + blockIdx.x, image = block / across / down;
    int x = (int)(block % across * THREADS_ACROSS + threadIdx.x) * WIDTH;
    int y = (int)(block / across % down * THREADS_DOWN + threadIdx.y) * ROWS;
    if (x >= pass.x.outputs || y >= pass.y.outputs)
        return;
    const float *source = (const float *)stencil.source + (size_t)image * height * width;
    float sums[ROWS][WIDTH] = {};
    bool is_interior = x >= BEFORE && x - BEFORE + WIDTH + SIZE - 1 <= width && y >= BEFORE &&
                       y - BEFORE + ROWS + SIZE - 1 <= height;
    if (is_interior && width % 4 == 0) {
        const float *corner = source + (size_t)(y - BEFORE) * width + x;
        sum_tile(
            weights,
            [&](int row, auto &values) {
                load_aligned<SIZE, BEFORE>(corner + (size_t)row * width, values);
            },
            sums);
    } else {
        int columns[WIDTH + SIZE - 1], rows[ROWS + SIZE - 1];
        UNROLLED
        for (int i = 0; i < WIDTH + SIZE - 1; i++)
            columns[i] = place_of(x - BEFORE + i, width, pass.border);
        UNROLLED
        for (int i = 0; i < ROWS + SIZE - 1; i++)
            rows[i] = place_of(y - BEFORE + i, height, pass.border);
        float fill = (float)pass.fill;
        sum_tile(
            weights,
            [&](int row, auto &values) {
                UNROLLED
                for (int i = 0; i < WIDTH + SIZE - 1; i++)
                    values[i] = (rows[row] | columns[i]) < 0
                                    ? fill
                                    : __ldg(source + (size_t)rows[row] * width + columns[i]);
            },
            sums);
    }
    float *out = (float *)stencil.targets[0] + (image * pass.y.outputs + y) * pass.x.outputs + x;
    store_tile(out, (int)pass.x.outputs, (int)pass.x.outputs - x, (int)pass.y.outputs - y, sums);
}

template <int SIZE>
static void launch_of_size(const Launch *launch, const Stencil &stencil) {
    const Pass &pass = stencil.pass;
    const double *on_host =
        (const double *)((const Pipeline *)launch->work.plan + 1) + pass.weights;
    Weights<SIZE> weights;
    for (int i = 0; i < SIZE * SIZE; i++)
        weights.at[i / SIZE][i % SIZE] = (float)on_host[i];
    size_t across = divide_up(pass.x.outputs, THREADS_ACROSS * WIDTH),
           down = divide_up(pass.y.outputs, THREADS_DOWN * ROWS);
    Share share = share_of(&stencil, pass.images * across * down);
    auto kernel = pass.x.before ? correlate_tiles<SIZE, SIZE / 2> : correlate_tiles<SIZE, 0>;
    if (share.first < share.end)
        kernel<<<share.end - share.first, dim3(THREADS_ACROSS, THREADS_DOWN), 0,
                 launch->gpu->stream>>>(stencil, weights, share.first, across, down);
}

bool has_tile_kernel(const Pass &pass) {
    int size = pass.x.size;
    return pass.kind == PASS_correlate && pass.from == DTYPE_FLOAT32 && pass.to == DTYPE_FLOAT32 &&
           pass.channels == 1 && pass.x.stride == 1 && pass.y.stride == 1 && pass.y.size == size &&
           (size == 3 || size == 5 || size == 7) && pass.x.inputs >= NARROWEST_IMAGE &&
           MAX(pass.x.inputs, pass.images * pass.y.inputs) < 1 << 30;
}

bool launch_tile_kernel(Launch *launch, const Stencil &stencil, Error *error) {
    int size = stencil.pass.x.size;
    (size == 3   ? launch_of_size<3>
     : size == 5 ? launch_of_size<5>
                 : launch_of_size<7>)(launch, stencil);
    return check_launch(launch, "correlate_tiles", error);
}
