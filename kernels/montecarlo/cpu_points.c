#include "kernels/montecarlo/cpu_points.h"

VECTORIZED static void run_philox(Points *restrict points, const uint32_t *restrict draws) {
    const Source source = points->source;
    uint32_t shift = points->single ? 2 : 1, stride = (uint32_t)source.stride;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        Bits bits = philox(source.seed, source.first_sample + (uint64_t)lane * stride,
                           draws[lane] >> shift, 0);
        for (int word = 0; word < 4; word++)
            points->words[word][lane] = bits.word[word];
    }
}

VECTORIZED static void to_unit(const uint32_t *high, const uint32_t *low, bool single, Batch *out) {
    if (single) {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            out->lane[lane] = unit_float(high[lane]);
    } else {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            out->lane[lane] = unit_double(high[lane], low[lane]);
    }
}

static uint32_t first_word(const Points *points, uint32_t draw) {
    return points->single ? draw % 4 : draw % 2 * 2;
}

static void from_philox(Points *points, const uint32_t *draws, bool in_step, Batch *out) {
    int64_t group = in_step ? (int64_t)(draws[0] >> (points->single ? 2 : 1)) : -1;
    if (group < 0 || group != points->group)
        run_philox(points, draws);
    points->group = group;
    if (in_step) {
        uint32_t word = first_word(points, draws[0]);
        to_unit(points->words[word], points->words[word | 1], points->single, out);
        return;
    }
    uint32_t high[LANES], low[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        high[lane] = points->words[first_word(points, draws[lane])][lane];
        low[lane] = points->words[first_word(points, draws[lane]) | 1][lane];
    }
    to_unit(high, low, points->single, out);
}

INLINED uint32_t from_upper_bytes(const SobolDimension *dimension, uint32_t point) {
    return dimension->by_byte[1][point >> 8 & 255] ^ dimension->by_byte[2][point >> 16 & 255] ^
           dimension->by_byte[3][point >> 24];
}

// The points of a batch differ only in their lowest byte.
VECTORIZED static void from_sobol_in_step(const Points *points, uint32_t draw, Batch *out) {
    const SobolDimension *dimension = &points->sobol[draw];
    const uint32_t *lowest = &dimension->by_byte[0][points->first_point & 255];
    const Bits key = points->scramble_key;
    uint32_t upper = from_upper_bytes(dimension, points->first_point), high[LANES], low[LANES];
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        high[lane] = scramble(upper ^ lowest[lane], &key, draw);
        low[lane] = low_bits(high[lane], &key, draw);
    }
    to_unit(high, low, points->single, out);
}

static void from_sobol(Points *points, const uint32_t *draws, Mask active, Batch *out) {
    Mask beyond = 0;
    for (int lane = 0; lane < LANES; lane++)
        beyond |= (Mask)(draws[lane] >= SOBOL_DIMENSIONS) << lane;
    if (beyond & active)
        from_philox(points, draws, false, out);
    for (Mask rest = active & ~beyond; rest; rest &= rest - 1) {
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

INLINED void through_bin(Points *points, uint32_t draw, int lane, double *u) {
    const Bin *bin = &points->grid[(int)draw * VEGAS_BINS + bin_of(*u)];
    points->bins[draw][lane] = (uint8_t)bin_of(*u);
    points->weight.lane[lane] *= bin->width * VEGAS_BINS;
    double x = place_in_bin(*u, bin->left, bin->width, points->single ? 0x1p-24 : 0x1p-53);
    *u = points->single ? (float)x : x;
}

VECTORIZED static void through_grid(Points *points, const uint32_t *draws, Mask active, Batch *u) {
    for (Mask rest = active; rest; rest &= rest - 1) {
        int lane = first_lane(rest);
        if (draws[lane] < VEGAS_DIMENSIONS)
            through_bin(points, draws[lane], lane, &u->lane[lane]);
    }
}

static void draw_uniform(Source *source, const uint32_t *draws, bool in_step, Mask active,
                         Batch *out) {
    Points *points = (Points *)source;
    if (points->slice->method != METHOD_SOBOL || (in_step && draws[0] >= SOBOL_DIMENSIONS))
        from_philox(points, draws, in_step, out);
    else if (in_step)
        from_sobol_in_step(points, draws[0], out);
    else
        from_sobol(points, draws, active, out);
    if (points->slice->method == METHOD_VEGAS && !(in_step && draws[0] >= VEGAS_DIMENSIONS))
        through_grid(points, draws, active, out);
}

void points_start_batch(Points *points, uint64_t first_point, uint32_t replica) {
    const Slice *slice = points->slice;
    points->source = (Source){draw_uniform, slice->seed, sample_number(slice, first_point, replica),
                              slice->replicas};
    points->first_point = (uint32_t)first_point;
    points->group = -1;
    if (slice->method == METHOD_SOBOL)
        points->scramble_key = scramble_of(slice, first_point, replica);
    for (int lane = 0; slice->method == METHOD_VEGAS && lane < LANES; lane++)
        points->weight.lane[lane] = 1;
}
