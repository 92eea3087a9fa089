#include "jobs/montecarlo/learn/cases.h"

#include "base/size.h"

static void add_if_common(CommonConditions *list, CaseCondition condition,
                          const PilotRunSampleRecords *pilot, const PilotSampleList *plain) {
    size_t met = 0;
    for (size_t i = 0; i < plain->count; i++)
        met += meets_condition(condition, pilot, pilot_record(pilot, plain->items[i]));
    if (is_common(met, plain->count) && met < plain->count &&
        list->count < (int)LENGTH(list->items))
        list->items[list->count++] = condition;
}

// Adds a condition for each whole number that a rounding gives, unless it gives too many.
static void add_classes(CommonConditions *list, int rounding, const PilotRunSampleRecords *pilot,
                        const PilotSampleList *plain) {
    double least = INFINITY, greatest = -INFINITY;
    for (size_t i = 0; i < plain->count; i++) {
        double margin = greatest_margin(pilot, pilot_record(pilot, plain->items[i]), rounding);
        if (isfinite(margin)) {
            least = fmin(least, margin);
            greatest = larger(greatest, margin);
        }
    }
    double first = floor(least), classes = floor(greatest) - first + 1;
    for (int i = 0; classes <= MAX_CLASSES && i < classes; i++) {
        // A class holds its lower end and not its upper one.
        double low = nextafter(first + i, -INFINITY), high = nextafter(first + i + 1, -INFINITY);
        add_if_common(list, (CaseCondition){rounding, low, high}, pilot, plain);
    }
}

void list_common_conditions(CommonConditions *list, const FormulaProgram *program,
                            const PilotRunSampleRecords *pilot) {
    PilotSampleList plain;
    list_plain_samples(pilot, &plain);
    list->count = 0;
    for (int i = 0; i < margin_count(program); i++) {
        const RareEventComparison *comparison = &program->comparisons[i];
        if (comparison->kind == COMPARISON_ROUNDING) {
            add_classes(list, i, pilot, &plain);
        } else if (!comparison->repeats && comparison->kind != COMPARISON_PROGRESS &&
                   comparison->kind != COMPARISON_BEND) {
            add_if_common(list, condition_of(i, true), pilot, &plain);
            add_if_common(list, condition_of(i, false), pilot, &plain);
        }
    }
}
