// The last part of a generated Monte Carlo kernel, after the formula's `evaluate`. It joins the
// sampler, the formula and the reducers. Each thread block takes one block of one replica's points.
#pragma once

constexpr bool IS_ADAPTIVE = METHOD == METHOD_VEGAS || METHOD == METHOD_RARE;
// The first outputs have their values summed. The rest, which are histogram bins or flags, are only
// counted.
constexpr int COUNTED = COUNTS_FLAGS ? OUTPUTS : COUNTED_BINS, SUMMED = OUTPUTS - COUNTED;
constexpr bool IS_WIDE = SUMMED > MAX_NARROW_OUTPUTS;
// Where the binned values and the histograms' bins lie among the cells that `evaluate` writes.
constexpr int FIRST_BINNED = OUTPUTS + 1, FIRST_HISTOGRAM = FIRST_BINNED + BINNED_VALUES,
              CELLS = FIRST_HISTOGRAM + HISTOGRAMS;

template <int COUNT>
constexpr int UNROLLING = COUNT > 0 && COUNT <= 16 ? COUNT : 1;

constexpr int OUTPUT_UNROLLING = UNROLLING<SUMMED>, BINNED_UNROLLING = UNROLLING<BINNED_VALUES>,
              HISTOGRAM_UNROLLING = UNROLLING<HISTOGRAMS>;

// The samples of one thread block.
struct SampleBlock {
    const MonteCarloKernelArguments &arguments;
    uint32_t replicas, index, replica, points;
    uint64_t start;    // the place in the slice of the block's first point
    uint64_t first_id; // the number of its first sample
    PhiloxBits key;

    __device__ __forceinline__ explicit SampleBlock(const MonteCarloKernelArguments &given)
        : arguments(given) {
        const MonteCarloSlice &slice = arguments.slice;
        replicas = METHOD == METHOD_SOBOL || IS_REPLICATED ? slice.replicas : 1;
        index = blockIdx.x / replicas;
        replica = blockIdx.x % replicas;
        start = (uint64_t)index * slice.block_points;
        uint64_t end = IS_REPLICATED ? replica_points(&slice, replica) : slice.points;
        points = (uint32_t)min((uint64_t)slice.block_points, end - start);
        first_id = sample_number(&slice, slice.first + start, replica);
        key = METHOD == METHOD_SOBOL ? scramble_of(&slice, slice.first + start, replica)
                                     : PhiloxBits{};
    }

    __device__ __forceinline__ GpuRandomSource draws_of(uint32_t point,
                                                        MixtureSampleState &steering) const {
        GpuRandomSource draws = {arguments, first_id + point * replicas,
                                 (uint32_t)(arguments.slice.first + start) + point, key,
                                 METHOD == METHOD_RARE ? &steering : nullptr};
        if (METHOD == METHOD_RARE)
            steering.start(arguments, draws.sample_id);
        return draws;
    }

    __device__ __forceinline__ void fail(uint32_t point, uint32_t cause) const {
        atomicMin(&arguments.tally->failure, FAILURE((start + point) * replicas + replica, cause));
    }

    __device__ __forceinline__ Moments *row() const {
        return arguments.blocks + (uint64_t)index * column_count(&arguments.slice);
    }

    __device__ __forceinline__ SampleGroupMaxima *extremes() const {
        return totals_maxima(arguments.tally, &arguments.slice);
    }

    __device__ __forceinline__ uint32_t stripe() const {
        return stripe_of(&arguments.slice, index, replica);
    }

    __device__ __forceinline__ void write(int output, Moments moments) const {
        row()[replica * OUTPUTS + output] = moments;
        raise_extreme(&extremes()[output], stripe(), moments.range);
    }
};

// What a thread keeps of its samples, besides the sums of their outputs.
struct SamplingThread {
    ComparisonMarginRanges margins;
    // In a VEGAS iteration, where a thread makes only one sample: that sample's number of draws,
    // and its importance, which is the largest scaled distance of any output from its baseline.
    uint32_t drawn = 0;
    double importance = 0;

