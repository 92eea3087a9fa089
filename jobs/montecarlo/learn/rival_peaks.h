// Looks for further narrow peaks beside the one that the search has found, such as the other modes
// of a likelihood.
//
// The fits to the outputs follow the highest samples, so a sample far down the flank of another
// peak counts for nothing. Here the highest unsteered samples are kept as leads. A lead that lies
// far from every higher one probably belongs to another peak (nearest-better clustering, Preuss
// 2010). Such a lead gets a climber: a mixture component that moves to its own highest
// samples until it reaches a top. If that top adds to a mean, the fits to the outputs then take it
// over.
#pragma once

#include "base/error.h"
#include "jobs/montecarlo/learn/findings.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum { MAX_LEADS = 256, MAX_CLIMBERS = 9, MAX_DRAWS_OF_A_PEAK = 16 };
// So many leads all belong to the same of two equal peaks once in 2,000 searches.
enum { ENOUGH_LEADS = 12 };

// A sample's height is its summed offset in the outputs that are very concentrated (pilot.h).
typedef struct {
    double height;
    double scores[MAX_DRAWS_OF_A_PEAK];
} PeakSample;

typedef struct {
    int component;   // its place in the present mixture
    PeakSample best; // the highest sample that it has met
    double means[MAX_DRAWS_OF_A_PEAK], scales[MAX_DRAWS_OF_A_PEAK]; // of each draw's score
} PeakClimber;

typedef enum {
    RIVALS_NO_PEAK, // leads are gathered, but the search has found no narrow peak
    RIVALS_WAITING, // it has found one, and the climbers have yet to start
    RIVALS_CLIMBING,
    RIVALS_DONE,
} RivalPeakStage;

typedef struct {
    PeakSample summit; // the highest sample so far
    PeakSample leads[MAX_LEADS];
    PeakClimber climbers[MAX_CLIMBERS];
    PeakSample tops[MAX_CLIMBERS]; // the distinct ones that climbers have ended on
    int lead_count, climber_count, top_count;
    double first_scale; // of the climbers
    int lowest;         // the index of the lowest lead
    RivalPeakStage stage;
    int steps; // how many mixtures have had climbers
} RivalPeakSearch;

// Takes the leads and the climbers' progress from a pilot run that was drawn from `mixture`.
// `findings` has an item for each output.
bool rival_peaks_update(RivalPeakSearch *rivals, const PilotRunSampleRecords *pilot,
                        const ProposalMixture *mixture, const OutputTailStatistics *findings,
                        Error *error);

// Whether there are leads yet to be tried, or climbers on their way.
static inline bool rival_peaks_are_open(const RivalPeakSearch *rivals) {
    return rivals->stage == RIVALS_WAITING || rivals->stage == RIVALS_CLIMBING;
}

// Whether so few unsteered samples met the peak's flanks that another peak may have had none.
static inline bool rival_peaks_lack_leads(const RivalPeakSearch *rivals) {
    return rivals->stage != RIVALS_NO_PEAK && rivals->lead_count < ENOUGH_LEADS;
}

// Whether the climbers ended on so many low tops that they have probably missed a high one.
bool rival_peaks_are_many(const RivalPeakSearch *rivals);

// Adds the climbers to a mixture as far as there is room, and returns their count. The first call
// starts them.
uint32_t add_climbers(RivalPeakSearch *rivals, ProposalMixture *mixture);
