#include "jobs/montecarlo/learn/outliers.h"

#include "base/size.h"
#include "kernels/montecarlo/samplers/mixture.h"

// Offsets are sorted by how many times they double the greatest plain sample's. A group lies apart
// if so many octaves below it are empty.
enum { OCTAVES = 64, EMPTY_OCTAVES = 4 };

// A value is usual if so many samples of the fitted components reach its octave, and far if it lies
// so many octaves beyond that.
enum { SAMPLES_OF_A_USUAL_VALUE = 16, FAR_OCTAVES = 3 };

// The least share of an output's mass that may show beside a Sobol run's error.
#define NOTICEABLE_MASS 1e-6

static double greatest_plain_offset(const OutlierGoal *goal, const PilotRunSampleRecords *pilot) {
    double greatest = 0;
    for (size_t i = 0; i < pilot->count; i++)
        if (pilot_record(pilot, i)->component == COMPONENT_PLAIN)
            greatest = larger(greatest, outlier_offset(goal, pilot, i));
    return greatest;
}

bool outlier_goal_if_apart(OutlierGoal *goal, const PilotRunSampleRecords *pilot,
                           const double *rarities) {
    double ordinary = greatest_plain_offset(goal, pilot);
    bool is_filled[OCTAVES] = {0};
    for (size_t i = 0; ordinary > 0 && i < pilot->count; i++) {
        double ratio = outlier_offset(goal, pilot, i) / ordinary;
        if (ratio >= 1 && rarities[i] == 1 && pilot_record(pilot, i)->component == COMPONENT_TAIL)
            is_filled[MIN(ilogb(ratio), OCTAVES - 1)] = true;
    }
    goal->bar = 0;
    for (int octave = 0, empty = 0; octave < OCTAVES; octave++) {
        if (is_filled[octave] && empty >= EMPTY_OCTAVES)
            goal->bar = ldexp(ordinary, octave - EMPTY_OCTAVES / 2);
        empty = is_filled[octave] ? 0 : empty + 1;
    }
    goal->jump = ldexp(goal->bar, EMPTY_OCTAVES / 2);
    return goal->bar > 0;
}

// The fitted components' samples, and the mass of all samples, in each octave of offsets above
// `unit`.
typedef struct {
    double unit, masses[OCTAVES];
    int fitted_samples[OCTAVES];
} OffsetHistogram;

static OffsetHistogram sort_into_octaves(const OutlierGoal *goal,
                                         const PilotRunSampleRecords *pilot, int first_scout) {
    OffsetHistogram histogram = {greatest_plain_offset(goal, pilot)};
    for (size_t i = 0; histogram.unit > 0 && i < pilot->count; i++) {
        const PilotSampleRecord *record = pilot_record(pilot, i);
        double offset = outlier_offset(goal, pilot, i);
        if (!(offset > histogram.unit))
            continue;
        int octave = MIN(ilogb(offset / histogram.unit), OCTAVES - 1);
        histogram.masses[octave] += offset * record->weight / (double)pilot->count;
        histogram.fitted_samples[octave] +=
            record->component >= 0 && record->component < first_scout;
    }
    return histogram;
}

bool outlier_goal_if_severe(OutlierGoal *goal, const PilotRunSampleRecords *pilot, int first_scout,
                            double mass) {
    OffsetHistogram histogram = sort_into_octaves(goal, pilot, first_scout);
    int octave = OCTAVES;
    for (int samples = 0; octave >= 0 && samples < SAMPLES_OF_A_USUAL_VALUE;)
        samples += --octave >= 0 ? histogram.fitted_samples[octave] : 0;
    octave += FAR_OCTAVES;
    double far_mass = 0;
    for (int i = octave; i < OCTAVES; i++)
        far_mass += histogram.masses[i];
    if (!(far_mass > NOTICEABLE_MASS * mass))
        return false;
    for (double below = histogram.masses[octave]; below < far_mass / 10;)
        below += histogram.masses[++octave];
    goal->bar = ldexp(histogram.unit, octave);
    goal->mass = far_mass;
    goal->jump = 0;
    return true;
}
