// The outcomes of a formula's comparisons that plain samples seldom or never have, and how far the
// search has come towards each.
//
// A target gives every sample a closeness, which is positive if the sample has the outcome and else
// says how far it fell short. The best few samples of a pilot set a level, the next mixture is
// fitted to those, and so the level climbs by a few powers of ten in probability with each pilot.
// Each comparison is a target of its own, and follows the samples of its own components. So the
// causes in `a or b` and in `min(a, b) < 0` cannot crowd each other out, whatever their units.
#pragma once

#include "base/error.h"
#include "formula/program.h"
#include "jobs/montecarlo/learn/draw_counts.h"

enum { MAX_TWINS = 4 };

typedef enum {
    GOAL_ONCE,   // a comparison has the outcome at least once in a sample
    GOAL_ALWAYS, // a comparison in a loop has it every time
    GOAL_APART,  // two comparisons with nearly equal margins disagree, as when a price is bumped
    GOAL_JOINT,  // all the comparisons with an unlikely outcome have it together
    GOAL_LONGER, // a sample gets as far as it can through `all`, `and` or a loop that may end early
} OutcomeKind;

// Which samples of a pilot a target takes its elites from. The tail component's lie along the axes,
// and would lead away from a likelier cause between them, so they are the last resort.
typedef enum { FROM_OWN, FROM_ALL_BUT_TAIL, FROM_ALL } EliteSource;

// CLIMBING -> REACHED or ABANDONED. One that is COMMON in the first pilot stays so.
typedef enum { TARGET_COMMON, TARGET_CLIMBING, TARGET_REACHED, TARGET_ABANDONED } OutcomeState;

typedef struct {
    OutcomeKind goal;
    int comparison;
    bool above; // the outcome is a positive margin
    int twin; // the other comparison of GOAL_APART. `above` says that their margins have one sign.
    OutcomeState state;
    double plain_rate, typical_gap;     // in the first pilot's plain samples
    double probability;                 // of the outcome, by the last pilot; 0 if no sample had it
    double level;                       // the least closeness of an elite
    double level_probability;           // the least so far, which bounds that of the outcome
    int stalls;                         // pilots since level_probability last halved
    bool has_elites;                    // its closenesses differ enough to climb by
    bool is_followed;                   // the present mixture has components for it
    int first_component, end_component; // those components
    EliteSource source;
    DrawCountHistogram first_elites, last_hits; // of the first pilot, and of the last
} RareOutcome;

typedef struct {
    const Program *program;
    RareOutcome items[4 * MAX_COMPARISONS + MAX_TWINS + 2];
    int count, once_count; // the first `once_count` have GOAL_ONCE, as target_once finds them
    double longest;        // the most comparisons that a sample of the last pilot ran
} RareOutcomes;

#define UNLIKELY 0.3 // an outcome this seldom may be one of several that an event needs

// An outcome less likely than this is not looked for, unless an output may consist of it alone.
#define NEGLIGIBLE 1e-15
#define NEGLIGIBLE_ALONE 1e-60

// Judges the targets by a new pilot. An output is flat if plain samples would all give it one
// value. `rarities` gets, for each sample, the probability of its least likely uncommon outcome,
// or 1.
bool targets_update(RareOutcomes *targets, const PilotRun *pilot, bool has_flat_output,
                    double *rarities, Error *error);

// Whether its outcome is one of those that GOAL_JOINT wants together.
bool is_joined(const RareOutcome *target);

// Whether the sample has the target's outcome.
bool target_is_hit(const RareOutcomes *targets, const RareOutcome *target, const PilotRun *pilot,
                   size_t sample);

// Whether another pilot may raise its level.
bool target_can_climb(const RareOutcome *target);

// Whether that holds for any of them.
bool targets_can_climb(const RareOutcomes *targets);

// Each sample's weight if it is an elite of this target, and else 0.
void target_importances(const RareOutcomes *targets, const RareOutcome *target,
                        const PilotRun *pilot, double *importances);

// NULL before the first update.
static inline const RareOutcome *target_once(const RareOutcomes *targets, int comparison,
                                             bool above) {
    return targets->count ? &targets->items[2 * comparison + !above] : NULL;
}
