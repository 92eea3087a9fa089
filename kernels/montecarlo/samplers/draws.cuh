// The samplers on the GPU: one sample's random numbers, and its importance weight. NVRTC compiles
// this header first, after definitions of `real`, METHOD, OUTPUTS, COMPARISONS, SIDES and
// DRAW_INLINING.
#pragma once

#include "formula/arithmetic.h"
#include "kernels/montecarlo/arguments.h"
#include "kernels/montecarlo/samplers/grid.h"
#include "kernels/montecarlo/samplers/mixture.h"
#include "kernels/montecarlo/samplers/scramble.h"

constexpr bool SINGLE = sizeof(real) == sizeof(float);
constexpr uint32_t DRAWS_PER_PHILOX = SINGLE ? 4 : 2;

// Unrolling a formula's short loop this many times lets the compiler see which Philox word each
// draw takes. Methods other than `plain` gain too little to be worth the compile time.
constexpr int DRAW_UNROLLING = METHOD == METHOD_PLAIN ? DRAWS_PER_PHILOX : 1;

static __device__ uint64_t nanoseconds() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// The state of one sample drawn from the proposal mixture of `rare`. Its draws are doubles whatever
// the formula's type.
struct MixtureSampleState {
    const ProposalMixture *mixture;
    uint64_t seed, sample_id;
    MixtureComponentChoice origin;
    PhiloxBits bits;
    float farthest_score, highest_uniform;
    double tail_ratios, log_ratios[MAX_COMPONENTS];
    double scores[KEPT_SCORES];

    __device__ void start(const MonteCarloKernelArguments &arguments, uint64_t sample) {
        mixture = mixture_of(arguments.proposal, &arguments.slice);
        seed = arguments.slice.seed;
        sample_id = sample;
        origin = origin_of(mixture, seed, sample);
        tail_ratios = farthest_score = highest_uniform = 0;
        for (uint32_t component = 0; component < mixture->count; component++)
            log_ratios[component] = 0;
    }

    __device__ __noinline__ double score(uint32_t draw) {
        if (draw % 2 == 0)
            bits = philox(seed, sample_id, draw / 2, 0);
        double u = unit_double(bits.word[draw % 2 * 2], bits.word[draw % 2 * 2 + 1]);
        DrawWithEarlierZScores at = {draw, scores, 1};
        double z = steer(mixture, origin, at, u, normal_quantile(u));
        farthest_score = fmaxf(farthest_score, fabs(z));
        if (draw < mixture->tail_draws)
            tail_ratios += tail_ratio(mixture->reach, z);
        uint32_t components = draw < mixture->dimensions ? mixture->count : 0;
#pragma unroll 1
        for (uint32_t component = 0; component < components; component++)
            log_ratios[component] += log_ratio(mixture, component, at, z);
        if (draw < scores_to_keep(mixture))
            scores[draw] = z;
        return z;
    }

    __device__ __noinline__ double uniform(uint32_t draw) {
        double z = score(draw);
        highest_uniform = fmaxf(highest_uniform, z);
        return uniform_of_score(z, SINGLE);
    }
};

// The next three functions are most of a draw's code. They are not inlined into a formula that
// draws in very many places.
static __device__ DRAW_INLINING PhiloxBits philox_bits(uint64_t seed, uint64_t sample,
                                                       uint32_t counter) {
    return philox(seed, sample, counter, 0);
}

static __device__ DRAW_INLINING real sobol_uniform(const MonteCarloKernelArguments &arguments,
                                                   uint32_t point, PhiloxBits key, uint32_t draw) {
    uint32_t reversed = 0;
    UNROLLED
    for (int byte = 0; byte < 4; byte++)
        reversed ^= __ldg(&arguments.sobol[draw].by_byte[byte][point >> 8 * byte & 255]);
    uint32_t high = scramble(reversed, &key, draw);
    return SINGLE ? (real)unit_float(high) : (real)unit_double(high, low_bits(high, &key, draw));
}

static __device__ DRAW_INLINING real normal_of(real u) {
    return normal_quantile(u);
}

typedef double Sampler(RejectionSamplingStream *attempts, double first, double a, double b);

