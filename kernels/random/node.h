// The op behind `rng`, which fills an array with random numbers from the Philox generator.
//
// Each combination of a seed, a call and a loop iteration (GraphOpInvocation's `iteration`) has an
// independent stream. The same combination gives the same bits again on the same back end, however
// the job is sliced.
#pragma once

#include "graph/builder.h"
#include "kernels/random/kind.h"

// The operands of a random array. Every tensor is dense.
typedef struct {
    RandomArrayKind kind;
    uint64_t seed;
    uint32_t call; // a number that no other random node of the graph has
    // For RANDOM_POISSON, a float64 mean from 0 to 1e15 for each value of `target`. Any other
    // mean gives 0. Other kinds have NO_BUFFER here.
    Tensor means;
    Tensor target;
} RandomNodeSpec;

void random_add_node(GraphBuilder *builder, const RandomNodeSpec *spec);
