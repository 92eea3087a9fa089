// What the pilots of `rare` have found out about an output, far beyond where plain samples go. It
// serves whichever method makes the estimate: it says what that run is likely to have missed.
#pragma once

#include "jobs/montecarlo/learn/pilot.h"

enum {
    RARITY_CLASSES = 64,
    FEW_HITS = 30, // a run with fewer cannot tell the error that they make
};

typedef struct {
    double centre;         // the median
    double typical_offset; // the median distance from it
    PilotSummary summary;  // of the last pilot

    // For each k, the deviation that comes of outcomes with a probability of about 2^-k.
    // They are the last pilot's, unless that has lost the large offsets of an earlier one.
    double jumps[RARITY_CLASSES];
    double largest; // offset in the pilot that they are from

    // The mass of large offsets in the last two steps that draws can take, each one standard
    // normal score wide, summed over so many pilots.
    double inner_edge, outer_edge;
    int edge_pilots;
} OutputFindings;

// From the first pilot.
void findings_start(OutputFindings *findings, const PilotRun *pilot, uint32_t output);

// How far a pilot's draws could go, as standard normal scores.
typedef struct {
    double any_draw;
    double uniform; // upwards, where it meets the last number below 1
} ScoreLimits;

// `rarities` are those of targets_update.
void findings_update(OutputFindings *findings, const PilotRun *pilot, uint32_t output,
                     ScoreLimits reach, const double *rarities);

// The deviation from outcomes that so many plain samples would have only a few times, or never.
double deviation_of_rare_jumps(const OutputFindings *findings, double samples);

// The error that those outcomes add to the mean of so many samples.
double error_of_rare_jumps(const OutputFindings *findings, double samples);

// A guess at how much of the mean lies where no draw can go.
double mass_beyond_reach(const OutputFindings *findings);
