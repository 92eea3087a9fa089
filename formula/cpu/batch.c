#include "formula/cpu/batch.h"

#include "formula/cpu/vector_math.h"

// Returns the part of a mask that starts at one chunk, with that chunk's lanes in the low bits.
INLINED uint64_t chunk_of(LaneMask mask, size_t chunk) {
    return (uint64_t)(mask >> chunk * CHUNK);
}

VECTORIZED void batch_copy(SimdLoopOperand input, LaneMask lanes, SimdBatchValues *out) {
    if (lanes == ALL_LANES) {
        for (size_t chunk = 0; chunk < LANES / CHUNK; chunk++)
            memcpy(out->lane + chunk * CHUNK, input.values + chunk * input.step,
                   sizeof(SimdVectorOfDoubles));
        return;
    }
    for (size_t chunk = 0; chunk < LANES / CHUNK; chunk++) {
        uint64_t bits = chunk_of(lanes, chunk);
#pragma omp simd
        for (size_t i = 0; i < CHUNK; i++) {
            double fresh = input.values[chunk * input.step + i], old = out->lane[chunk * CHUNK + i];
            out->lane[chunk * CHUNK + i] = bits >> i & 1 ? fresh : old;
        }
    }
}

VECTORIZED void batch_fill(double value, SimdBatchValues *out) {
#pragma omp simd
    for (size_t i = 0; i < LANES; i++)
        out->lane[i] = value;
}

VECTORIZED void batch_narrow(SimdBatchValues *batch) {
#pragma omp simd
    for (size_t i = 0; i < LANES; i++)
        batch->lane[i] = (float)batch->lane[i];
}

#define LANES_WHERE(test)                                                                          \
    uint64_t halves[2] = {0};                                                                      \
    for (size_t half = 0; half < 2; half++) {                                                      \
        uint64_t bits = 0;                                                                         \
        _Pragma("omp simd reduction(|:bits)") for (uint64_t i = 0; i < 64; i++) {                  \
            size_t lane = half * 64 + i;                                                           \
            bits |= (uint64_t)(test) << i;                                                         \
        }                                                                                          \
        halves[half] = bits;                                                                       \
    }                                                                                              \
    return (LaneMask)halves[1] << 64 | halves[0]

VECTORIZED LaneMask batch_unequal(SimdLoopOperand input, double value) {
    if (!input.step)
        return *input.values != value ? ALL_LANES : 0;
    LANES_WHERE(input.values[lane] != value);
}

VECTORIZED LaneMask batch_above(SimdLoopOperand input, double bound) {
    if (!input.step)
        return *input.values > bound ? ALL_LANES : 0;
    LANES_WHERE(input.values[lane] > bound);
}

VECTORIZED void batch_extend_range(SimdLoopOperand a, SimdLoopOperand b, bool absolute,
                                   LaneMask lanes, SimdBatchValues *least,
                                   SimdBatchValues *greatest) {
    double sign = absolute ? -1 : 1;
    for (size_t chunk = 0; chunk < LANES / CHUNK; chunk++) {
        uint64_t bits = chunk_of(lanes, chunk);
        double *low = least->lane + chunk * CHUNK, *high = greatest->lane + chunk * CHUNK;
#pragma omp simd
        for (size_t i = 0; i < CHUNK; i++) {
            double difference = a.values[chunk * a.step + i] - b.values[chunk * b.step + i];
            double flipped = sign * difference, value = flipped > difference ? flipped : difference;
            value = bits >> i & 1 ? value : NAN;
            low[i] = value < low[i] ? value : low[i];
            high[i] = value > high[i] ? value : high[i];
        }
    }
}

VECTORIZED void batch_count(uint32_t *counts, LaneMask lanes) {
    for (size_t quarter = 0; quarter < 4; quarter++) {
        uint32_t bits = (uint32_t)(lanes >> 32 * quarter), *part = counts + 32 * quarter;
#pragma omp simd
        for (uint32_t i = 0; i < 32; i++)
            part[i] += bits >> i & 1;
    }
}

VECTORIZED void batch_normal_quantile(SimdBatchValues *batch) {
    SimdBatchValues u = *batch, depth;
#pragma omp simd
    for (size_t i = 0; i < LANES; i++)
        depth.lane[i] = normal_depth(u.lane[i]);
#pragma omp simd
    for (size_t i = 0; i < LANES; i++)
        batch->lane[i] = normal_centre(u.lane[i], depth.lane[i]);
    for (LaneMask rest = batch_above((SimdLoopOperand){depth.lane, CHUNK}, NORMAL_TAIL); rest;
         rest &= rest - 1) {
        int lane = first_lane(rest);
        batch->lane[lane] = normal_tail(u.lane[lane], depth.lane[lane]);
    }
}
