// A pilot run, which trains or tests an adaptive sampler, keeps a record of every sample. The draws
// are left out, since they can be regenerated from the seed. This header is compiled for both CPU
// and GPU.
#pragma once

#include "base/portable.h"

// One sample of a pilot run. The outputs' values follow it in memory, multiplied by the weight of
// the formula's `over` but not by the importance weight. Under `rare`, each comparison's least and
// greatest margin come after those, and then the extremes of the comparisons' sides. Only `rare`
// fills in the fields after `weight`.
typedef struct {
    double weight;
    float farthest_score;  // the largest absolute normal score among the sample's draws
    float highest_uniform; // the largest normal score among the draws that became uniform numbers
    int component;         // the mixture component that the sample was drawn from
    uint32_t draws;
    uint64_t comparisons_run;
} PilotSampleRecord;

PORTABLE double *record_numbers(const PilotSampleRecord *record) {
    return (double *)(record + 1);
}
