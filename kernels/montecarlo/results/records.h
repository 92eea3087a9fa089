// A short run that an adaptive sampler learns from keeps a record of every sample. The draws are
// left out, since the seed gives them again. The CPU and the GPU share this text.
#pragma once

#include "base/portable.h"

// After it stand the outputs' values, with the weight of `over` but not the sampler's. Under `rare`
// each comparison's least and greatest margin follow those. All but `weight` is for `rare` alone.
typedef struct {
    double weight;
    float farthest_score;  // the largest absolute normal score among the draws
    float highest_uniform; // the largest score among those that became uniform numbers
    int component;         // of the mixture, that the sample was drawn from
    uint32_t draws;
    uint64_t comparisons_run;
} SampleRecord;

PORTABLE double *record_numbers(const SampleRecord *record) {
    return (double *)(record + 1);
}
