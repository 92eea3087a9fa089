// The three products of halves, in one kernel.
//
// A block makes tiles of 128 by 128, one after the other. One thread fetches their operands through
// a ring of stages, and two groups of four warps multiply. Two blocks form a cluster: their tiles
// lie side by side, and each fetches half of the rows' block for both.
//
// The matrix units round their sums toward zero. So after every DEPTH values the products of the
// high halves are added to ordinary registers, while the units work on the two small products.
#include "kernels/matmul/split/operand.cuh"

constexpr int GROUP = 128, THREADS = 3 * GROUP, STAGES = 3, CLUSTER = 2;
constexpr int SWIZZLE_ALIGNMENT = 1024;

struct Stage {
    char a[BLOCK_BYTES], b[BLOCK_BYTES];
};

constexpr int SHARED_BYTES = STAGES * sizeof(Stage) + SWIZZLE_ALIGNMENT;

__host__ __device__ static int clusters_across(const Operand &b) {
    return (b.tiles() - 1) / CLUSTER + 1;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "kernels/matmul/split/wgmma.cuh"

constexpr int STEP = 16, STEP_IN_A_DESCRIPTION = STEP * 2 / 16;

constexpr int BAND = 16; // rows of tiles that are made together, so that they share the cache

struct Ring {
    Stage *stages;
    Barrier *filled, *emptied;
    unsigned at, parity;

    DEVICE void advance() {
        at = at + 1 == STAGES ? 0 : at + 1;
        parity ^= at == 0;
    }
};

// Calls `visit(row, column)` for this block's tiles. The column may lie one past the last.
template <typename Visit>
DEVICE void for_each_tile(const Operand &a, const Operand &b, Visit visit) {
    int across = clusters_across(b);
    for (int index = blockIdx.x / CLUSTER; index < a.tiles() * across;
         index += gridDim.x / CLUSTER) {
        int top = index / (BAND * across) * BAND, height = min(a.tiles() - top, BAND),
            within = index - top * across;
        visit(top + within % height, within / height * CLUSTER + blockIdx.x % CLUSTER);
    }
}

DEVICE void fetch_tile(const Operand &a, const Operand &b, int row, int column, Ring &ring) {
    int own = blockIdx.x % CLUSTER * (BLOCK_BYTES / CLUSTER);
    const char *of_a = a.blocks + (size_t)row * a.depths() * BLOCK_BYTES;
    const char *of_b = b.blocks + (size_t)min(column, b.tiles() - 1) * a.depths() * BLOCK_BYTES;
    for (int depth = 0; depth < a.depths();
         depth++, of_a += BLOCK_BYTES, of_b += BLOCK_BYTES, ring.advance()) {
        Stage &stage = ring.stages[ring.at];
        Barrier *filled = &ring.filled[ring.at];
        ring.emptied[ring.at].wait(ring.parity ^ 1);
        filled->arrive_and_expect(sizeof stage);
        copy_to_blocks(stage.a + own, of_a + own, BLOCK_BYTES / CLUSTER, filled,
                       (1 << CLUSTER) - 1);
        copy_to_own_block(stage.b, of_b, BLOCK_BYTES, filled);
    }
}

DEVICE void multiply_stage(const Stage &stage, int group, bool is_first, Sums &total, Sums &high,
                           Sums &low) {
    const char *rows = stage.a + group * HALVES_BYTES / 2;
    uint64_t a_high = describe(rows), a_low = describe(rows + HALVES_BYTES);
    uint64_t b_high = describe(stage.b), b_low = describe(stage.b + HALVES_BYTES);
    high.pin();
    begin_products();
    UNROLLED
    for (int step = 0, at = 0; step < DEPTH / STEP; step++, at += STEP_IN_A_DESCRIPTION)
        high.multiply(a_high + at, b_high + at, step > 0);
    end_group();
    UNROLLED
    for (int step = 0, at = 0; step < DEPTH / STEP; step++, at += STEP_IN_A_DESCRIPTION) {
        low.multiply(a_high + at, b_low + at, step > 0 || !is_first);
        low.multiply(a_low + at, b_high + at, true);
    }
    end_group();
    await_groups<1>();
    high.pin();
    UNROLLED
    for (int i = 0; i < Sums::COUNT; i++)
        total.at[i] += high.at[i];
    await_groups<0>();
    low.pin();
}

// Two exponents together may be too large even for two floats.
DEVICE float unscaled(float sum, int exponent) {
    return (float)(sum * __hiloint2double((1023 - exponent) << 20, 0));
}

// All the loads come before the first store, so that they need not wait for each other.
DEVICE void store_tile(const Operand &a, const Operand &b, int top, int left, Sums &sums,
                       Target target) {
    if (left >= b.lines)
        return;
    auto for_each_value = [&](auto visit) {
        UNROLLED
        for (int i = 0; i < Sums::COUNT; i++) {
            int row = top + Sums::row_of(i), column = left + Sums::column_of(i);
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

DEVICE void make_tile(const Operand &a, const Operand &b, int row, int column, Ring &ring,
                      Target target) {
    int group = threadIdx.x / GROUP - 1;
    Sums total = {}, high = {}, low = {};
    for (int depth = 0; depth < a.depths(); depth++, ring.advance()) {
        ring.filled[ring.at].wait(ring.parity);
        multiply_stage(ring.stages[ring.at], group, depth == 0, total, high, low);
        if (threadIdx.x % 32 < CLUSTER)
            ring.emptied[ring.at].arrive_in(threadIdx.x % 32);
    }
    UNROLLED
    for (int i = 0; i < Sums::COUNT; i++)
        total.at[i] += low.at[i] * (1 / LOW_SCALE);
    store_tile(a, b, row * TILE + group * TILE / 2, column * TILE, total, target);
}
#endif

__global__ void __launch_bounds__(THREADS, 1)
    matmul_on_halves(const __grid_constant__ Operand a, const __grid_constant__ Operand b,
                     Target target) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ char memory[];
    __shared__ Barrier filled[STAGES], emptied[STAGES];
    Ring ring = {(Stage *)(memory + (-shared_address(memory) & (SWIZZLE_ALIGNMENT - 1))), filled,
                 emptied};
    if (threadIdx.x < STAGES) {
        filled[threadIdx.x].open(1);
        emptied[threadIdx.x].open(CLUSTER * 2 * GROUP / 32); // each warp that multiplies
    }
    sync_cluster();
    if (threadIdx.x < GROUP) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x == 0)
            for_each_tile(a, b, [&](int row, int column) { fetch_tile(a, b, row, column, ring); });
        sync_cluster(); // no block may end while the other still signals to it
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

bool launch_hopper_kernel(Launch *launch, const Operand &a, const Operand &b, Target target,
                          Error *error) {
    cudaLaunchAttribute in_clusters = {cudaLaunchAttributeClusterDimension};
    in_clusters.val.clusterDim = {CLUSTER, 1, 1};
    cudaLaunchConfig_t layout = {CLUSTER,      THREADS, SHARED_BYTES, launch->gpu->stream,
                                 &in_clusters, 1};
    static int resident; // clusters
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
