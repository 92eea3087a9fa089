// The kernel of a fused node with a reduction. source.h lists what is defined before this file.
//
// A block takes one tile of kept positions, and one part of the reduced positions. Some of its
// threads share each kept position, and combine their results in a fixed tree. If there are several
// parts, the tile's last block to finish merges all the partial results, again in a fixed order. So
// which block finishes last changes no bit.
#pragma once

constexpr bool IS_COLUMNWISE = PACK_AXIS < KEPT_RANK;
constexpr int KEPT_WIDTH = IS_COLUMNWISE ? WIDTH : 1, REDUCED_WIDTH = IS_COLUMNWISE ? 1 : WIDTH;

// The result of reducing some of the values of one kept position.
#if FINDS_POSITION
struct PartialReductionResult {
    Value value;
    Index position;
};

PORTABLE PartialReductionResult partial_of(Value value, Index position) {
    return {value, position};
}

PORTABLE PartialReductionResult combine(PartialReductionResult a, PartialReductionResult b) {
    bool a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
    bool is_tie = (a.value == b.value) | (a_is_nan & b_is_nan);
    bool b_is_better = b_is_nan | (SEEKS_MINIMUM ? b.value < a.value : b.value > a.value);
    bool b_wins = is_tie ? b.position < a.position : b_is_better;
    return {b_wins ? b.value : a.value, b_wins ? b.position : a.position};
}

PORTABLE Stored result_of(PartialReductionResult partial) {
    return (Stored)partial.position;
}
#else
struct PartialReductionResult {
    Value value;
};

PORTABLE PartialReductionResult partial_of(Value value, Index) {
    return {value};
}

PORTABLE PartialReductionResult combine(PartialReductionResult a, PartialReductionResult b) {
    return {combine_values(a.value, b.value)};
}

PORTABLE Stored result_of(PartialReductionResult partial) {
    return to_stored(partial.value);
}
#endif

PORTABLE PartialReductionResult identity(const FusedKernelDeviceArguments &arguments) {
    return partial_of(from_bits<Value>(arguments.grid.identity), ~(Index)0);
}

// One thread's running result. A float sum carries its rounding errors along (Knuth's TwoSum), so
// its accuracy does not depend on its length.
struct GpuReductionAccumulator {
    PartialReductionResult total;
    Value error;
};

PORTABLE void accumulate(GpuReductionAccumulator &accumulator, PartialReductionResult term) {
    PartialReductionResult before = accumulator.total;
    accumulator.total = combine(before, term);
#if SUMS_FLOATS
    Value added = accumulator.total.value - before.value;
    accumulator.error += (before.value - (accumulator.total.value - added)) + (term.value - added);
#endif
}

PORTABLE PartialReductionResult total_of(GpuReductionAccumulator accumulator) {
#if SUMS_FLOATS
    accumulator.total.value += accumulator.error - accumulator.error == 0 ? accumulator.error : 0;
#endif
    return accumulator.total;
}

// Accumulates COUNT packs of N items, `step` positions apart, of those that begin before `end`. In
// place of a pack past the end a thread loads its first pack again, so that loads need no branch.
template <int N, int COUNT>
PORTABLE void reduce_packs(const FusedKernelDeviceArguments &arguments, Index kept, Index first,
                           Index step, Index end,
                           GpuReductionAccumulator (&accumulators)[KEPT_WIDTH]) {
    Inputs<N> inputs[COUNT];
    PartialReductionResult terms[COUNT * N];
    int64_t no_shift;
    UNROLLED
    for (int pack = 0; pack < COUNT; pack++)
        load_inputs(arguments, kept, first + pack * step < end ? first + pack * step : first,
                    inputs[pack]);
    UNROLLED
    for (int i = 0; i < COUNT * N; i++) {
        Index start = first + i / N * step;
        PartialReductionResult term =
            partial_of(evaluate(arguments, inputs[i / N], i % N, no_shift),
                       start + (IS_COLUMNWISE ? 0 : i % N));
        terms[i] = i < N || start < end ? term : identity(arguments);
    }
    UNROLLED
    for (int i = COUNT * N - 1; i >= KEPT_WIDTH; i--) {
        // Term i joins the term that has i's index without its top bit, which makes a binary tree.
        int top_bit = i >= 8 ? 8 : i >= 4 ? 4 : i >= 2 ? 2 : 1;
        terms[i - top_bit] = combine(terms[i - top_bit], terms[i]);
    }
    UNROLLED
    for (int item = 0; item < KEPT_WIDTH; item++)
        accumulate(accumulators[item], terms[item]);
}
static_assert(MAX_UNROLLED_ITEMS <= 16, "reduce_packs knows the top bits of indices below 16");

