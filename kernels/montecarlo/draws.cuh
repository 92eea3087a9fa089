// The first part of a generated kernel: one sample's random numbers. NVRTC compiles this after
// definitions of `real`, METHOD and OUTPUTS.
#pragma once

#include "formula/arithmetic.h"
#include "formula/samplers.h"
#include "kernels/montecarlo/arguments.h"

constexpr bool SINGLE = sizeof(real) == sizeof(float);
constexpr uint32_t DRAWS_PER_PHILOX = SINGLE ? 4 : 2;

// A short loop unrolled so far shows the compiler which of Philox's words each draw takes. The
// other methods gain too little for the time that it takes to compile.
constexpr int DRAW_UNROLLING = METHOD == METHOD_PLAIN ? DRAWS_PER_PHILOX : 1;

static __device__ uint64_t nanoseconds() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

struct Draws {
    const Arguments &arguments;
    uint64_t sample_id;
    uint32_t point;
    Bits scramble_key;
    uint32_t count = 0;
    double weight = 1;
    Bits bits = {};

    // Draws must be asked for in order, since one run of Philox serves several.
    __device__ __forceinline__ real from_philox(uint32_t draw) {
        if (draw % DRAWS_PER_PHILOX == 0)
            bits = philox(arguments.slice.seed, sample_id, draw / DRAWS_PER_PHILOX, 0);
        bool later_half = draw & DRAWS_PER_PHILOX / 2;
        uint32_t first = later_half ? bits.word[2] : bits.word[0];
        uint32_t second = later_half ? bits.word[3] : bits.word[1];
        return SINGLE ? (real)unit_float(draw & 1 ? second : first)
                      : (real)unit_double(first, second);
    }

    __device__ __forceinline__ real from_sobol(uint32_t draw) const {
        uint32_t reversed = 0;
        UNROLLED
        for (int byte = 0; byte < 4; byte++)
            reversed ^= __ldg(&arguments.sobol[draw].by_byte[byte][point >> 8 * byte & 255]);
        uint32_t high = scramble(reversed, &scramble_key, draw);
        return SINGLE ? (real)unit_float(high)
                      : (real)unit_double(high, low_bits(high, &scramble_key, draw));
    }

    __device__ __forceinline__ real next() {
        uint32_t draw = count++;
        if (METHOD == METHOD_SOBOL && draw < SOBOL_DIMENSIONS)
            return from_sobol(draw);
        real u = from_philox(draw);
        if (METHOD != METHOD_VEGAS || draw >= VEGAS_DIMENSIONS)
            return u;
        double2 bin = __ldg((const double2 *)&arguments.grid[draw * VEGAS_BINS + bin_of(u)]);
        weight *= bin.y * VEGAS_BINS;
        return (real)place_in_bin(u, bin.x, bin.y, SINGLE ? 0x1p-24 : 0x1p-53);
    }

    template <double (*sampler)(Attempts *, double, double, double)>
    __device__ __forceinline__ double sample(double a, double b) {
        Attempts attempts = {arguments.slice.seed, sample_id, count, 0};
        return sampler(&attempts, next(), a, b);
    }

    // The clock starts when any sample first looks at it.
    __device__ bool is_late() const {
        uint64_t now = nanoseconds(), started = *(volatile uint64_t *)&arguments.tally->started;
        if (started == ~0ULL)
            atomicMin(&arguments.tally->started, now);
        return now > started && now - started > arguments.time_limit;
    }
};