    __device__ __forceinline__ void note_importance(const SamplerOutputNormalization &scale,
                                                    double value) {
        importance = fmax(importance, fabs(value - scale.baseline) * scale.factor);
    }
};

// Adds one of a sample's binned values to its bin, if it has one. Few values do.
static __device__ __forceinline__ void bin_value(const MonteCarloKernelArguments &arguments,
                                                 int index, double value, double weight) {
    const ValueBinning *binning = (const ValueBinning *)(arguments.table + BINNINGS) + index;
    if (fabs(value - __ldg(&binning->threshold)) <= __ldg(&binning->reach))
        add_to_bins(arguments, binning, index, value, weight);
}

// Counts a sample in each histogram, or else writes the outputs that are the histograms' bins.
static __device__ __forceinline__ void add_to_histograms(OutputCell *values) {
    if constexpr (HISTOGRAMS > 0) {
        OutputCell *bins = values + OUTPUTS - HISTOGRAM_BINS;
        for (int bin = 0; bin < HISTOGRAM_BINS - COUNTED_BINS; bin++)
            bins[bin] = 0;
#pragma unroll HISTOGRAM_UNROLLING
        for (int i = 0; i < HISTOGRAMS; i++) {
            double bin = values[FIRST_HISTOGRAM + i];
            if constexpr (COUNTED_BINS > 0)
                BlockBinCounts<COUNTED>::add(bin);
            else if (bin >= 0)
                bins[(int)bin] = 1;
        }
    }
}

static __device__ __forceinline__ void count_flags(const OutputCell *values) {
#pragma unroll 16
    for (int output = 0; output < OUTPUTS; output++)
        if (values[output])
            atomicAdd(&BlockBinCounts<COUNTED>::counts()[output], 1);
}

// Evaluates one sample into `values` and `weight`, and does all with it but sum its outputs.
// `place` is the sample's index in the slice. Returns 0 or a FAILURE_CAUSE.
static __device__ __forceinline__ uint32_t make_sample(GpuRandomSource &draws,
                                                       ComparisonMarginRanges &margins,
                                                       uint64_t place, OutputCell *values,
                                                       double &weight) {
    const MonteCarloKernelArguments &arguments = draws.arguments;
    ComparisonSideExtremes sides[SIDES + 1];
    if (SIDES > 0 && arguments.slice.extra == EXTRA_RECORDS) {
        clear_side_extremes(sides, SIDES);
        margins.sides = sides;
    }
    uint32_t cause = evaluate(arguments, draws, margins, values);
    if (cause)
        return cause;
    weight = IS_ADAPTIVE ? draws.weight() : 1;
#pragma unroll BINNED_UNROLLING
    for (int i = 0; i < BINNED_VALUES; i++)
        bin_value(arguments, i, values[FIRST_BINNED + i], weight);
    add_to_histograms(values);
    if constexpr (COUNTS_FLAGS)
        count_flags(values);
    if (IS_ADAPTIVE && arguments.slice.extra == EXTRA_RECORDS) {
        PilotSampleRecord *record =
            (PilotSampleRecord *)(arguments.records + place * record_bytes(&arguments.slice));
        write_record(record, draws, margins, weight);
#pragma unroll OUTPUT_UNROLLING
        for (int output = 0; output < OUTPUTS; output++)
            record_numbers(record)[output] = __dmul_rn(values[output], values[OUTPUTS]);
    }
    return 0;
}

// __dmul_rn rounds the output times its `over` weight as the pilot run's sample records did, from
// which the output's baseline was computed.
static __device__ __forceinline__ double weighted(const MonteCarloKernelArguments &arguments,
                                                  int output, double value, double over_weight,
                                                  double weight) {
    return IS_ADAPTIVE ? weigh(__dmul_rn(value, over_weight),
                               __ldg(&arguments.proposal[output].baseline), weight)
                       : value * over_weight;
}