// Which kept positions a thread works on, and its place among the threads that share them.
struct ReductionThreadAssignment {
    Index tile, kept;
    bool is_active;  // false for a thread past the last kept position
    unsigned member; // the thread's number among the `team_size` threads that share its positions
    unsigned team_size;
    unsigned spacing; // the difference in threadIdx.x between two members
};

PORTABLE ReductionThreadAssignment role_of_thread(const FusedKernelWorkPartition &grid) {
    int reduced_bits = (int)grid.reduced_bits, kept_bits = FUSED_BLOCK_BITS - reduced_bits;
    unsigned team_size = 1u << reduced_bits, teams = 1u << kept_bits;
    unsigned team = IS_COLUMNWISE ? threadIdx.x & (teams - 1) : threadIdx.x >> reduced_bits;
    unsigned member = IS_COLUMNWISE ? threadIdx.x >> kept_bits : threadIdx.x & (team_size - 1);
    Index tile = (Index)grid.first_tile + blockIdx.x, kept = (tile * teams + team) * KEPT_WIDTH;
    return {tile,   kept,      kept < (Index)grid.kept_count,
            member, team_size, IS_COLUMNWISE ? teams : 1};
}

// The parts interleave, so that the blocks which run together read memory that lies together.
PORTABLE void reduce_part(const FusedKernelDeviceArguments &arguments,
                          const ReductionThreadAssignment &role, Index part,
                          GpuReductionAccumulator (&accumulators)[KEPT_WIDTH]) {
    Index count = (Index)arguments.grid.reduced_count,
          in_packs = count / REDUCED_WIDTH * REDUCED_WIDTH;
    Index step = role.team_size * REDUCED_WIDTH,
          round = (Index)arguments.grid.parts * step * UNROLL;
#pragma unroll 1
    for (Index first = part * step * UNROLL + role.member * REDUCED_WIDTH; first < in_packs;
         first += round)
        reduce_packs<WIDTH, UNROLL>(arguments, role.kept, first, step, in_packs, accumulators);
#if PACKS_HAVE_A_REST
#pragma unroll 1
    for (Index rest = in_packs + role.member; part == 0 && rest < count; rest += role.team_size)
        reduce_packs<1, 1>(arguments, role.kept, rest, 0, count, accumulators);
#endif
}

// Returns the partial result of the thread whose index differs by the bit `distance`. All the
// threads of the block must call this together.
PORTABLE PartialReductionResult exchange(PartialReductionResult own, unsigned distance) {
    constexpr int WORDS = (sizeof(PartialReductionResult) + 3) / 4;
    __shared__ PartialReductionResult shared[FUSED_BLOCK_THREADS];
    if (distance >= 32) {
        __syncthreads();
        shared[threadIdx.x] = own;
        __syncthreads();
        return shared[threadIdx.x ^ distance];
    }
    union {
        uint32_t words[WORDS];
        PartialReductionResult partial;
    } both = {};
    both.partial = own;
    UNROLLED
    for (int word = 0; word < WORDS; word++)
        both.words[word] = __shfl_xor_sync(0xFFFFFFFF, both.words[word], distance);
    return both.partial;
}

