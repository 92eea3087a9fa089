#include "jobs/montecarlo/learn/side_goals.h"

#include "kernels/montecarlo/samplers/mixture.h"

enum { MIN_PLAIN_SAMPLES = 64, MAX_PLAIN_SAMPLES = 2048, GAP_BINS = 32 };
enum { STRAY_SAMPLES = 2 }; // so few samples cannot lead the search anywhere

// A side is steep if its rise from the median to the top 0.2% is over this many times its rise to
// the top 16%. The ratio is 2.9 for a normal side, 4.8 for an exponential and 7 for exp(0.75 z).
#define STEEP_RATIO 7

// One number from each plain sample in which a comparison ran.
typedef struct {
    double values[MAX_PLAIN_SAMPLES];
    size_t count;
} UnbiasedComparisonSamples;

// The peak of one side, where the goal's side is one factor of a product, and the other side is the
// limit over the other factor. A positive limit makes that side greatest where the factor is least.
static ComparisonSidePeak peak_in_product(const ComparisonSideThresholdTarget *goal,
                                          const ComparisonSideExtremes *extremes, bool is_negated,
                                          int side) {
    double limit = goal->tracked.product_limit;
    bool is_flipped = side != goal->side && limit > 0;
    ComparisonSidePeak peak = extremes->peaks[is_negated != is_flipped][side];
    if (isinf(peak.own))
        return peak;
    if (is_flipped)
        peak = (ComparisonSidePeak){-peak.own, -peak.other};
    double *factor = side == goal->side ? &peak.other : &peak.own;
    *factor = limit / *factor;
    return peak;
}

static ComparisonSidePeak peak_of(const ComparisonSideThresholdTarget *goal,
                                  const PilotRunSampleRecords *pilot,
                                  const PilotSampleRecord *record, bool is_negated, int side) {
    const ComparisonSideExtremes *extremes = &record_sides(record, &pilot->slice)[goal->sides];
    if (goal->tracked.is_product)
        return peak_in_product(goal, extremes, is_negated, side);
    ComparisonSidePeak peak = extremes->peaks[is_negated][side];
    *(side ? &peak.own : &peak.other) *= goal->tracked.second_factor;
    return peak;
}

// The goal's own side and the side that it must pass, in one sample, signed so that the own side is
// to rise.
static ComparisonSidePeak sides_of(const ComparisonSideThresholdTarget *goal,
                                   const PilotRunSampleRecords *pilot,
                                   const PilotSampleRecord *record) {
    if (!goal->at_hardest_limit)
        return peak_of(goal, pilot, record, goal->is_negated, goal->side);
    ComparisonSidePeak hardest = peak_of(goal, pilot, record, goal->is_negated, !goal->side);
    return (ComparisonSidePeak){hardest.other, hardest.own};
}

// Collects both sides of a comparison from the first plain samples, and returns whether there are
// enough of those. `least_other` gets the least value that the other side had in any run.
static bool collect(const ComparisonSideThresholdTarget *goal, const PilotRunSampleRecords *pilot,
                    UnbiasedComparisonSamples *own, UnbiasedComparisonSamples *other,
                    double *least_other) {
    own->count = other->count = 0;
    *least_other = INFINITY;
    for (size_t i = 0; i < pilot->count && own->count < MAX_PLAIN_SAMPLES; i++) {
        const PilotSampleRecord *record = pilot_record(pilot, i);
        ComparisonSidePeak sides = sides_of(goal, pilot, record);
        if (record->component != COMPONENT_PLAIN || !isfinite(sides.own) || !isfinite(sides.other))
            continue;
        own->values[own->count++] = sides.own;
        other->values[other->count++] = sides.other;
        *least_other =
            fmin(*least_other, -peak_of(goal, pilot, record, !goal->is_negated, !goal->side).own);
    }
    return own->count >= MIN_PLAIN_SAMPLES;
}

// The value that a share of the plain samples exceed.
static double top(UnbiasedComparisonSamples *side, double share) {
    return select_largest(side->values, side->count, (size_t)(share * (double)side->count));
}

