// The last part of a generated kernel, after the formula's `evaluate`. A block of threads takes one
// block of one replica's points, and writes its Moments.
#pragma once

static __device__ __noinline__ double rare_hypot(double a, double b) {
    return hypot(a, b);
}

// One thread's sums for one output, about its first sample so that a large mean does not cancel.
struct Sums {
    double origin = 0, sum = 0, squares = 0;
    double extremes = 0;  // the root of the summed squares of steps too large or small to square
    uint32_t largest = 0; // the high word of the largest step

    // False if the value is not finite.
    __device__ __forceinline__ bool add(double value, bool is_first) {
        constexpr uint32_t LEAST = (1023 - 450) << 20, MOST = (1023 + 450) << 20;
        origin = is_first ? value : origin;
        double step = value - origin;
        uint32_t size = __double2hiint(step) & 0x7FFFFFFF;
        sum += step;
        largest = max(largest, size);
        if (size - LEAST < MOST - LEAST || step == 0) {
            squares += step * step;
            return true;
        }
        extremes = rare_hypot(extremes, step);
        return isfinite(value);
    }

    __device__ Moments moments(double count) const {
        if (sum == 0 && largest == 0)
            return {count, origin, 0, 0};
        double total = extremes == 0 ? sqrt(squares) : rare_hypot(sqrt(squares), extremes);
        double share = sum / total;
        return {count, origin + sum / count, total * sqrt(fmax(1 - share * share / count, 0.0)),
                __hiloint2double(largest, 1)};
    }
};

// Each thread has made one sample. A thread for each bin adds up those that fell into it, in order.
static __device__ __noinline__ void write_histogram(Draws draws, double importance,
                                                    Moments *columns) {
    __shared__ double squares[BLOCK_THREADS];
    __shared__ int bins[BLOCK_THREADS];
    double unit = fmax(merge_across_block({1, 0, importance, 0}).spread, 0x1p-1000);
    squares[threadIdx.x] = (importance / unit) * (importance / unit);

#pragma unroll 1
    for (uint32_t draw = 0; draw < draws.arguments.slice.dimensions; draw++) {
        bins[threadIdx.x] = draw < draws.count ? bin_of(draws.from_philox(draw)) : -1;
        __syncthreads();
        if (threadIdx.x < VEGAS_BINS) {
            double sum = 0;
            int count = 0;

#pragma unroll 4
            for (int i = 0; i < BLOCK_THREADS; i++) {
                if (bins[i] == threadIdx.x) {
                    sum += squares[i];
                    count++;
                }
            }
            columns[draw * VEGAS_BINS + threadIdx.x] = {(double)count, 0, unit * sqrt(sum), 0};
        }
        __syncthreads();
    }
}

constexpr int OUTPUT_UNROLLING = OUTPUTS <= 16 ? OUTPUTS : 1;

static __device__ __forceinline__ double importance_of(const Arguments &arguments,
                                                       const Sums *sums) {
    const double *factors =
        (const double *)(arguments.grid + arguments.slice.dimensions * VEGAS_BINS);
    double importance = 0;
#pragma unroll OUTPUT_UNROLLING
    for (int output = 0; output < OUTPUTS; output++)
        importance = fmax(importance, fabs(sums[output].origin) * factors[output]);
    return importance;
}

// Returns 0 or a FAILURE_CAUSE.
static __device__ __forceinline__ uint32_t add_sample(Draws &draws, Sums *sums, bool is_first) {
    double outputs[OUTPUTS];
    uint32_t cause = evaluate(draws.arguments, draws, outputs);
    if (cause)
        return cause;
#pragma unroll OUTPUT_UNROLLING
    for (int output = 0; output < OUTPUTS; output++)
        if (!sums[output].add(outputs[output] * draws.weight, is_first))
            cause = FAILURE_CAUSE(0, FAILED_NOT_FINITE);
    return cause;
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    sample(const __grid_constant__ Arguments arguments) {
    const Slice &slice = arguments.slice;
    uint32_t replicas = METHOD == METHOD_SOBOL ? slice.replicas : 1;
    uint32_t block = blockIdx.x / replicas, replica = blockIdx.x % replicas;
    uint64_t start = (uint64_t)block * slice.block_points, first = slice.first + start;
    uint32_t points = (uint32_t)min((uint64_t)slice.block_points, slice.points - start);
    uint64_t first_id = sample_number(&slice, first, replica);
    Bits key = METHOD == METHOD_SOBOL ? scramble_of(&slice, first, replica) : Bits{};

    Sums sums[OUTPUTS];
    uint32_t samples = 0, drawn = 0;
#pragma unroll 1
    for (uint32_t point = threadIdx.x; point < points; point += BLOCK_THREADS) {
        Draws draws = {arguments, first_id + point * replicas, (uint32_t)first + point, key};
        uint32_t cause = add_sample(draws, sums, samples++ == 0);
        drawn = draws.count;
        if (cause) {
            atomicMin(&arguments.tally->failure,
                      FAILURE((start + point) * replicas + replica, cause));
            break;
        }
    }

    Moments *columns = arguments.blocks + (uint64_t)block * columns_of(&slice);
#pragma unroll OUTPUT_UNROLLING
    for (int output = 0; output < OUTPUTS; output++) {
        Moments all = merge_across_block(sums[output].moments(samples));
        if (threadIdx.x == 0)
            columns[replica * OUTPUTS + output] = all;
    }
    if (METHOD == METHOD_VEGAS && slice.learning)
        write_histogram({arguments, first_id + threadIdx.x, 0, key, drawn},
                        importance_of(arguments, sums), columns + OUTPUTS);
}