// The source of one sample's random numbers on the GPU, which the generated formula calls for each
// draw.
struct GpuRandomSource {
    const MonteCarloKernelArguments &arguments;
    uint64_t sample_id;
    uint32_t point;
    PhiloxBits scramble_key;
    MixtureSampleState *steering;
    uint32_t count = 0;
    double jacobian = 1; // the VEGAS grid's Jacobian so far (see grid_weight)
    PhiloxBits bits = {};
    bool is_plain = METHOD == METHOD_VEGAS && ignores_grid(&arguments.slice, point);

    // A sample must request its draws in order, since one call of Philox serves several.
    __device__ __forceinline__ real from_philox(uint32_t draw) {
        if (draw % DRAWS_PER_PHILOX == 0)
            bits = philox_bits(arguments.slice.seed, sample_id, draw / DRAWS_PER_PHILOX);
        bool later_half = draw & DRAWS_PER_PHILOX / 2;
        uint32_t first = later_half ? bits.word[2] : bits.word[0];
        uint32_t second = later_half ? bits.word[3] : bits.word[1];
        return SINGLE ? (real)unit_float(draw & 1 ? second : first)
                      : (real)unit_double(first, second);
    }

    __device__ __forceinline__ const VegasGridBin *bins_of(uint32_t draw) const {
        return (const VegasGridBin *)(arguments.proposal + OUTPUTS) + draw * VEGAS_BINS;
    }

    // Maps a uniform number through the VEGAS grid. A branch here would keep successive draws'
    // loads from overlapping. So a sample that ignores the grid does the lookup too, and computes
    // its true Jacobian afterwards in plain_stretch.
    __device__ __forceinline__ real through_grid(uint32_t draw, real u) {
        double2 bin = __ldg((const double2 *)&bins_of(draw)[bin_of(u)]);
        jacobian *= bin.y * VEGAS_BINS;
        real placed = (real)place_in_bin(u, bin.x, bin.y, SINGLE ? 0x1p-24 : 0x1p-53);
        return is_plain ? u : placed;
    }

    static __device__ __noinline__ double plain_stretch(const MonteCarloKernelArguments &arguments,
                                                        uint64_t sample_id, uint32_t count) {
        GpuRandomSource again = {arguments, sample_id};
#pragma unroll 1
        for (uint32_t draw = 0; draw < min(count, VEGAS_DIMENSIONS); draw++) {
            const VegasGridBin *bins = again.bins_of(draw);
            again.jacobian *= bins[bin_holding(bins, again.from_philox(draw))].width * VEGAS_BINS;
        }
        return again.jacobian;
    }

    __device__ __forceinline__ real uniform() {
        uint32_t draw = count++;
        if constexpr (METHOD == METHOD_RARE)
            return (real)steering->uniform(draw);
        if (METHOD == METHOD_SOBOL && draw < SOBOL_DIMENSIONS)
            return sobol_uniform(arguments, point, scramble_key, draw);
        real u = from_philox(draw);
        return METHOD == METHOD_VEGAS && draw < VEGAS_DIMENSIONS ? through_grid(draw, u) : u;
    }

    __device__ __forceinline__ real normal() {
        if constexpr (METHOD == METHOD_RARE)
            return (real)steering->score(count++);
        return normal_of(uniform());
    }

    template <Sampler from_uniform, Sampler from_score>
    __device__ __forceinline__ double sample(double a, double b) {
        RejectionSamplingStream attempts = {arguments.slice.seed, sample_id, count, 0};
        if constexpr (METHOD == METHOD_RARE)
            return from_score(&attempts, steering->score(count++), a, b);
        else
            return from_uniform(&attempts, uniform(), a, b);
    }

    // The sample's importance weight under VEGAS or `rare`. Call this after the sample's last draw.
    __device__ __forceinline__ double weight() const {
        if constexpr (METHOD == METHOD_RARE)
            return mixture_weight(steering->mixture, {count, steering->tail_ratios,
                                                      steering->log_ratios, steering->scores, 1});
        return grid_weight(&arguments.slice,
                           is_plain ? plain_stretch(arguments, sample_id, count) : jacobian);
    }

    // Whether the task has passed its time limit, which counts from the first call by any sample.
    __device__ bool is_late() const {
        uint64_t now = nanoseconds(), started = *(volatile uint64_t *)&arguments.tally->started;
        if (started == ~0ULL)
            atomicMin(&arguments.tally->started, now);
        return now > started && now - started > arguments.time_limit;
    }
};
