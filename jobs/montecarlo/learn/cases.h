// The cases into which a formula sorts its samples, such as `uniform() < 0.3`, one item of a
// `choice`, or the sign of the operand of `abs`. A rare event may come about in another way in
// each.
#pragma once

#include "formula/program.h"
#include "jobs/montecarlo/learn/pilot.h"

// That the margin of a comparison or a case split is above `low` and at most `high`.
typedef struct {
    int comparison;
    double low, high;
} CaseCondition;

// The samples that meet two conditions. A case of one condition has it twice.
typedef struct {
    CaseCondition conditions[2];
} SampleCase;

// The conditions that many plain samples meet, and not all. Those of the formula's last comparisons
// come first, and those of its case splits last.
typedef struct {
    CaseCondition items[2 * MAX_COMPARISONS];
    int count;
} CommonConditions;

void list_common_conditions(CommonConditions *list, const FormulaProgram *program,
                            const PilotRunSampleRecords *pilot);

// The condition that a comparison has one of its outcomes.
static inline CaseCondition condition_of(int comparison, bool above) {
    return (CaseCondition){comparison, above ? 0 : -INFINITY, above ? INFINITY : 0};
}

static inline bool is_same_condition(CaseCondition a, CaseCondition b) {
    return a.comparison == b.comparison && a.low == b.low;
}

static inline SampleCase case_of(CaseCondition condition) {
    return (SampleCase){{condition, condition}};
}

static inline bool is_pair(const SampleCase *within) {
    return !is_same_condition(within->conditions[0], within->conditions[1]);
}

static inline bool has_condition(const SampleCase *within, CaseCondition condition) {
    return is_same_condition(within->conditions[0], condition) ||
           is_same_condition(within->conditions[1], condition);
}

static inline bool lies_within(const SampleCase *inner, const SampleCase *outer) {
    return has_condition(inner, outer->conditions[0]) && has_condition(inner, outer->conditions[1]);
}

// How far a sample's margin lies from the nearer end of a condition's range.
static inline double condition_depth(CaseCondition condition, const PilotRunSampleRecords *pilot,
                                     const PilotSampleRecord *record) {
    double margin = greatest_margin(pilot, record, condition.comparison);
    return fmin(margin - condition.low, condition.high - margin);
}

static inline bool meets_condition(CaseCondition condition, const PilotRunSampleRecords *pilot,
                                   const PilotSampleRecord *record) {
    double margin = greatest_margin(pilot, record, condition.comparison);
    return (margin > condition.low) & (margin <= condition.high);
}

static inline bool is_in_case(const SampleCase *within, const PilotRunSampleRecords *pilot,
                              const PilotSampleRecord *record) {
    return meets_condition(within->conditions[0], pilot, record) &&
           meets_condition(within->conditions[1], pilot, record);
}
