// What the pilot runs of the rare-event search found out about an output, far beyond where plain
// samples go. Whichever method makes the final run, these findings say what that run is likely to
// have missed. pilot.h defines "offset" and "mass".
#pragma once

#include "jobs/montecarlo/learn/pilot.h"

enum {
    RARITY_CLASSES = 64,
    // A run with fewer hits of a rare outcome cannot measure the error that the outcome adds.
    FEW_HITS = 30,
};

// What the rare-event search knows about one output's distribution and its tails.
typedef struct {
    double centre;                    // the output's median
    double typical_offset;            // the median distance of the output's values from `centre`
    PilotRunOutputStatistics summary; // the output's statistics in the last pilot run

    // For each k, the standard deviation per sample that comes from outcomes with a probability of
    // about 2^-k. These are from the last pilot run, unless it lost the large values of an earlier
    // run.
    double jumps[RARITY_CLASSES];
    double jump_masses[RARITY_CLASSES]; // what the same outcomes add to the mean, likewise
    // The output's largest distance from its median, in the pilot run that `jumps` is from.
    double largest;

    // What values far from the output's median contribute to its mean in the last two unit steps of
    // standard normal score before the farthest that a draw can go, summed over `edge_pilots` pilot
    // runs.
    double inner_edge, outer_edge;
    int edge_pilots;
} OutputTailStatistics;

// Sets an output's median and typical offset from the unsteered samples of the first pilot run.
void findings_start(OutputTailStatistics *findings, const PilotRunSampleRecords *pilot,
                    uint32_t output);

// How far a pilot run's draws could go, as standard normal scores.
typedef struct {
    double any_draw;
    // The upper limit of a uniform draw's score, which is the score of the last value below 1.
    double uniform;
} MaxReachableZScores;

// Updates an output's tail statistics from a new pilot run. `rarities` has each sample's
// probability of its rarest outcome, from targets_update.
void findings_update(OutputTailStatistics *findings, const PilotRunSampleRecords *pilot,
                     uint32_t output, MaxReachableZScores reach, const double *rarities);

// An output's standard deviation per sample from the rare outcomes which `samples` plain samples
// would hit only a few times, or never.
double deviation_of_rare_jumps(const OutputTailStatistics *findings, double samples);

// The error in the mean of `samples` plain samples that comes from outcomes too rare for them to
// measure.
double error_of_rare_jumps(const OutputTailStatistics *findings, double samples);

// A guess at how much of an output's mean comes from tails farther out than any draw can go.
double mass_beyond_reach(const OutputTailStatistics *findings);
