#include "kernels/montecarlo/samplers/cpu_points.h"

#include "kernels/montecarlo/samplers/grid.h"

VECTORIZED static void to_unit(const uint64_t *high, const uint64_t *low, bool single,
                               SimdBatchValues *out) {
    if (single) {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            out->lane[lane] = unit_float((uint32_t)high[lane]);
    } else {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            out->lane[lane] = unit_double(high[lane], low[lane]);
    }
}

static uint32_t first_word(bool single, uint32_t draw) {
    return single ? draw % 4 : draw % 2 * 2;
}

static void from_philox(CpuSamplerState *points, const uint32_t *draws, bool in_step,
                        SimdBatchValues *out) {
    bool single = points->single && !points->source.steered;
    int64_t group = in_step ? (int64_t)(draws[0] >> (single ? 2 : 1)) : -1;
    if (group < 0 || group != points->group)
        philox_batch(&points->source, draws, single ? 2 : 1, &points->bits);
    points->group = group;
    if (in_step) {
        uint32_t word = first_word(single, draws[0]);
        to_unit(points->bits.word[word], points->bits.word[word | 1], single, out);
        return;
    }
    uint64_t high[LANES], low[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        high[lane] = points->bits.word[first_word(single, draws[lane])][lane];
        low[lane] = points->bits.word[first_word(single, draws[lane]) | 1][lane];
    }
    to_unit(high, low, single, out);
}

INLINED uint32_t from_upper_bytes(const SobolLookupTable *dimension, uint32_t point) {
    return dimension->by_byte[1][point >> 8 & 255] ^ dimension->by_byte[2][point >> 16 & 255] ^
           dimension->by_byte[3][point >> 24];
}

// Sobol numbers for a batch whose lanes are all at the same draw. The batch's point indices differ
// only in their lowest byte, so the other bytes are looked up once.
VECTORIZED static void from_sobol_in_step(const CpuSamplerState *points, uint32_t draw,
                                          SimdBatchValues *out) {
    const SobolLookupTable *dimension = &points->sobol[draw];
    const uint32_t *lowest = &dimension->by_byte[0][points->first_point & 255];
    const PhiloxBits key = points->scramble_key;
    uint32_t upper = from_upper_bytes(dimension, points->first_point);
    uint64_t high[LANES], low[LANES];
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t scrambled = scramble(upper ^ lowest[lane], &key, draw);
        high[lane] = scrambled;
        low[lane] = low_bits(scrambled, &key, draw);
    }
    to_unit(high, low, points->single, out);
}

static void from_sobol(CpuSamplerState *points, const uint32_t *draws, LaneMask active,
                       SimdBatchValues *out) {
    LaneMask beyond = 0;
    for (int lane = 0; lane < LANES; lane++)
        beyond |= (LaneMask)(draws[lane] >= SOBOL_DIMENSIONS) << lane;
    if (beyond & active)
        from_philox(points, draws, false, out);
    for (LaneMask rest = active & ~beyond; rest; rest &= rest - 1) {
        int lane = first_lane(rest);
        uint32_t draw = draws[lane], point = points->first_point + (uint32_t)lane;
        uint32_t reversed = from_upper_bytes(&points->sobol[draw], point) ^
                            points->sobol[draw].by_byte[0][point & 255];
        uint32_t high = scramble(reversed, &points->scramble_key, draw);
        out->lane[lane] = points->single
                              ? unit_float(high)
                              : unit_double(high, low_bits(high, &points->scramble_key, draw));
    }
}

INLINED void through_bin(const VegasGridBin *bins, bool single, double *u, double *jacobian,
                         int *bin) {
    int at = *bin = bin_of(*u);
    double x = place_in_bin(*u, bins[at].left, bins[at].width, single ? 0x1p-24 : 0x1p-53);
    *jacobian *= bins[at].width * VEGAS_BINS;
    *u = single ? (float)x : x;
}

INLINED const VegasGridBin *bins_of(const CpuSamplerState *points, uint32_t draw) {
    return grid_of(points->proposal, points->slice) + (size_t)draw * VEGAS_BINS;
}

