// The samples of a pilot that a component is to be fitted to, with their draws made again from the
// seed. The cross-entropy method calls them elites.
#pragma once

#include "base/error.h"
#include "jobs/montecarlo/learn/pilot.h"
#include "kernels/montecarlo/samplers/mixture.h"

typedef struct {
    double weight;
    const double *scores; // one for each draw
    uint32_t draws;       // that the sample made and that can be steered
    double position;      // for the fit's own use
} EliteSample;

typedef struct {
    EliteSample *items;
    size_t count;
    uint32_t dimensions; // the most draws of any of them
    double *scores;
} EliteSet;

// Picks at most `most` samples in proportion to `importances`, which it overwrites. `mixture` is
// the one that the pilot was drawn from. If no importance is positive, there are no elites.
bool elites_pick(EliteSet *elites, const PilotRun *pilot, const ProposalMixture *mixture,
                 double *importances, size_t most, Error *error);
void elites_release(EliteSet *elites);

// The uniform number of one draw, before it is steered.
double uniform_again(uint64_t seed, uint64_t sample, uint32_t draw);

// The scores of a sample's first `draws` draws.
void draw_again(const PilotRun *pilot, const ProposalMixture *mixture, size_t sample,
                uint32_t draws, double *scores);
