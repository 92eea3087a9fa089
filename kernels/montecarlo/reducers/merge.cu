#include "base/size.h"
#include "kernels/montecarlo/reducers/merge.h"

// Merges each group of 256 rows of Moments into one row, which is eight levels of the merge tree.
// The input rows lie `stride` Moments apart.
__global__ void merge_rows(const Moments *rows, size_t count, size_t stride, Moments *out) {
    size_t column = blockIdx.x, first = (size_t)blockIdx.y * BLOCK_THREADS,
           row = first + threadIdx.x;
    Moments all = merge_across_block(row < count ? rows[row * stride + column] : Moments{});
    if (threadIdx.x == 0)
        out[first * stride + column] = all;
}

bool launch_merge(KernelLaunchContext *launch, Moments *blocks, size_t rows, unsigned columns,
                  Moments *merged, Error *error) {
    for (size_t stride = columns;; stride *= BLOCK_THREADS) {
        unsigned groups = (unsigned)divide_up(rows, BLOCK_THREADS);
        merge_rows<<<dim3(columns, groups), BLOCK_THREADS, 0, launch->gpu->stream>>>(
            blocks, rows, stride, groups == 1 ? merged : blocks);
        if (!check_launch(launch, "merge_rows", error))
            return false;
        if (groups == 1)
            return true;
        rows = groups;
    }
}
