// The kernel of a fused node without a reduction. source.h lists what is defined before this file.
#pragma once

// Gives the row-major index of the pack that a thread takes in place of the one at `index`. Where a
// tensor is transposed, neighbouring threads go down a band of rows before they go across. A warp
// then covers a small rectangle, and reads whole sectors of tensors that lie either way.
PORTABLE Index pack_in_band(const FusedKernelDeviceArguments &arguments, Index index) {
    if constexpr (BAND_ROWS > 1) {
        FusedElementCoordinates position;
        unravel<RANK - 2, RANK>(arguments, index, position);
        Index length = (Index)arguments.divisors[RANK - 1].length;
        Index start = (Index)position.along[RANK - 2] / BAND_ROWS * BAND_ROWS * length;
        Index pack = (index - start) / WIDTH;
        if (arguments.grid.kept_count - start >= (uint64_t)BAND_ROWS * length)
            return start + pack % BAND_ROWS * length + pack / BAND_ROWS * WIDTH;
    }
    return index;
}

// Computes COUNT packs of N items, a block's threads apart, of those that begin before `end`. In
// place of a pack past the end a thread computes its own first pack again, so that loads need no
// branch, and no thread reads what another writes.
template <int N, int COUNT>
PORTABLE void map_packs(const FusedKernelDeviceArguments &arguments, Index first, Index end) {
    constexpr Index STEP = FUSED_BLOCK_THREADS * N;
    Inputs<N> inputs[COUNT];
    Stored results[COUNT][N];
    int64_t shift = 0;
    UNROLLED
    for (int pack = 0; pack < COUNT; pack++)
        load_inputs(
            arguments,
            pack_in_band(arguments, first + pack * STEP < end ? first + pack * STEP : first), 0,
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
        if (first + pack * STEP >= end)
            break;
        Index kept = pack_in_band(arguments, first + pack * STEP);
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
    fused(const __grid_constant__ FusedKernelDeviceArguments arguments) {
    Index count = (Index)arguments.grid.kept_count, in_packs = count / WIDTH * WIDTH;
    Index tile = (Index)arguments.grid.first_tile + blockIdx.x;
    Index first = (tile * (UNROLL * FUSED_BLOCK_THREADS) + threadIdx.x) * WIDTH;
    if (first < in_packs)
        map_packs<WIDTH, UNROLL>(arguments, first, in_packs);
    if constexpr (WIDTH > 1)
        if (tile == 0 && in_packs + threadIdx.x < count)
            map_packs<1, 1>(arguments, in_packs + threadIdx.x, count);
}
