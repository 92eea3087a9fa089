#include "jobs/montecarlo/learn/steps.h"

#include "kernels/montecarlo/samplers/mixture.h"

enum { SAMPLES_PER_STRAY = 100 }; // one plain sample in this many may lie beyond each step

// The greatest of the plain samples' margins times `sign`, strays aside. NaN if there are none.
static double extreme_margin(const PilotRunSampleRecords *pilot, int comparison, double sign,
                             double *scratch) {
    size_t count = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        const PilotSampleRecord *record = pilot_record(pilot, i);
        double margin = sign * record_margins(pilot, record, comparison)[sign > 0];
        if (record->component == COMPONENT_PLAIN && isfinite(margin))
            scratch[count++] = margin;
    }
    return count ? select_largest(scratch, count, count / SAMPLES_PER_STRAY) : NAN;
}

// The whole number below nearly all of a comparison's margins, if the next one is above them;
// otherwise NaN.
static double usual_whole_part(const PilotRunSampleRecords *pilot, int comparison,
                               double *scratch) {
    double whole = floor(-extreme_margin(pilot, comparison, -1, scratch));
    return extreme_margin(pilot, comparison, 1, scratch) <= whole + 1 ? whole : NAN;
}

double step_of_outcome(const FormulaProgram *program, const PilotRunSampleRecords *pilot,
                       int comparison, bool above, double *scratch) {
    if (program->comparisons[comparison].has_steps)
        return usual_whole_part(pilot, comparison, scratch) + above;
    int next = comparison + 1;
    bool is_nearness = next < program->comparison_count && program->comparisons[next].has_steps;
    return is_nearness && !isnan(usual_whole_part(pilot, next, scratch)) ? NAN : 0;
}
