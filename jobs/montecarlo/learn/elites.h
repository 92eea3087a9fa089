// The elite samples of the cross-entropy method: the samples of a pilot run to which a mixture
// component is fitted. Their draws are not stored, but regenerated from the seed.
#pragma once

#include "base/error.h"
#include "jobs/montecarlo/learn/pilot.h"
#include "kernels/montecarlo/samplers/mixture.h"

// A pilot run's sample that was picked for fitting, with its weight in the fit.
typedef struct {
    double weight;
    const double *scores; // the standard normal score of each draw
    uint32_t draws;       // how many of the sample's draws can be steered
    // The sample's position along its cluster's principal axis; scratch for cluster.c.
    double position;
} EliteSample;

// The elite samples for one fit, and the storage for their scores.
typedef struct {
    EliteSample *items;
    size_t count;
    uint32_t dimensions; // the most draws that any elite sample has
    double *scores;
} EliteSampleSet;

// Picks at most `most` samples in proportion to `importances`, which it overwrites. `mixture` is
// the proposal distribution that the pilot run was drawn from. If no importance is positive, there
// are no elites.
bool elites_pick(EliteSampleSet *elites, const PilotRunSampleRecords *pilot,
                 const ProposalMixture *mixture, double *importances, size_t most, Error *error);
void elites_release(EliteSampleSet *elites);

// Regenerates the uniform random number behind one draw of a sample, as it was before steering.
double uniform_again(uint64_t seed, uint64_t sample, uint32_t draw);

// Regenerates the steered normal scores of the first `draws` draws of a pilot run's sample.
void draw_again(const PilotRunSampleRecords *pilot, const ProposalMixture *mixture, size_t sample,
                uint32_t draws, double *scores);