// Combines the accumulators of a team's threads, and starts them afresh.
PORTABLE void combine_team(const FusedKernelDeviceArguments &arguments,
                           const ReductionThreadAssignment &role,
                           GpuReductionAccumulator (&accumulators)[KEPT_WIDTH],
                           PartialReductionResult (&totals)[KEPT_WIDTH]) {
    UNROLLED
    for (int item = 0; item < KEPT_WIDTH; item++) {
        totals[item] = total_of(accumulators[item]);
        accumulators[item] = {identity(arguments), 0};
    }
#pragma unroll 1
    for (unsigned apart = 1; apart < role.team_size; apart *= 2) {
        UNROLLED
        for (int item = 0; item < KEPT_WIDTH; item++)
            totals[item] = combine(totals[item], exchange(totals[item], apart * role.spacing));
    }
}

// How many of a launch's blocks have finished each tile. The last of them wraps the count to 0
// again, and launches never overlap because they share one stream.
__device__ unsigned finished_blocks[MAX_SPLIT_TILES];

// Whether this block is the launch's last to finish its tile, and so can read all partial results.
PORTABLE bool finishes_last(Index tile) {
    __shared__ bool is_last;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicInc(&finished_blocks[tile], gridDim.y - 1) == gridDim.y - 1;
        __threadfence();
    }
    __syncthreads();
    return is_last;
}

// Saves the block's totals as partial results. The tile's last block then gets the totals of all
// parts, and true.
PORTABLE bool merge_parts(const FusedKernelDeviceArguments &arguments,
                          const ReductionThreadAssignment &role, Index own_part,
                          GpuReductionAccumulator (&accumulators)[KEPT_WIDTH],
                          PartialReductionResult (&totals)[KEPT_WIDTH]) {
    PartialReductionResult *partials = ADDRESS(PartialReductionResult, TENSORS);
    Index kept_count = (Index)arguments.grid.kept_count;
    UNROLLED
    for (int item = 0; item < KEPT_WIDTH; item++)
        if (role.is_active && role.member == 0)
            partials[own_part * kept_count + role.kept + item] = totals[item];
    if (!arguments.grid.merges_parts || !finishes_last(role.tile))
        return false;
    unsigned parts = role.is_active ? (unsigned)arguments.grid.parts : 0;
#pragma unroll 4
    for (unsigned part = role.member; part < parts; part += role.team_size) {
        UNROLLED
        for (int item = 0; item < KEPT_WIDTH; item++)
            accumulate(accumulators[item], partials[part * kept_count + role.kept + item]);
    }
    combine_team(arguments, role, accumulators, totals);
    return true;
}

extern "C" __global__ void __launch_bounds__(FUSED_BLOCK_THREADS)
    fused(const __grid_constant__ FusedKernelDeviceArguments arguments) {
    ReductionThreadAssignment role = role_of_thread(arguments.grid);
    Index part = (Index)arguments.grid.first_part + blockIdx.y;
    GpuReductionAccumulator accumulators[KEPT_WIDTH];
    PartialReductionResult totals[KEPT_WIDTH];
    UNROLLED
    for (int item = 0; item < KEPT_WIDTH; item++)
        accumulators[item] = {identity(arguments), 0};
    if (role.is_active)
        reduce_part(arguments, role, part, accumulators);
    combine_team(arguments, role, accumulators, totals);
    if (arguments.grid.parts > 1 && !merge_parts(arguments, role, part, accumulators, totals))
        return;
    if (!role.is_active || role.member != 0)
        return;
    Stored *target = ADDRESS(Stored, TENSORS - 1);
    UNROLLED
    for (int item = 0; item < KEPT_WIDTH; item++)
        target[target_offset(arguments, locate(arguments, role.kept, 0, item))] =
            result_of(totals[item]);
}
