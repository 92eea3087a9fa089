// The kernel of a fused node without a reduction. source.h lists what is defined before this file.
#pragma once

// Computes COUNT packs of N items, a block's threads apart, of those that begin before `end`. In
// place of a pack past the end a thread computes its own first pack again, so that loads need no
// branch, and no thread reads what another writes.
template <int N, int COUNT>
PORTABLE void map_packs(const Arguments &arguments, Index first, Index end) {
    constexpr Index STEP = FUSED_BLOCK_THREADS * N;
    Inputs<N> inputs[COUNT];
    Stored results[COUNT][N];
    int64_t shift = 0;
    UNROLLED
    for (int pack = 0; pack < COUNT; pack++)
        load_inputs(arguments, first + pack * STEP < end ? first + pack * STEP : first, 0,
                    inputs[pack]);
    UNROLLED
    for (int pack = 0; pack < COUNT; pack++) {
        UNROLLED
        for (int item = 0; item < N; item++)
            results[pack][item] = to_stored(evaluate(arguments, inputs[pack], item, shift));
    }
    Stored *target = ADDRESS(Stored, TENSORS - 1) + shift;
    UNROLLED
    for (int pack = 0; pack < COUNT; pack++) {
        Index kept = first + pack * STEP;
        if (kept >= end)
            break;
        if constexpr (STORES_VECTORS) {
            store_vector(target + target_offset(arguments, locate(arguments, kept, 0, 0)),
                         results[pack]);
        } else {
            UNROLLED
            for (int item = 0; item < N; item++)
                target[target_offset(arguments, locate(arguments, kept, 0, item))] =
                    results[pack][item];
        }
    }
}

extern "C" __global__ void __launch_bounds__(FUSED_BLOCK_THREADS)
    fused(const __grid_constant__ Arguments arguments) {
    Index count = (Index)arguments.grid.kept_count, in_packs = count / WIDTH * WIDTH;
    Index tile = (Index)arguments.grid.first_tile + blockIdx.x;
    Index first = (tile * (UNROLL * FUSED_BLOCK_THREADS) + threadIdx.x) * WIDTH;
    if (first < in_packs)
        map_packs<WIDTH, UNROLL>(arguments, first, in_packs);
    if constexpr (WIDTH > 1)
        if (tile == 0 && in_packs + threadIdx.x < count)
            map_packs<1, 1>(arguments, in_packs + threadIdx.x, count);
}
