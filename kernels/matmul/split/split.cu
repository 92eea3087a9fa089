#include <algorithm>
#include <tuple>

#include "kernels/matmul/split/operand.cuh"

// Below this depth a plain product rounds so little that the halves would be no more accurate.
constexpr int LEAST_DEPTH = 512;

// Seconds on an H100.
constexpr double FOR_CUBLAS = 1 / 25e12; // a multiplication
constexpr double TO_BEGIN = 50e-6;       // launches, and the wait for the findings
constexpr double TO_SPLIT = 5e-12;       // a value
constexpr double FOR_A_BLOCK = 1.3e-6;   // on each multiprocessor
constexpr double FOR_A_SMALL_TERM = 3e-11;
constexpr int BLOCKS_TO_STORE_A_TILE = 4;

static double seconds_for_cublas(const Gemm &gemm) {
    return FOR_CUBLAS * gemm.rows * gemm.columns * gemm.k;
}

static bool would_pay(const Gpu *gpu, const Product *product, const Gemm &gemm) {
    size_t tiles = divide_up(gemm.rows, TILE) * round_up(divide_up(gemm.columns, TILE), 2);
    double seconds = TO_BEGIN + TO_SPLIT * ((double)gemm.rows + gemm.columns) * gemm.k +
                     FOR_A_BLOCK * divide_up(tiles, gpu->multiprocessors) *
                         (divide_up(gemm.k, DEPTH) + BLOCKS_TO_STORE_A_TILE);
    return product->precision == PRECISION_FULL && has_hopper_kernel(gpu) &&
           gemm.k >= LEAST_DEPTH && seconds < 0.9 * seconds_for_cublas(gemm);
}

static Operand operand_of(const char *values, int lines, int k, int pitch, bool lines_are_rows) {
    return {(const float *)values, lines, k, lines_are_rows ? (size_t)pitch : 1,
            lines_are_rows ? 1 : (size_t)pitch};
}

// What both operands need on the device, in the scratch. All that starts as 0 lies in its head.
struct Room {
    struct Head {
        Findings findings[2];
        SmallValue small_values[2][MAX_SMALL_VALUES];
    };
    size_t head_bytes = sizeof(Head), bytes = 0;

    explicit Room(const Operand (&operands)[2]) {
        for (const Operand &operand : operands) {
            head_bytes += operand.tiles() * TILE * sizeof *operand.largest;
            bytes += operand.block_bytes();
        }
        head_bytes = round_up(head_bytes, BLOCK_BYTES);
        bytes += head_bytes;
    }

    void share_out(char *memory, Operand (&operands)[2]) const {
        Head *head = (Head *)memory;
        unsigned *largest = (unsigned *)(head + 1);
        char *blocks = memory + head_bytes;
        for (int i = 0; i < 2; i++) {
            operands[i].findings = &head->findings[i];
            operands[i].small_values = head->small_values[i];
            operands[i].largest = largest;
            operands[i].blocks = blocks;
            largest += operands[i].tiles() * TILE;
            blocks += operands[i].block_bytes();
        }
    }
};

// The small values were noted in any order. Sorted, they give the same bits every time.
static bool add_small_terms(Launch *launch, const Operand (&operands)[2], Room::Head &found,
                            Target target, Error *error) {
    for (int i = 0; i < 2; i++, std::swap(target.row_pitch, target.column_pitch)) {
        SmallValue *small = found.small_values[i];
        int count = (int)found.findings[i].small_values;
        std::sort(small, small + count, [](SmallValue x, SmallValue y) {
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

static bool does_suit(const Findings (&found)[2], const Gemm &gemm) {
    double terms =
        (double)found[0].small_values * gemm.columns + (double)found[1].small_values * gemm.rows;
    return !found[0].has_non_finite && !found[1].has_non_finite &&
           MAX(found[0].small_values, found[1].small_values) <= MAX_SMALL_VALUES &&
           terms * FOR_A_SMALL_TERM < 0.1 * seconds_for_cublas(gemm);
}

static bool multiply_in(Launch *launch, const Operand (&operands)[2], const Gemm &gemm, bool *suits,
                        Error *error) {
    cudaStream_t stream = launch->gpu->stream;
    Room::Head found;
    if (!launch_halving(launch, operands[0], error) ||
        !launch_halving(launch, operands[1], error) ||
        !CUDA_OK(cudaMemcpyAsync(&found, operands[0].findings, sizeof found, cudaMemcpyDeviceToHost,
                                 stream),
                 error) ||
        !CUDA_OK(cudaStreamSynchronize(stream), error))
        return false;
    Target target = {(float *)gemm.result, (size_t)gemm.result_pitch, 1, (float)gemm.alpha,
                     (float)gemm.beta};
    *suits = does_suit(found.findings, gemm);
    return !*suits || (launch_hopper_kernel(launch, operands[0], operands[1], target, error) &&
                       add_small_terms(launch, operands, found, target, error));
}

size_t split_workspace(const Gpu *gpu, const Product *product, const Gemm &gemm) {
    Operand operands[] = {{nullptr, gemm.rows, gemm.k}, {nullptr, gemm.columns, gemm.k}};
    return would_pay(gpu, product, gemm) ? Room(operands).bytes : 0;
}

bool split_multiply(Launch *launch, const Gemm &gemm, bool *suits, Error *error) {
    Operand operands[] = {operand_of(gemm.a, gemm.rows, gemm.k, gemm.a_pitch, !gemm.transpose_a),
                          operand_of(gemm.b, gemm.columns, gemm.k, gemm.b_pitch, gemm.transpose_b)};
    Room room(operands);
    room.share_out((char *)launch->work.scratch, operands);
    return CUDA_OK(cudaMemsetAsync(launch->work.scratch, 0, room.head_bytes, launch->gpu->stream),
                   error) &&
           multiply_in(launch, operands, gemm, suits, error);
}
