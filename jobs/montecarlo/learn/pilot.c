#include "jobs/montecarlo/learn/pilot.h"

#include "base/size.h"
#include "jobs/montecarlo/estimate.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum { PILOTS_IN_A_JOB = 24, MAX_PILOT_BYTES = 8 << 20 };

bool pilot_reserve(PilotRunSampleRecords *pilot, const MonteCarloSlice *slice, uint64_t samples,
                   size_t least, SharedMemoryLease *lease, Error *error) {
    if (!slice->dimensions || samples < 3 * least)
        return true;
    // The comparisons' sides add at most MAX_PILOT_BYTES again. They do not shorten the pilot run,
    // since most formulas that have them never need them.
    size_t bytes = record_bytes(slice) - slice->sides * sizeof(ComparisonSideExtremes);
    size_t most = MIN(MAX_PILOT, MAX_PILOT_BYTES / bytes);
    pilot->capacity = MAX(floor_power_of_two(MIN(samples / PILOTS_IN_A_JOB, most)), least);
    pilot->records = lease_take(lease, pilot->capacity * record_bytes(slice), error);
    return pilot->records != NULL;
}

void pilot_finish(PilotRunSampleRecords *pilot, const SamplingRunProgress *run) {
    pilot->slice = run->slice;
    pilot->record_size = record_bytes(&run->slice);
    pilot->count = run->points;
    pilot->is_erratic = is_erratic(run);
}

// The units in which a pilot run's offsets (distances from an output's median) are summed, so that
// their squares neither overflow nor underflow.
typedef struct {
    // The largest distance of a value from the median, and the largest such distance times its
    // importance weight.
    double offset, weighted;
} PilotRunScaleFactors;

static PilotRunScaleFactors units_of(const PilotRunSampleRecords *pilot, uint32_t output,
                                     double centre) {
    PilotRunScaleFactors units = {0};
    for (size_t i = 0; i < pilot->count; i++) {
        double offset = pilot_offset(pilot, i, output, centre);
        units =
            (PilotRunScaleFactors){larger(units.offset, offset),
                                   larger(units.weighted, offset * pilot_record(pilot, i)->weight)};
    }
    return units;
}

// Sums over a pilot run's samples, where y is a value's signed distance from the output's median
// times the importance weight, and c is the control variate: the weight less 1, whose mean is 0.
typedef struct {
    double y, size_of_y, y_y, y_c, c_c;
    // The sum of the squared offsets from the median, each times its importance weight.
    double plain_squares;
    // How many samples lie over 90%, and over 50%, as far from the output's median as the farthest
    // sample.
    int within_a_tenth, within_a_half;
} ControlVariateSums;

static ControlVariateSums sums_of(const PilotRunSampleRecords *pilot, uint32_t output,
                                  double centre, PilotRunScaleFactors units) {
    ControlVariateSums sums = {0};
    double per_weighted = 1 / units.weighted, per_offset = 1 / units.offset;
    for (size_t i = 0; i < pilot->count; i++) {
        double offset = pilot_value(pilot, i, output) - centre;
        double weight = pilot_record(pilot, i)->weight, c = weight - 1;
        double y = offset * weight * per_weighted;
        sums.y += y;
        sums.size_of_y += fabs(y);
        sums.y_y += y * y;
        sums.y_c += y * c;
        sums.c_c += c * c;
        sums.plain_squares += y * (offset * per_offset);
        sums.within_a_tenth += fabs(offset) > 0.9 * units.offset;
        sums.within_a_half += fabs(offset) > 0.5 * units.offset;
    }
    return sums;
}

