// The three float16 products of a split float32 product, in one kernel for Hopper.
//
// Each thread block computes 128 by 128 tiles of the result, one after another. One producer thread
// copies the operands into a ring of shared-memory stages, and two warpgroups multiply them. Two
// blocks form a cluster: their tiles lie side by side, and each block fetches half of the shared
// block of `a` and multicasts it to both.
//
// Tensor cores round their sums toward zero. So after every DEPTH values, the product of the high
// halves is added to a total by ordinary float32 additions, while the tensor cores work on the two
// products that involve low halves.
#include "kernels/matmul/split/operand.cuh"

constexpr int WARPGROUP = 128, THREADS = 3 * WARPGROUP, STAGES = 3, CLUSTER = 2;
constexpr int SWIZZLE_ALIGNMENT = 1024;

// One stage of the matrix product's shared-memory pipeline: a block of each operand.
struct SharedMemoryOperandBlocks {
    char a[BLOCK_BYTES], b[BLOCK_BYTES];
};

constexpr int SHARED_BYTES = STAGES * sizeof(SharedMemoryOperandBlocks) + SWIZZLE_ALIGNMENT;

__host__ __device__ static int clusters_across(const Float16SplitMatrix &b) {
    return (b.tiles() - 1) / CLUSTER + 1;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "kernels/matmul/split/wgmma.cuh"

constexpr int STEP = 16, DESCRIPTOR_STEP = STEP * 2 / 16;

// Rows of a product's tiles that are computed together, so that they share the L2 cache.
constexpr int BAND = 16;

// A thread's position in the ring of shared-memory stages, with the barriers that say when a stage
// is full or empty.
struct MatmulSharedMemoryRingCursor {
    SharedMemoryOperandBlocks *stages;
    AsyncCopyBarrier *filled, *emptied;
    unsigned at, parity;

    DEVICE void advance() {
        at = at + 1 == STAGES ? 0 : at + 1;
        parity ^= at == 0;
    }
};

// Calls `visit(row, column)` for each result tile of this thread block. With an odd number of tile
// columns, `column` may be one past the last.
template <typename Visit>
DEVICE void for_each_tile(const Float16SplitMatrix &a, const Float16SplitMatrix &b, Visit visit) {
    int across = clusters_across(b);
    for (int index = blockIdx.x / CLUSTER; index < a.tiles() * across;
         index += gridDim.x / CLUSTER) {
        int top = index / (BAND * across) * BAND, height = min(a.tiles() - top, BAND),
            within = index - top * across;
        visit(top + within % height, within / height * CLUSTER + blockIdx.x % CLUSTER);
    }
}

DEVICE void fetch_tile(const Float16SplitMatrix &a, const Float16SplitMatrix &b, int row,
                       int column, MatmulSharedMemoryRingCursor &ring) {
    int own = blockIdx.x % CLUSTER * (BLOCK_BYTES / CLUSTER);
    const char *of_a = a.blocks + (size_t)row * a.depths() * BLOCK_BYTES;
    const char *of_b = b.blocks + (size_t)min(column, b.tiles() - 1) * a.depths() * BLOCK_BYTES;
    for (int depth = 0; depth < a.depths();
         depth++, of_a += BLOCK_BYTES, of_b += BLOCK_BYTES, ring.advance()) {
        SharedMemoryOperandBlocks &stage = ring.stages[ring.at];
        AsyncCopyBarrier *filled = &ring.filled[ring.at];
        ring.emptied[ring.at].wait(ring.parity ^ 1);
        filled->arrive_and_expect(sizeof stage);
        multicast_to_blocks(stage.a + own, of_a + own, BLOCK_BYTES / CLUSTER, filled,
                            (1 << CLUSTER) - 1);
        copy_to_own_block(stage.b, of_b, BLOCK_BYTES, filled);
    }
}

DEVICE void multiply_stage(const SharedMemoryOperandBlocks &stage, int group, bool is_first,
                           WgmmaAccumulator &total, WgmmaAccumulator &high, WgmmaAccumulator &low) {
    const char *rows = stage.a + group * HALVES_BYTES / 2;
    uint64_t a_high = matrix_descriptor(rows), a_low = matrix_descriptor(rows + HALVES_BYTES);
    uint64_t b_high = matrix_descriptor(stage.b), b_low = matrix_descriptor(stage.b + HALVES_BYTES);
    high.fence();
    wgmma_fence();
    UNROLLED
    for (int step = 0, at = 0; step < DEPTH / STEP; step++, at += DESCRIPTOR_STEP)
        high.multiply(a_high + at, b_high + at, step > 0);
    wgmma_commit();
    UNROLLED
    for (int step = 0, at = 0; step < DEPTH / STEP; step++, at += DESCRIPTOR_STEP) {
        low.multiply(a_high + at, b_low + at, step > 0 || !is_first);
        low.multiply(a_low + at, b_high + at, true);
    }
    wgmma_commit();
    wgmma_wait<1>();
    high.fence();
    UNROLLED
    for (int i = 0; i < WgmmaAccumulator::COUNT; i++)
        total.at[i] += high.at[i];
    wgmma_wait<0>();
    low.fence();
}

// Undoes the scaling of both operands. The work is done in double, because the two exponents
// together may exceed the range of even two float factors.
DEVICE float unscaled(float sum, int exponent) {
    return (float)(sum * __hiloint2double((1023 - exponent) << 20, 0));
}

// Scales a tile of a matrix product's sums and writes it to the result. All the loads come before
// the first store, so that the loads can be in flight together.
DEVICE void store_tile(const Float16SplitMatrix &a, const Float16SplitMatrix &b, int top, int left,
                       WgmmaAccumulator &sums, MatmulResultMatrix target) {
    if (left >= b.lines)
        return;
    auto for_each_value = [&](auto visit) {
        UNROLLED
        for (int i = 0; i < WgmmaAccumulator::COUNT; i++) {
            int row = top + WgmmaAccumulator::row_of(i),
                column = left + WgmmaAccumulator::column_of(i);
            visit(sums.at[i], row, column, row < a.lines && column < b.lines,
                  target.values + row * target.row_pitch + column);
        }
    };
    for_each_value([&](float &sum, int row, int column, bool, float *) {
        sum = target.alpha * unscaled(sum, a.exponent_of(row) + b.exponent_of(column));
    });
    if (target.beta != 0)
        for_each_value([&](float &sum, int, int, bool is_inside, float *result) {
            sum += target.beta * (is_inside ? *result : 0);
        });
    for_each_value([&](float &sum, int, int, bool is_inside, float *result) {
        if (is_inside)
            *result = sum;
    });
}

DEVICE void make_tile(const Float16SplitMatrix &a, const Float16SplitMatrix &b, int row, int column,
                      MatmulSharedMemoryRingCursor &ring, MatmulResultMatrix target) {
    int group = threadIdx.x / WARPGROUP - 1;
    WgmmaAccumulator total = {}, high = {}, low = {};
    for (int depth = 0; depth < a.depths(); depth++, ring.advance()) {
        ring.filled[ring.at].wait(ring.parity);
        multiply_stage(ring.stages[ring.at], group, depth == 0, total, high, low);
        if (threadIdx.x % 32 < CLUSTER)
            ring.emptied[ring.at].arrive_in(threadIdx.x % 32);
    }
    UNROLLED
    for (int i = 0; i < WgmmaAccumulator::COUNT; i++)
        total.at[i] += low.at[i] * (1 / LOW_SCALE);
    store_tile(a, b, row * TILE + group * TILE / 2, column * TILE, total, target);
}
#endif

__global__ void __launch_bounds__(THREADS, 1)
    matmul_on_halves(const __grid_constant__ Float16SplitMatrix a,
                     const __grid_constant__ Float16SplitMatrix b, MatmulResultMatrix target) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ char memory[];
    __shared__ AsyncCopyBarrier filled[STAGES], emptied[STAGES];
    MatmulSharedMemoryRingCursor ring = {
        (SharedMemoryOperandBlocks *)(memory + (-shared_address(memory) & (SWIZZLE_ALIGNMENT - 1))),
        filled, emptied};
    if (threadIdx.x < STAGES) {
        filled[threadIdx.x].init(1);
        // A pipeline stage's `emptied` barrier expects one arrival from each consumer warp.
        emptied[threadIdx.x].init(CLUSTER * 2 * WARPGROUP / 32);
    }
    sync_cluster();
    if (threadIdx.x < WARPGROUP) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x == 0)
            for_each_tile(a, b, [&](int row, int column) { fetch_tile(a, b, row, column, ring); });
        sync_cluster(); // a block must not exit while its cluster partner signals its barriers
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        for_each_tile(a, b,
                      [&](int row, int column) { make_tile(a, b, row, column, ring, target); });
        sync_cluster();
    }
