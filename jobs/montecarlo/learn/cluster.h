// Sorts elites into clusters, one for each separate cause of an event.
#pragma once

#include "jobs/montecarlo/learn/elites.h"

#define MIN_VARIANCE 1e-26 // scores differ by rounding below this

// One draw's scores in a cluster.
typedef struct {
    double mean, variance;
    double weight;    // of the elites that made this draw
    double effective; // how many elites of equal weight would tell as much
} DrawMarginal;

// A stretch of the elites.
typedef struct {
    EliteSample *items;
    size_t count;
    double weight, effective;
    DrawMarginal *marginals; // one for each dimension
} EliteCluster;

typedef struct {
    EliteCluster whole; // all the elites as one
    EliteCluster items[MAX_COMPONENTS];
    uint32_t count, dimensions;
    DrawMarginal *marginals;
} EliteClusters;

// Makes from 1 to `most` clusters of elites that are not empty, and reorders those.
bool clusters_find(EliteClusters *clusters, EliteSet *elites, uint32_t most, Error *error);
void clusters_release(EliteClusters *clusters);