// Makes a block's samples, with each thread summing all outputs of its own samples.
static __device__ __forceinline__ void sum_narrow(const SampleBlock &block,
                                                  SamplingThread &thread) {
    const MonteCarloKernelArguments &arguments = block.arguments;
    ThreadMomentSums sums[SUMMED > 0 ? SUMMED : 1];
    MixtureSampleState steering;
    uint32_t samples = 0;
#pragma unroll 1
    for (uint32_t point = threadIdx.x; point < block.points; point += BLOCK_THREADS) {
        GpuRandomSource draws = block.draws_of(point, steering);
        alignas(16) OutputCell values[CELLS];
        double weight;
        bool is_first = samples++ == 0;
        uint32_t cause = make_sample(draws, thread.margins, block.start + point, values, weight);
        thread.drawn = draws.count;
        if (!cause) {
#pragma unroll OUTPUT_UNROLLING
            for (int i = 0; i < SUMMED; i++)
                if (!sums[i].add(weighted(arguments, i, values[i], values[OUTPUTS], weight),
                                 is_first))
                    cause = FAILURE_CAUSE(0, FAILED_NOT_FINITE);
        }
        if (cause) {
            block.fail(point, cause);
            break;
        }
    }
    thread.margins.write(block.extremes() + OUTPUTS, block.stripe());
#pragma unroll OUTPUT_UNROLLING
    for (int output = 0; output < SUMMED; output++) {
        Moments all = merge_across_block(sums[output].moments(samples));
        if (threadIdx.x == 0)
            block.write(output, all);
        if (METHOD == METHOD_VEGAS)
            thread.note_importance(arguments.proposal[output], sums[output].origin);
    }
}

// Makes a block's samples, with the threads of a warp in step, since they sum each other's outputs.
static __device__ __forceinline__ void sum_wide(const SampleBlock &block, SamplingThread &thread) {
    const MonteCarloKernelArguments &arguments = block.arguments;
    TransposedMomentSums<IS_WIDE ? SUMMED : 1> sums;
    MixtureSampleState steering;
    uint32_t lane = threadIdx.x % 32, cause = 0;
#pragma unroll 1
    for (uint32_t first = threadIdx.x - lane; first < block.points; first += BLOCK_THREADS) {
        uint32_t point = first + lane;
        alignas(16) OutputCell values[CELLS];
        double weight = 0;
        if (point < block.points) {
            GpuRandomSource draws = block.draws_of(point, steering);
            cause = make_sample(draws, thread.margins, block.start + point, values, weight);
            thread.drawn = draws.count;
        }
        bool has_values = point < block.points && !cause;
        double over_weight = has_values ? values[OUTPUTS] : 0;
        sums.add(block.points - first, [&](int output) {
            double value =
                has_values ? weighted(arguments, output, values[output], over_weight, weight) : 0;
            cause = isfinite(value) ? cause : FAILURE_CAUSE(0, FAILED_NOT_FINITE);
            if (METHOD == METHOD_VEGAS && arguments.slice.extra == EXTRA_HISTOGRAM)
                thread.note_importance(arguments.proposal[output], value);
            return value;
        });
        if (cause)
            block.fail(point, cause);
        if (__any_sync(~0U, cause))
            break;
    }
    thread.margins.write(block.extremes() + OUTPUTS, block.stripe());
    sums.merge([&](int output, Moments moments) { block.write(output, moments); });
}

extern "C" __global__ void __launch_bounds__(LAUNCH_BOUNDS)
    sample(const __grid_constant__ MonteCarloKernelArguments arguments) {
    SampleBlock block(arguments);
    SamplingThread thread;
    if constexpr (COUNTED > 0)
        BlockBinCounts<COUNTED>::clear();
    if constexpr (IS_WIDE)
        sum_wide(block, thread);
    else
        sum_narrow(block, thread);
    if constexpr (COUNTED > 0)
        BlockBinCounts<COUNTED>::merge(
            block.points, [&](int bin, Moments moments) { block.write(SUMMED + bin, moments); });
    if (METHOD == METHOD_VEGAS && arguments.slice.extra == EXTRA_HISTOGRAM)
        write_histogram(
            {arguments, block.first_id + threadIdx.x, 0, block.key, nullptr, thread.drawn},
            thread.importance, block.row() + OUTPUTS);
}
