#include "jobs/montecarlo/learn/lone_peak.h"

#include <float.h>

#include "jobs/montecarlo/learn/fit.h"

// Plain samples find a peak with a lower concentration (pilot.h) by themselves.
#define MIN_CONCENTRATION 1e4
// A case with less than this share of an output's mass has none of its peaks.
#define EMPTY_SHARE 1e-3
// A margin is held in place if it spreads by less than this share of its usual size.
#define HELD_SPREAD 0.2
// A comparison's margin that spreads by less than this share is that of a discrete choice.
#define DISCRETE_SPREAD 1e-3
// How far a number that is spread evenly lies, on average, from the nearest whole number.
#define DEPTH_IN_A_CLASS 0.25

// How an output's mass is divided between the samples that meet a condition and the others.
typedef struct {
    double with, without;
    double margin_spread; // the standard deviation of the comparison's margin, weighted by mass
} MassByCase;

static MassByCase mass_by_case(const RareEventSearch *search, CaseCondition condition,
                               uint32_t output) {
    const PilotRunSampleRecords *pilot = &search->pilot;
    MassByCase mass = {0};
    Moments margins = {0};
    for (size_t i = 0; i < pilot->count; i++) {
        double own = pilot_offset(pilot, i, output, search->findings[output].centre) *
                     pilot_record(pilot, i)->weight;
        double margin = greatest_margin(pilot, pilot_record(pilot, i), condition.comparison);
        *(meets_condition(condition, pilot, pilot_record(pilot, i)) ? &mass.with : &mass.without) +=
            own;
        if (own > 0 && isfinite(margin))
            margins = merge_moments(
                margins,
                (Moments){.count = own / search->findings[output].summary.mass, .mean = margin});
    }
    mass.margin_spread = margins.spread / sqrt(margins.count);
    return mass;
}

// How far a condition's margin usually lies from the end of its range, or 0 if nothing jumps there.
static double usual_depth(const RareEventSearchTargets *targets, CaseCondition condition) {
    RareEventComparisonKind kind = targets->program->comparisons[condition.comparison].kind;
    if (kind == COMPARISON_ROUNDING)
        return DEPTH_IN_A_CLASS;
    if (!is_relation(kind))
        return 0;
    // The samples that meet the condition are those that miss the opposite outcome.
    return larger(target_once(targets, condition.comparison, condition.low < 0)->typical_gap,
                  DBL_MIN);
}

// Whether some output has a peak, and none has one within a condition. A peak that holds the
// comparison's margin in place just lies on one side of it, and has no counterpart on the other.
static bool lacks_a_peak(const RareEventSearch *search, CaseCondition condition) {
    double depth = usual_depth(&search->targets, condition);
    bool is_class = isfinite(condition.high - condition.low), has_peak = false;
    double least_spread = is_class ? 0 : DISCRETE_SPREAD;
    for (uint32_t output = 0; depth > 0 && output < search->slice.outputs; output++) {
        if (!(concentration_of(&search->findings[output].summary) > MIN_CONCENTRATION))
            continue;
        MassByCase mass = mass_by_case(search, condition, output);
        double spread = mass.margin_spread / depth;
        if (mass.with > EMPTY_SHARE * mass.without ||
            (spread > least_spread && spread < HELD_SPREAD))
            return false;
        has_peak = true;
    }
    return has_peak;
}

int comparison_with_lone_peak(const RareEventSearch *search) {
    const RareEventSearchTargets *targets = &search->targets;
    if (!search->pilot.count || targets_met_rare_outcome(targets) ||
        !has_narrow_component(search_mixture(search), 2))
        return -1;
    for (int i = 0; i < targets->conditions.count; i++)
        if (lacks_a_peak(search, targets->conditions.items[i]))
            return targets->conditions.items[i].comparison;
    return -1;
}