// Until the goal is complete, `bar` is how far its side must pass the other side.
ComparisonSideThresholdTarget side_goal_start(const FormulaProgram *program, int sides, int side,
                                              bool above) {
    const ComparisonMarginDefinition *tracked = &program->sides[sides];
    bool first_rises = above != tracked->is_reversed;
    return (ComparisonSideThresholdTarget){.sides = sides,
                                           .side = side,
                                           .tracked = *tracked,
                                           .is_negated =
                                               first_rises == (side == 1 && !tracked->is_product),
                                           .bar = above ? -tracked->offset : tracked->offset};
}

bool side_goal_if_steep(ComparisonSideThresholdTarget *goal, const PilotRunSampleRecords *pilot,
                        double typical_gap) {
    UnbiasedComparisonSamples own, other;
    double least_other;
    if (goal->tracked.is_product || !collect(goal, pilot, &own, &other, &least_other))
        return false;
    goal->median = top(&own, 0.5);
    goal->bar = goal->tracked.term_gain > 0 ? goal->median + typical_gap / goal->tracked.term_gain
                                            : goal->bar + top(&other, 0.5);
    double rise = top(&own, 0.16) - goal->median;
    bool is_masked = rise < (top(&other, 0.5) - top(&other, 0.84)) / 2;
    return is_masked && top(&own, 0.002) - goal->median > STEEP_RATIO * rise &&
           goal->bar > goal->median;
}

// Whether the values fall into separate groups: over a quarter of their central range is empty.
static bool has_gap(UnbiasedComparisonSamples *side) {
    double low = top(side, 0.99), high = top(side, 0.01);
    bool is_filled[GAP_BINS + 1] = {0};
    for (const double *value = side->values; value < side->values + side->count; value++) {
        double position = (*value - low) / (high - low);
        if (position >= 0 && position <= 1)
            is_filled[(int)(position * GAP_BINS)] = true;
    }
    for (int bin = 0, empty = 0; is_filled[0] && bin < GAP_BINS; bin++) {
        empty = is_filled[bin] ? 0 : empty + 1;
        if (empty > GAP_BINS / 4)
            return true;
    }
    return false;
}

// Unlike one continuous threshold, the limits of classes or items have their hardest value in
// several samples, or lie in separate groups. A side whose greatest value is frequent can rise no
// further.
bool side_goal_if_limit_varies(ComparisonSideThresholdTarget *goal,
                               const PilotRunSampleRecords *pilot) {
    UnbiasedComparisonSamples own, limits;
    double easiest;
    goal->at_hardest_limit = true;
    if (goal->tracked.term_gain > 0 || !collect(goal, pilot, &own, &limits, &easiest))
        return false;
    double hardest = top(&limits, 0);
    goal->median = top(&own, 0.5);
    goal->bar += hardest;
    bool is_repeated = select_largest(limits.values, limits.count, 2) == hardest;
    return easiest < hardest && (is_repeated || has_gap(&limits)) &&
           top(&own, 0) > top(&own, 0.02) && goal->bar > goal->median;
}

// The closeness is the logarithm of a ratio, since a steep side may be hundreds of powers of ten
// short of the bar, and a difference would then round to the same number in every sample.
double side_goal_closeness(const ComparisonSideThresholdTarget *goal,
                           const PilotRunSampleRecords *pilot, const PilotSampleRecord *record) {
    double rise = sides_of(goal, pilot, record).own - goal->median;
    return rise > 0 ? log(rise / (goal->bar - goal->median)) : -INFINITY;
}

bool has_constant_side(const PilotRunSampleRecords *pilot, int sides) {
    const ComparisonSideExtremes *first =
        &record_sides(pilot_record(pilot, 0), &pilot->slice)[sides];
    for (int side = 0; side < 2; side++) {
        double value = first->peaks[false][side].own;
        int others = 0;
        for (size_t i = 0; i < pilot->count && others <= STRAY_SAMPLES; i++) {
            const ComparisonSideExtremes *own =
                &record_sides(pilot_record(pilot, i), &pilot->slice)[sides];
            others += own->peaks[false][side].own != value || own->peaks[true][side].own != -value;
        }
        if (others <= STRAY_SAMPLES)
            return true;
    }
    return false;
}
