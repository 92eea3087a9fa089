// The Monte Carlo op. A node evaluates one range of samples, which its attributes (a SampleRange)
// name.
#pragma once

#include "formula/program.h"
#include "graph/builder.h"
#include "kernels/montecarlo/slice.h"

// A node's inputs: the Program, which only host code reads; its table of constants; and what an
// adaptive sampler has learnt.
enum { SAMPLING_PROGRAM, SAMPLING_TABLE, SAMPLING_PROPOSAL, SAMPLING_INPUTS };

// A node's outputs: its TaskTotals; a pilot's Records; and a GPU's Moments for each block of
// samples.
enum { SAMPLING_TALLY, SAMPLING_RECORDS, SAMPLING_BLOCKS, SAMPLING_OUTPUTS };

// The shared memory that a node works on.
typedef struct {
    const Program *program;
    TaskTotals *tally;
    const void *proposal; // for an adaptive method
    size_t proposal_bytes;
    void *records; // for this slice's samples, under EXTRA_RECORDS
} SamplingMemory;

// Adds the node with its buffers. The caller has sized the slice, so the node is never cut further.
void montecarlo_add_node(GraphBuilder *builder, const SampleRange *slice, SamplingMemory memory);
