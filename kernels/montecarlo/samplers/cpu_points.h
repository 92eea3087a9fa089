// The samplers on the CPU: the random numbers of one batch of samples, and their weights. The
// numbers are the same as draws.cuh gives on the GPU.
#pragma once

#include "kernels/montecarlo/samplers/cpu_philox.h"
#include "kernels/montecarlo/samplers/mixture.h"
#include "kernels/montecarlo/samplers/scramble.h"

// A batch under `rare`. The sums and `scores` are those of a Trace.
typedef struct {
    const Mixture *mixture;
    Origin origins[LANES];
    Batch farthest_score, highest_uniform; // as in a Record
    Batch previous;                        // score
    Batch tail_ratios, log_ratios[MAX_COMPONENTS];
    double scores[KEPT_SCORES][LANES];
} Steering;

typedef struct {
    Source source; // what the evaluator sees
    const Slice *slice;
    bool single;
    const OutputScale *proposal;
    const SobolDimension *sobol;

    uint32_t first_point; // a multiple of LANES
    Bits scramble_key;
    int64_t group; // of draws that `bits` serves, or -1
    Words bits;
    Batch stretch;                     // of the VEGAS grid
    int bins[VEGAS_DIMENSIONS][LANES]; // of that grid, that each draw fell into
    Steering steering;
} Points;

// The fields from `slice` to `sobol` must be set.
void points_start_batch(Points *points, uint64_t first_point, uint32_t replica);

// An adaptive sampler's weights, once each lane has made its `draws`.
void points_weights(const Points *points, const uint32_t *draws, Batch *weights);

// cpu_mixture.c, for cpu_points.c

void steering_start(Steering *steering, const Mixture *mixture, const Source *source);

// Turns the uniform numbers in `numbers` into steered scores. `in_step` says that all lanes are
// active, and have made as many draws as the first.
void steering_scores(Steering *steering, const uint32_t *draws, bool in_step, Mask active,
                     Batch *numbers);

// Turns those scores into uniform numbers.
void steering_uniforms(Steering *steering, bool single, Mask active, Batch *numbers);
