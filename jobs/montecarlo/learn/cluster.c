// Divisive clustering: a cluster of elite samples is split in two across its principal axis, for as
// long as two normal distributions with independent draws fit it clearly better than one.
#include "jobs/montecarlo/learn/cluster.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/size.h"

enum { POWER_STEPS = 6, BORDER_STEPS = 4, MIN_EFFECTIVE = 6 };

static void measure_means(EliteSampleCluster *cluster) {
    double squared_weights = 0;
    for (const EliteSample *elite = cluster->items; elite < cluster->items + cluster->count;
         elite++) {
        cluster->weight += elite->weight;
        squared_weights += elite->weight * elite->weight;
        for (uint32_t draw = 0; draw < elite->draws; draw++) {
            cluster->marginals[draw].mean += elite->weight * elite->scores[draw];
            cluster->marginals[draw].weight += elite->weight;
            cluster->marginals[draw].effective += elite->weight * elite->weight;
        }
    }
    cluster->effective =
        squared_weights > 0 ? cluster->weight * cluster->weight / squared_weights : 0;
}

static EliteSampleCluster measure(EliteSample *items, size_t count, DrawZScoreStatistics *marginals,
                                  uint32_t dimensions) {
    EliteSampleCluster cluster = {
        items, count, .marginals = memset(marginals, 0, dimensions * sizeof(DrawZScoreStatistics))};
    measure_means(&cluster);
    for (DrawZScoreStatistics *marginal = marginals; marginal < marginals + dimensions;
         marginal++) {
        bool is_drawn = marginal->effective > 0;
        marginal->mean = is_drawn ? marginal->mean / marginal->weight : 0;
        marginal->effective =
            is_drawn ? marginal->weight * marginal->weight / marginal->effective : 0;
    }
    for (const EliteSample *elite = items; elite < items + count; elite++) {
        for (uint32_t draw = 0; draw < elite->draws; draw++) {
            double step = elite->scores[draw] - marginals[draw].mean;
            marginals[draw].variance += elite->weight * step * step;
        }
    }
    for (DrawZScoreStatistics *marginal = marginals; marginal < marginals + dimensions; marginal++)
        marginal->variance = marginal->effective < MIN_EFFECTIVE / 2.0
                                 ? 1
                                 : larger(marginal->variance / marginal->weight, MIN_VARIANCE);
    return cluster;
}

INLINED void add_offsets(double *sums, const EliteSample *elite, const double *means,
                         double factor) {
#pragma omp simd
    for (uint32_t draw = 0; draw < elite->draws; draw++)
        sums[draw] += factor * (elite->scores[draw] - means[draw]);
}

// The dot product of `axis` with an elite sample's normal scores less their means. It keeps four
// partial sums whatever the host's vector width, so that every host gets the same bits.
INLINED double offset_along(const double *axis, const EliteSample *elite, const double *means) {
    double sums[4] = {0};
    size_t draw = 0;
    for (; draw + 4 <= elite->draws; draw += 4)
        for (size_t i = 0; i < 4; i++)
            sums[i] += axis[draw + i] * (elite->scores[draw + i] - means[draw + i]);
    for (; draw < elite->draws; draw++)
        sums[0] += axis[draw] * (elite->scores[draw] - means[draw]);
    return sums[0] + sums[1] + sums[2] + sums[3];
}

// Gives each elite sample its position along its cluster's principal axis, found by power
// iteration.
VECTORIZED static void project(const EliteSampleCluster *cluster, uint32_t dimensions) {
    double axis[RARE_DIMENSIONS] = {0}, means[RARE_DIMENSIONS] = {0};
    for (uint32_t draw = 0; draw < dimensions; draw++)
        means[draw] = cluster->marginals[draw].mean;
    for (size_t i = 0; i < cluster->count; i++)
        // The elite samples are in random order, so alternating signs give the power iteration a
        // random start.
        cluster->items[i].position = i % 2 ? 1 : -1;
    for (int step = 0; step < POWER_STEPS; step++) {
        double length = 0;
        memset(axis, 0, dimensions * sizeof *axis);
        for (const EliteSample *elite = cluster->items; elite < cluster->items + cluster->count;
             elite++)
            add_offsets(axis, elite, means, elite->weight * elite->position);
        for (uint32_t draw = 0; draw < dimensions; draw++)
            length += axis[draw] * axis[draw];
        length = larger(sqrt(length), 0x1p-500);
        for (EliteSample *elite = cluster->items; elite < cluster->items + cluster->count; elite++)
            elite->position = offset_along(axis, elite, means) / length;
    }
}

// The point on the principal axis at which to split a cluster: midway between the means of the two
// sides, as k-means would find it.
static double find_border(const EliteSampleCluster *cluster) {
    double border = 0;
    for (int step = 0; step < BORDER_STEPS; step++) {
        double sums[2] = {0}, weights[2] = {0};
        for (const EliteSample *elite = cluster->items; elite < cluster->items + cluster->count;
             elite++) {
            sums[elite->position > border] += elite->weight * elite->position;
            weights[elite->position > border] += elite->weight;
        }
        if (weights[0] > 0 && weights[1] > 0)
            border = (sums[0] / weights[0] + sums[1] / weights[1]) / 2;
    }
    return border;
}

// Moves the elites whose position is at most `border` to the front, and returns their count.
static size_t partition(const EliteSampleCluster *cluster, double border) {
    size_t front = 0;
    for (size_t i = 0; i < cluster->count; i++) {
        if (cluster->items[i].position > border)
            continue;
        EliteSample moved = cluster->items[i];
        cluster->items[i] = cluster->items[front];
        cluster->items[front++] = moved;
    }
    return front;
}