#endif
}

bool has_hopper_kernel(const Gpu *gpu) {
    return BUILT_FOR_HOPPER && gpu->architecture == 90;
}

bool launch_hopper_kernel(KernelLaunchContext *launch, const Float16SplitMatrix &a,
                          const Float16SplitMatrix &b, MatmulResultMatrix target, Error *error) {
    cudaLaunchAttribute in_clusters = {cudaLaunchAttributeClusterDimension};
    in_clusters.val.clusterDim = {CLUSTER, 1, 1};
    cudaLaunchConfig_t layout = {CLUSTER,      THREADS, SHARED_BYTES, launch->gpu->stream,
                                 &in_clusters, 1};
    static int resident; // how many thread block clusters fit on the GPU at once
    launch->kernel = "matmul_on_halves";
    if (!resident &&
        !(CUDA_OK(cudaFuncSetAttribute(matmul_on_halves,
                                       cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES),
                  error) &&
          CUDA_OK(cudaOccupancyMaxActiveClusters(&resident, matmul_on_halves, &layout), error)))
        return false;
    layout.gridDim.x = CLUSTER * MIN(resident, a.tiles() * clusters_across(b));
    return CUDA_OK(cudaLaunchKernelEx(&layout, matmul_on_halves, a, b, target), error);
}
