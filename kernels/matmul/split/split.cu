#include <algorithm>
#include <tuple>

#include "kernels/matmul/split/split.cuh"

#include "kernels/matmul/split/operand.cuh"

// With a shorter inner axis than this, a plain float32 product rounds so little that the split
// product would be no more accurate.
constexpr int MIN_DEPTH = 384;

// The cost model that chooses between cuBLAS and the split product, in seconds on an H100.
constexpr double CUBLAS_SECONDS = 1 / 25e12; // the time for one multiply-add in cuBLAS
// The time for the split product's kernel launches, and for reading its Float16SplitOutlierSummary
// back.
constexpr double SETUP_SECONDS = 50e-6;
constexpr double SPLIT_SECONDS = 5e-12; // the time to split one value into float16 halves
// The time for one multiprocessor to multiply one pair of TILE by DEPTH matrix blocks.
constexpr double BLOCK_SECONDS = 1.3e-6;
constexpr double SMALL_TERM_SECONDS = 3e-11;
constexpr int BLOCKS_TO_STORE_A_TILE = 4;

static double seconds_for_cublas(const GemmCall &gemm) {
    return CUBLAS_SECONDS * gemm.rows * gemm.columns * gemm.k;
}

static bool is_split_preferred(const Gpu *gpu, const MatmulProblem *product, const GemmCall &gemm) {
    size_t tiles = divide_up(gemm.rows, TILE) * round_up(divide_up(gemm.columns, TILE), 2);
    double seconds = SETUP_SECONDS + SPLIT_SECONDS * ((double)gemm.rows + gemm.columns) * gemm.k +
                     BLOCK_SECONDS * divide_up(tiles, gpu->multiprocessors) *
                         (divide_up(gemm.k, DEPTH) + BLOCKS_TO_STORE_A_TILE);
    return product->precision == PRECISION_FULL && has_hopper_kernel(gpu) && gemm.k >= MIN_DEPTH &&
           seconds < 0.9 * seconds_for_cublas(gemm);
}

static Float16SplitMatrix operand_of(const char *values, int lines, int k, int pitch,
                                     bool lines_are_rows) {
    return {(const float *)values, lines, k, lines_are_rows ? (size_t)pitch : 1,
            lines_are_rows ? 1 : (size_t)pitch};
}

// The layout of the split product's scratch memory on the device. Everything that must be zeroed
// lies in the first `head_bytes`.
struct Float16SplitScratchLayout {
    struct Head {
        Float16SplitOutlierSummary report[2];
        Float16UnderflowPosition small_values[2][MAX_SMALL_VALUES];
    };
    size_t head_bytes = sizeof(Head), bytes = 0;

    explicit Float16SplitScratchLayout(const Float16SplitMatrix (&operands)[2]) {
        for (const Float16SplitMatrix &operand : operands) {
            head_bytes += operand.tiles() * TILE * sizeof *operand.largest;
            bytes += operand.block_bytes();
        }
        head_bytes = round_up(head_bytes, BLOCK_BYTES);
        bytes += head_bytes;
    }

    void assign(char *memory, Float16SplitMatrix (&operands)[2]) const {
        Head *head = (Head *)memory;
        unsigned *largest = (unsigned *)(head + 1);
        char *blocks = memory + head_bytes;
        for (int i = 0; i < 2; i++) {
            operands[i].report = &head->report[i];
            operands[i].small_values = head->small_values[i];
            operands[i].largest = largest;
            operands[i].blocks = blocks;
            largest += operands[i].tiles() * TILE;
            blocks += operands[i].block_bytes();
        }
    }
};

// The GPU listed the matrix values that were too small to split in arbitrary order. Sorting them
// makes the product reproducible bit for bit.
static bool add_small_terms(KernelLaunchContext *launch, const Float16SplitMatrix (&operands)[2],
                            Float16SplitScratchLayout::Head &found, MatmulResultMatrix target,
                            Error *error) {
    for (int i = 0; i < 2; i++, std::swap(target.row_pitch, target.column_pitch)) {
        Float16UnderflowPosition *small = found.small_values[i];
        int count = (int)found.report[i].small_values;
        std::sort(small, small + count, [](Float16UnderflowPosition x, Float16UnderflowPosition y) {
            return std::tie(x.line, x.depth) < std::tie(y.line, y.depth);
        });
        if (count &&
            !(CUDA_OK(cudaMemcpyAsync(operands[i].small_values, small, count * sizeof *small,
                                      cudaMemcpyHostToDevice, launch->gpu->stream),
                      error) &&
              launch_small_terms(launch, operands[i], operands[1 - i], count, i == 0, target,
                                 error)))
            return false;
    }
    return true;
}

static bool can_split(const Float16SplitOutlierSummary (&found)[2], const GemmCall &gemm) {
    double terms =
        (double)found[0].small_values * gemm.columns + (double)found[1].small_values * gemm.rows;
    return !found[0].has_non_finite && !found[1].has_non_finite &&
           MAX(found[0].small_values, found[1].small_values) <= MAX_SMALL_VALUES &&
           terms * SMALL_TERM_SECONDS < 0.1 * seconds_for_cublas(gemm);
}

static bool split_and_multiply(KernelLaunchContext *launch, const Float16SplitMatrix (&operands)[2],
                               const GemmCall &gemm, bool *suits, Error *error) {
    cudaStream_t stream = launch->gpu->stream;
    Float16SplitScratchLayout::Head found;
    if (!launch_split(launch, operands[0], error) || !launch_split(launch, operands[1], error) ||
        !CUDA_OK(cudaMemcpyAsync(&found, operands[0].report, sizeof found, cudaMemcpyDeviceToHost,
                                 stream),
                 error) ||
        !CUDA_OK(cudaStreamSynchronize(stream), error))
        return false;
    MatmulResultMatrix target = {(float *)gemm.result, (size_t)gemm.result_pitch, 1,
                                 (float)gemm.alpha, (float)gemm.beta};
    *suits = can_split(found.report, gemm);
    return !*suits || (launch_hopper_kernel(launch, operands[0], operands[1], target, error) &&
                       add_small_terms(launch, operands, found, target, error));
}

size_t split_workspace(const Gpu *gpu, const MatmulProblem *product, const GemmCall &gemm) {
    Float16SplitMatrix operands[] = {{nullptr, gemm.rows, gemm.k}, {nullptr, gemm.columns, gemm.k}};
    return is_split_preferred(gpu, product, gemm) ? Float16SplitScratchLayout(operands).bytes : 0;
}

bool split_multiply(KernelLaunchContext *launch, const GemmCall &gemm, bool *suits, Error *error) {
    Float16SplitMatrix operands[] = {
        operand_of(gemm.a, gemm.rows, gemm.k, gemm.a_pitch, !gemm.transpose_a),
        operand_of(gemm.b, gemm.columns, gemm.k, gemm.b_pitch, gemm.transpose_b)};
    Float16SplitScratchLayout layout(operands);
    layout.assign((char *)launch->workspace, operands);
    return CUDA_OK(cudaMemsetAsync(launch->workspace, 0, layout.head_bytes, launch->gpu->stream),
                   error) &&
           split_and_multiply(launch, operands, gemm, suits, error);
}
