// Sorts elite samples into clusters, so that each separate cause of a rare event can get its own
// mixture component.
#pragma once

#include "jobs/montecarlo/learn/elites.h"

#define MIN_VARIANCE 1e-26 // below this variance, the scores of a draw differ only by rounding

// The weighted statistics of one draw's standard normal scores, over the elites of a cluster.
typedef struct {
    double mean, variance;
    double weight;    // the summed weight of the elite samples that made this draw
    double effective; // the effective sample size of the elite samples that made this draw
} DrawZScoreStatistics;

// A cluster of elite samples, which lie next to each other in their EliteSampleSet.
typedef struct {
    EliteSample *items;
    size_t count;
    double weight, effective;        // the cluster's summed weight and effective sample size
    DrawZScoreStatistics *marginals; // the cluster's statistics for each draw
} EliteSampleCluster;

// A division of a set of elite samples into clusters.
typedef struct {
    EliteSampleCluster whole; // all the elite samples as a single cluster
    EliteSampleCluster items[MAX_COMPONENTS];
    uint32_t count, dimensions;
    DrawZScoreStatistics *marginals;
} EliteSampleClusters;

// Divides `elites`, which must not be empty, into 1 to `most` clusters, and reorders them.
bool clusters_find(EliteSampleClusters *clusters, EliteSampleSet *elites, uint32_t most,
                   Error *error);
void clusters_release(EliteSampleClusters *clusters);