VECTORIZED static void through_grid_in_step(CpuSamplerState *points, uint32_t draw,
                                            SimdBatchValues *u) {
    const VegasGridBin *bins = bins_of(points, draw);
    bool single = points->single;
    if (ignores_grid(points->slice, points->first_point)) {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            points->jacobian.lane[lane] *=
                bins[bin_holding(bins, u->lane[lane])].width * VEGAS_BINS;
        return;
    }
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++)
        through_bin(bins, single, &u->lane[lane], &points->jacobian.lane[lane],
                    &points->bins[draw][lane]);
}

static void through_grid(CpuSamplerState *points, const uint32_t *draws, bool in_step,
                         LaneMask active, SimdBatchValues *u) {
    if (in_step && active == ALL_LANES) {
        through_grid_in_step(points, draws[0], u);
        return;
    }
    for (LaneMask rest = active; rest; rest &= rest - 1) {
        int lane = first_lane(rest);
        if (draws[lane] >= VEGAS_DIMENSIONS)
            continue;
        const VegasGridBin *bins = bins_of(points, draws[lane]);
        if (ignores_grid(points->slice, points->first_point))
            points->jacobian.lane[lane] *=
                bins[bin_holding(bins, u->lane[lane])].width * VEGAS_BINS;
        else
            through_bin(bins, points->single, &u->lane[lane], &points->jacobian.lane[lane],
                        &points->bins[draws[lane]][lane]);
    }
}

static void draw_uniform(CpuRandomDrawCallbacks *source, const uint32_t *draws, bool in_step,
                         LaneMask active, SimdBatchValues *out) {
    CpuSamplerState *points = (CpuSamplerState *)source;
    if (points->slice->method != METHOD_SOBOL || (in_step && draws[0] >= SOBOL_DIMENSIONS))
        from_philox(points, draws, in_step, out);
    else if (in_step)
        from_sobol_in_step(points, draws[0], out);
    else
        from_sobol(points, draws, active, out);
    if (points->slice->method == METHOD_VEGAS && !(in_step && draws[0] >= VEGAS_DIMENSIONS))
        through_grid(points, draws, in_step, active, out);
}

static void draw_steered(CpuRandomDrawCallbacks *source, const uint32_t *draws, bool in_step,
                         LaneMask active, bool as_uniform, SimdBatchValues *out) {
    CpuSamplerState *points = (CpuSamplerState *)source;
    from_philox(points, draws, in_step, out);
    steering_scores(&points->steering, draws, in_step && active == ALL_LANES, active, out);
    if (as_uniform)
        steering_uniforms(&points->steering, points->single, active, out);
}

void points_start_batch(CpuSamplerState *points, uint64_t first_point, uint32_t replica) {
    const MonteCarloSlice *slice = points->slice;
    points->source =
        (CpuRandomDrawCallbacks){.uniform = draw_uniform,
                                 .steered = slice->method == METHOD_RARE ? draw_steered : NULL,
                                 .seed = slice->seed,
                                 .first_sample = sample_number(slice, first_point, replica),
                                 .stride = slice->replicas};
    points->first_point = (uint32_t)first_point;
    points->group = -1;
    if (slice->method == METHOD_SOBOL)
        points->scramble_key = scramble_of(slice, first_point, replica);
    if (slice->method == METHOD_RARE)
        steering_start(&points->steering, mixture_of(points->proposal, slice), &points->source);
    for (int lane = 0; slice->method == METHOD_VEGAS && lane < LANES; lane++)
        points->jacobian.lane[lane] = 1;
}

VECTORIZED void points_weights(const CpuSamplerState *points, const uint32_t *draws,
                               SimdBatchValues *weights) {
    const MixtureSampleState *steering = &points->steering;
    if (points->slice->method == METHOD_VEGAS) {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            weights->lane[lane] = grid_weight(points->slice, points->jacobian.lane[lane]);
        return;
    }
    for (int lane = 0; lane < LANES; lane++)
        weights->lane[lane] = mixture_weight(
            steering->mixture,
            (SampleDensityRatioSums){draws[lane], steering->tail_ratios.lane[lane],
                                     (const double *)steering->log_ratios + lane,
                                     (const double *)steering->scores + lane, LANES});
}
