#include "jobs/montecarlo/learn/findings.h"

#include <string.h>

#include "base/size.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum { MEDIAN_SAMPLES = 255 };

// A value's offset (its distance from the output's median) is large above this many times the mean
// offset.
#define LARGE_OFFSET 30

void findings_start(OutputTailStatistics *findings, const PilotRunSampleRecords *pilot,
                    uint32_t output) {
    double values[MEDIAN_SAMPLES];
    size_t count = 0;
    for (size_t i = 0; i < pilot->count && count < MEDIAN_SAMPLES; i++)
        if (pilot_record(pilot, i)->component == COMPONENT_PLAIN)
            values[count++] = pilot_value(pilot, i, output);
    *findings =
        (OutputTailStatistics){.centre = count ? select_largest(values, count, count / 2) : 0};
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - findings->centre);
    findings->typical_offset = count ? select_largest(values, count, count / 2) : 0;
}

// How far a sample's most extreme draw is from the farthest that a draw can go, in standard normal
// scores. A sample that was steered to a very rare outcome may rightly lie beyond that limit, so
// for it only the upper limit of uniform numbers, which cannot reach 1, is counted.
static double steps_from_edge(const PilotSampleRecord *record, MaxReachableZScores reach,
                              double rarity) {
    bool is_steered_there = rarity < 1e4 * normal_cdf(1 - reach.any_draw);
    double steps = reach.uniform - record->highest_uniform;
    return is_steered_there ? steps : fmin(steps, reach.any_draw - record->farthest_score);
}

// Records the standard deviation that rare outcomes add to an output, by their probability. The
// jump that an outcome causes is not known, only the value after it. Twice that value's distance
// from a typical value is a generous guess.
static void note_jumps(OutputTailStatistics *findings, const PilotRunSampleRecords *pilot,
                       uint32_t output, const double *rarities) {
    double squares[RARITY_CLASSES] = {0}; // in units of `largest`, so that they cannot overflow
    memset(findings->jump_masses, 0, sizeof findings->jump_masses);
    findings->largest = findings->summary.largest;
    double unit = findings->largest > 0 ? findings->largest : 1;
    for (size_t i = 0; i < pilot->count; i++) {
        if (!(rarities[i] < 1 && rarities[i] > 0))
            continue;
        double offset = pilot_offset(pilot, i, output, findings->centre);
        double share = pilot_record(pilot, i)->weight / (double)pilot->count;
        double jump = 2 * (offset + findings->summary.mass) / unit;
        int k = MIN(-ilogb(rarities[i]), RARITY_CLASSES) - 1;
        squares[k] += jump * jump * share;
        findings->jump_masses[k] += unit * jump * share;
    }
    for (int k = 0; k < RARITY_CLASSES; k++)
        findings->jumps[k] = unit * sqrt(squares[k]);
}

void findings_update(OutputTailStatistics *findings, const PilotRunSampleRecords *pilot,
                     uint32_t output, MaxReachableZScores reach, const double *rarities) {
    if (findings->summary.largest >= findings->largest / 10)
        note_jumps(findings, pilot, output, rarities);
    findings->edge_pilots++;
    for (size_t i = 0; i < pilot->count; i++) {
        const PilotSampleRecord *record = pilot_record(pilot, i);
        double offset = pilot_offset(pilot, i, output, findings->centre);
        double steps = offset > LARGE_OFFSET * findings->summary.mass
                           ? steps_from_edge(record, reach, rarities[i])
                           : INFINITY;
        if (steps < 2)
            *(steps < 1 ? &findings->outer_edge : &findings->inner_edge) +=
                offset * record->weight / (double)pilot->count;
    }
}

double deviation_of_rare_jumps(const OutputTailStatistics *findings, double samples) {
    double deviation = 0;
    for (int k = 0; k < RARITY_CLASSES; k++)
        if (ldexp(samples, -k) < FEW_HITS)
            deviation = hypot(deviation, findings->jumps[k]);
    return deviation;
}

// A rare outcome that is expected less than once in a run leaves the estimated mean short by the
// outcome's whole contribution, and by no more, however heavy its tail.
double error_of_rare_jumps(const OutputTailStatistics *findings, double samples) {
    double error = 0;
    for (int k = 0; k < RARITY_CLASSES; k++)
        if (findings->jumps[k] > 0 && ldexp(samples, -k) < FEW_HITS)
            error =
                hypot(error, fmin(findings->jumps[k] / sqrt(samples), findings->jump_masses[k]));
    return error;
}

// Extrapolates an output's tail beyond the farthest possible draw as a geometric series, from what
// the last two unit steps of normal score contribute to the mean. Few samples measured their ratio,
// so it is doubled, and the sum is capped at ten times the last step.
double mass_beyond_reach(const OutputTailStatistics *findings) {
    if (findings->outer_edge == 0)
        return 0;
    double ratio = fmin(2 * findings->outer_edge / findings->inner_edge, 10.0 / 11);
    return findings->outer_edge / findings->edge_pilots * ratio / (1 - ratio);
}
