#include "jobs/montecarlo/learn/outliers.h"

#include "base/size.h"
#include "kernels/montecarlo/samplers/mixture.h"

// Offsets are sorted by how many times they double the greatest plain sample's. A group lies apart
// if so many octaves below it are empty.
enum { OCTAVES = 64, EMPTY_OCTAVES = 4 };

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
    return goal->bar > 0;
}
