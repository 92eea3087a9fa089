// Sorts elites into clusters, one for each separate cause of an event.
#pragma once

#include "jobs/montecarlo/learn/elites.h"

#define MIN_VARIANCE 1e-26 // scores differ by rounding below this

// One draw's scores in a cluster.
typedef struct {
    double mean, variance;
    double weight;    // of the elites that made this draw
    double effective; // how many elites of equal weight would tell as much
} Marginal;

// A stretch of the elites.
typedef struct {
    Elite *items;
    size_t count;
    double weight, effective;
    Marginal *marginals; // one for each dimension
} Cluster;

typedef struct {
    Cluster whole; // all the elites as one
    Cluster items[MAX_COMPONENTS];
    uint32_t count, dimensions;
    Marginal *marginals;
} Clusters;

// Makes from 1 to `most` clusters of elites that are not empty, and reorders those.
bool clusters_find(Clusters *clusters, Elites *elites, uint32_t most, Error *error);
void clusters_release(Clusters *clusters);