// The baseline that is subtracted from a value before importance weighting (see `weigh`) comes from
// a regression on the importance weight, which serves as a control variate. It stays at the median
// unless moving it removes 5% of the variance, so that the samples which miss a rare event all have
// exactly the same weighted value.
PilotRunOutputStatistics pilot_summarize(const PilotRunSampleRecords *pilot, uint32_t output,
                                         double centre) {
    PilotRunScaleFactors units = units_of(pilot, output, centre);
    if (!isnormal(units.weighted) || !isnormal(units.offset))
        return (PilotRunOutputStatistics){.baseline = centre};
    ControlVariateSums sums = sums_of(pilot, output, centre, units);
    double count = (double)pilot->count, mean = sums.y / count, mass = sums.size_of_y / count;
    double squares = sums.y_y - sums.y * mean, slope = sums.c_c > 1 ? sums.y_c / sums.c_c : 0;
    if (slope * sums.y_c < 0.05 * squares)
        slope = 0;
    double residual = larger(squares - slope * sums.y_c, 0.01 * squares);
    double plain_unit = sqrt(units.weighted) * sqrt(units.offset);
    double plain_mean = mean * (units.weighted / plain_unit);
    double plain_variance = larger(sums.plain_squares / count - plain_mean * plain_mean, 0);
    return (PilotRunOutputStatistics){
        .mass = units.weighted * mass,
        .mass_error = units.weighted * sqrt(larger(sums.y_y / count - mass * mass, 0) / count),
        .largest = units.offset,
        .largest_weighted = units.weighted,
        .plain_deviation = plain_unit * sqrt(plain_variance),
        .baseline = centre + units.weighted * slope,
        .deviation = units.weighted * sqrt(larger(residual, 0) / count),
        .rests_on_few = sums.y_y < 5,
        .is_capped = sums.within_a_tenth >= 5 || sums.within_a_half >= 12};
}

double pilot_excess(const PilotRunSampleRecords *pilot, uint32_t output, double centre,
                    double level) {
    double root = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        double excess = pilot_offset(pilot, i, output, centre) - level;
        if (excess > 0)
            root =
                hypot(root, excess * sqrt(pilot_record(pilot, i)->weight / (double)pilot->count));
    }
    return root;
}

double pilot_chance_above(const PilotRunSampleRecords *pilot, uint32_t output, double centre,
                          double level) {
    double weights = 0;
    for (size_t i = 0; i < pilot->count; i++)
        if (pilot_offset(pilot, i, output, centre) > level)
            weights += pilot_record(pilot, i)->weight;
    return weights / (double)MAX(pilot->count, 1);
}

uint32_t pilot_tail_draws(const PilotRunSampleRecords *pilot) {
    uint32_t most = 1;
    for (size_t i = 0; i < pilot->count; i++)
        most = MAX(most, pilot_record(pilot, i)->draws);
    return MIN(most, MAX_TAIL_DRAWS);
}

void list_plain_samples(const PilotRunSampleRecords *pilot, PilotSampleList *list) {
    size_t count = 0;
    for (uint32_t i = 0; i < pilot->count; i++) {
        list->items[count] = i;
        count += pilot_record(pilot, i)->component == COMPONENT_PLAIN;
    }
    list->count = count;
}

bool is_common(size_t hits, size_t plain) {
    return hits >= MIN(ENOUGH_HITS, plain / 20);
}

// The loop has no branch, since the processor could not predict one.
void pilot_list_at_least(const PilotRunSampleRecords *pilot, const double *numbers, double least,
                         PilotSampleList *list) {
    size_t count = 0;
    for (uint32_t i = 0; i < pilot->count; i++) {
        list->items[count] = i;
        count += numbers[i] >= least;
    }
    list->count = count;
}

// Hoare's quickselect, since a full sort would take most of the time spent on a pilot run.
double select_largest(double *numbers, size_t count, size_t rank) {
    ptrdiff_t first = 0, last = (ptrdiff_t)count - 1, wanted = (ptrdiff_t)rank;
    while (first < last) {
        double pivot = numbers[wanted];
        ptrdiff_t i = first, j = last;
        while (i <= j) {
            while (numbers[i] > pivot)
                i++;
            while (numbers[j] < pivot)
                j--;
            if (i > j)
                break;
            double swapped = numbers[i];
            numbers[i++] = numbers[j];
            numbers[j--] = swapped;
        }
        first = j < wanted ? i : first;
        last = wanted < i ? j : last;
    }
    return numbers[rank];
}