// A cluster's term in the mean log likelihood, up to a constant, of a mixture whose elites have the
// summed weight `total`.
static double log_likelihood(const EliteSampleCluster *cluster, uint32_t dimensions, double total) {
    double sum = cluster->weight * log(cluster->weight / total);
    for (uint32_t draw = 0; draw < dimensions; draw++)
        sum -= cluster->marginals[draw].weight * log(cluster->marginals[draw].variance) / 2;
    return sum / total;
}

// Whether splitting a cluster gains more log likelihood than overfitting alone would, which grows
// with the dimensions per effective elite.
static bool is_worth_cutting(const EliteSampleCluster *whole, const EliteSampleCluster halves[2],
                             uint32_t dimensions) {
    if (halves[0].effective < MIN_EFFECTIVE || halves[1].effective < MIN_EFFECTIVE)
        return false;
    double gain = log_likelihood(&halves[0], dimensions, whole->weight) +
                  log_likelihood(&halves[1], dimensions, whole->weight) -
                  log_likelihood(whole, dimensions, whole->weight);
    return gain > 0.2 + 3 * (dimensions + 2) / whole->effective;
}

// Splits a cluster in two by its elites' positions, if that is worthwhile. The unused rows of
// `marginals` are scratch space.
static bool cut_by_position(EliteSampleClusters *clusters, EliteSampleCluster *whole) {
    uint32_t dimensions = clusters->dimensions;
    size_t front = partition(whole, find_border(whole));
    DrawZScoreStatistics *spare = clusters->marginals + (size_t)clusters->count * dimensions;
    EliteSampleCluster halves[2] = {
        measure(whole->items, front, spare + dimensions, dimensions),
        measure(whole->items + front, whole->count - front, spare, dimensions)};
    if (!is_worth_cutting(whole, halves, dimensions))
        return false;
    halves[0].marginals =
        memcpy(whole->marginals, halves[0].marginals, dimensions * sizeof(DrawZScoreStatistics));
    *whole = halves[0];
    clusters->items[clusters->count++] = halves[1];
    return true;
}

// Whether a cluster's mean lies within one standard deviation of the origin.
static bool is_centred(const EliteSampleCluster *cluster, uint32_t dimensions) {
    double squares = 0;
    for (uint32_t draw = 0; draw < dimensions; draw++)
        squares += pow(cluster->marginals[draw].mean, 2) -
                   1 / larger(cluster->marginals[draw].effective, 1);
    return squares < 1;
}

// Gives each elite its position along the principal axis of its scores' absolute values. Causes may
// differ only in which draws are large and which are small, as for a ratio of two variances.
static bool project_sizes(const EliteSampleClusters *clusters, const EliteSampleCluster *cluster) {
    uint32_t dimensions = clusters->dimensions;
    AUTO_FREE EliteSample *items = calloc(cluster->count, sizeof *items);
    AUTO_FREE double *sizes = calloc(cluster->count, dimensions * sizeof *sizes);
    if (!items || !sizes)
        return false;
    for (size_t i = 0; i < cluster->count; i++) {
        items[i] = cluster->items[i];
        items[i].scores = sizes + i * dimensions;
        for (uint32_t draw = 0; draw < items[i].draws; draw++)
            sizes[i * dimensions + draw] = fabs(cluster->items[i].scores[draw]);
    }
    DrawZScoreStatistics *spare = clusters->marginals + (size_t)clusters->count * dimensions;
    EliteSampleCluster of_sizes = measure(items, cluster->count, spare, dimensions);
    project(&of_sizes, dimensions);
    for (size_t i = 0; i < cluster->count; i++)
        cluster->items[i].position = items[i].position;
    return true;
}

static bool cut(EliteSampleClusters *clusters, EliteSampleCluster *whole, bool *is_cut,
                Error *error) {
    *is_cut = false;
    if (whole->effective < 2 * MIN_EFFECTIVE)
        return true;
    project(whole, clusters->dimensions);
    if ((*is_cut = cut_by_position(clusters, whole)) || !is_centred(whole, clusters->dimensions))
        return true;
    if (!project_sizes(clusters, whole))
        return fail_no_memory(error);
    *is_cut = cut_by_position(clusters, whole);
    return true;
}

bool clusters_find(EliteSampleClusters *clusters, EliteSampleSet *elites, uint32_t most,
                   Error *error) {
    uint32_t dimensions = elites->dimensions;
    *clusters = (EliteSampleClusters){
        .count = 1,
        .dimensions = dimensions,
        .marginals = calloc((size_t)most + 2, dimensions * sizeof(DrawZScoreStatistics))};
    if (!clusters->marginals)
        return fail_no_memory(error);
    clusters->items[0] = measure(elites->items, elites->count, clusters->marginals, dimensions);
    clusters->whole = clusters->items[0];
    clusters->whole.marginals =
        memcpy(clusters->marginals + (size_t)(most + 1) * dimensions, clusters->marginals,
               dimensions * sizeof(DrawZScoreStatistics));
    bool is_final[MAX_COMPONENTS] = {0};
    while (clusters->count < most) {
        int heaviest = -1;
        for (int i = 0; i < (int)clusters->count; i++)
            if (!is_final[i] &&
                (heaviest < 0 || clusters->items[i].weight > clusters->items[heaviest].weight))
                heaviest = i;
        if (heaviest < 0)
            break;
        bool is_cut;
        if (!cut(clusters, &clusters->items[heaviest], &is_cut, error))
            return false;
        is_final[heaviest] = !is_cut;
    }
    return true;
}

void clusters_release(EliteSampleClusters *clusters) {
    free(clusters->marginals);
}
