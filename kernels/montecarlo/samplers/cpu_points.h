// The samplers on the CPU: the random numbers of one batch of samples, and their weights. The
// numbers are the same as draws.cuh gives on the GPU.
#pragma once

#include "kernels/montecarlo/samplers/cpu_philox.h"
#include "kernels/montecarlo/samplers/mixture.h"
#include "kernels/montecarlo/samplers/scramble.h"

// A batch under `rare`. The sums and `scores` are those of a SampleTrace.
typedef struct {
    const ProposalMixture *mixture;
    SampleOrigin origins[LANES];
    Batch farthest_score, highest_uniform; // as in a SampleRecord
    Batch previous;                        // score
    Batch tail_ratios, log_ratios[MAX_COMPONENTS];
    double scores[KEPT_SCORES][LANES];
} MixtureSampler;

typedef struct {
    RandomSource source; // what the evaluator sees
    const SampleRange *slice;
    bool single;
    const OutputScale *proposal;
    const SobolDimension *sobol;

    uint32_t first_point; // a multiple of LANES
    PhiloxBits scramble_key;
    int64_t group; // of draws that `bits` serves, or -1
    PhiloxWords bits;
    Batch stretch;                     // of the VEGAS grid
    int bins[VEGAS_DIMENSIONS][LANES]; // of that grid, that each draw fell into
    MixtureSampler steering;
} SampleBatch;

// The fields from `slice` to `sobol` must be set.
void points_start_batch(SampleBatch *points, uint64_t first_point, uint32_t replica);

// An adaptive sampler's weights, once each lane has made its `draws`.
void points_weights(const SampleBatch *points, const uint32_t *draws, Batch *weights);

// cpu_mixture.c, for cpu_points.c

void steering_start(MixtureSampler *steering, const ProposalMixture *mixture,
                    const RandomSource *source);

// Turns the uniform numbers in `numbers` into steered scores. `in_step` says that all lanes are
// active, and have made as many draws as the first.
void steering_scores(MixtureSampler *steering, const uint32_t *draws, bool in_step, LaneMask active,
                     Batch *numbers);

// Turns those scores into uniform numbers.
void steering_uniforms(MixtureSampler *steering, bool single, LaneMask active, Batch *numbers);
