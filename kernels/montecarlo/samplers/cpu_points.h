// The samplers on the CPU: the random numbers of one batch of samples, and their importance
// weights. The numbers are the same as draws.cuh gives on the GPU.
#pragma once

#include "kernels/montecarlo/samplers/cpu_philox.h"
#include "kernels/montecarlo/samplers/mixture.h"
#include "kernels/montecarlo/samplers/scramble.h"

// The state of a batch of samples drawn from the proposal mixture of `rare`. The ratios and
// `scores` are as in a SampleDensityRatioSums.
typedef struct {
    const ProposalMixture *mixture;
    MixtureComponentChoice origins[LANES];
    // Each sample's extreme normal scores, for the fields of the same names in PilotSampleRecord.
    SimdBatchValues farthest_score, highest_uniform;
    SimdBatchValues tail_ratios, log_ratios[MAX_COMPONENTS];
    double scores[KEPT_SCORES][LANES];
} MixtureSampleState;

// The CPU sampler's state for one batch of LANES samples, under any sampling method.
typedef struct {
    CpuRandomDrawCallbacks source; // the interface through which the evaluator gets random numbers
    const MonteCarloSlice *slice;
    bool single;
    const SamplerOutputNormalization *proposal;
    const SobolLookupTable *sobol;

    uint32_t first_point; // the index of the batch's first sample point, a multiple of LANES
    PhiloxBits scramble_key;
    int64_t group; // which Philox counter (group of draws) `bits` holds, or -1
    SimdPhiloxBits bits;
    SimdBatchValues jacobian;          // the VEGAS grid's Jacobian so far (see grid_weight)
    int bins[VEGAS_DIMENSIONS][LANES]; // the VEGAS bin that each draw fell into
    MixtureSampleState steering;
} CpuSamplerState;

// Prepares the batch that starts at `first_point`. The CpuSamplerState's fields from `slice` to
// `sobol` must be set.
void points_start_batch(CpuSamplerState *points, uint64_t first_point, uint32_t replica);

// Writes each lane's importance weight under VEGAS or `rare`. Call this after the formula has run;
// `draws` counts each lane's draws.
void points_weights(const CpuSamplerState *points, const uint32_t *draws, SimdBatchValues *weights);

// The CPU sampler of `method=rare` follows. It is in cpu_mixture.c, and only cpu_points.c calls it.

void steering_start(MixtureSampleState *steering, const ProposalMixture *mixture,
                    const CpuRandomDrawCallbacks *source);

// Replaces the uniform numbers in `numbers` with normal scores drawn from each lane's mixture
// component. `in_step` says that all lanes are active and at the same draw.
void steering_scores(MixtureSampleState *steering, const uint32_t *draws, bool in_step,
                     LaneMask active, SimdBatchValues *numbers);

// Replaces the normal scores that steering_scores left in `numbers` with the uniform numbers that
// they map to.
void steering_uniforms(MixtureSampleState *steering, bool single, LaneMask active,
                       SimdBatchValues *numbers);
