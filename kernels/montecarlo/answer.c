#include "kernels/montecarlo/answer.h"

#include "protocol/json.h"

const char *const method_names[] = {"plain", "sobol", "vegas", "auto", NULL};

static const Run *best_run(const Course *course) {
    return course->run.done ? &course->run : &course->previous;
}

bool has_estimate(const Course *course) {
    return best_run(course)->done > 0;
}

// The error falls with the root of the samples, so the tolerance too tells how far there is to go.
double course_progress(const Course *course) {
    bool can_tell = course->has_tolerance && course->stage == STAGE_ESTIMATE && course->run.done;
    double toward_tolerance = INFINITY;
    for (uint32_t output = 0; can_tell && output < course->slice.outputs; output++) {
        Estimate estimate = estimate_output(&course->run, output);
        double ratio =
            fmax(course->abs_error, course->rel_error * fabs(estimate.mean)) / estimate.std_error;
        toward_tolerance =
            estimate.varied ? fmin(toward_tolerance, ratio * ratio) : toward_tolerance;
    }
    double spent = (double)course_samples(course) / (double)course->samples;
    return fmin(fmax(spent, isinf(toward_tolerance) ? 0 : toward_tolerance), 1);
}

static json_t *mean_of(Estimate estimate) {
    return json_from_double(estimate.mean);
}

static json_t *error_of(Estimate estimate) {
    return json_from_double(estimate.std_error);
}

static json_t *interval_of(Estimate estimate) {
    return json_pack("[oo]", json_from_double(estimate.mean - estimate.half_width),
                     json_from_double(estimate.mean + estimate.half_width));
}

// One figure for each output, in the shape of the formula's result.
static json_t *per_output(const Course *course, json_t *(*figure)(Estimate)) {
    const json_t *names = course->formula.names;
    if (course->formula.is_scalar)
        return figure(estimate_output(best_run(course), 0));
    json_auto_t *all = names ? json_object() : json_array();
    for (uint32_t output = 0; output < course->slice.outputs; output++) {
        json_t *value = figure(estimate_output(best_run(course), output));
        if (!(names ? json_put(all, json_string_value(json_array_get(names, output)), value)
                    : json_push(all, value)))
            return NULL;
    }
    return json_incref(all);
}

json_t *history_entry(const Course *course) {
    return json_pack("{sI so so}", "samples", (json_int_t)course_samples(course), "mean",
                     per_output(course, mean_of), "std_error", per_output(course, error_of));
}

static json_t *warning(const char *code, const char *detail) {
    return json_pack("{ss ss}", "code", code, "detail", detail);
}

static bool warn_of_output(const Course *course, uint32_t output, json_t *warnings) {
    Estimate estimate = estimate_output(best_run(course), output);
    if (estimate.varied && !estimate.rests_on_few)
        return true;
    json_auto_t *entry =
        !estimate.varied
            ? warning("no_variation",
                      "Every sample gave the same value. A rare event may have been missed.")
        : estimate.has_outliers
            ? warning("few_effective_samples", "A handful of samples carry the sum, so distrust "
                                               "the error. Take more samples, or try method=vegas.")
            : warning("few_effective_samples",
                      "The scrambles differ in a handful of samples at most, so distrust the "
                      "error. Take more samples, or try method=plain.");
    json_t *names = course->formula.names;
    return (course->formula.is_scalar ||
            json_put(entry, "output",
                     names ? json_incref(json_array_get(names, output)) : json_integer(output))) &&
           json_push(warnings, json_incref(entry));
}

static json_t *warnings_of(const Course *course) {
    json_auto_t *warnings = json_array();
    for (uint32_t output = 0; output < course->slice.outputs; output++)
        if (!warn_of_output(course, output, warnings))
            return NULL;
    if (course->has_tolerance && !course->met_tolerance &&
        !json_push(
            warnings,
            warning("tolerance_not_met",
                    "The samples or the time ran out before the error was as small as asked.")))
        return NULL;
    return json_incref(warnings);
}

static json_t *history_of(const Course *course) {
    json_auto_t *history = json_copy(course->history);
    bool is_current = course->run.done && course->points_in_history == course->run.done;
    return is_current || json_push(history, history_entry(course)) ? json_incref(history) : NULL;
}

json_t *course_answer(const Course *course) {
    const char *stopped = course->met_tolerance         ? "tolerance"
                          : course->stage == STAGE_DONE ? "samples"
                                                        : "timeout";
    return json_pack("{so so so sI sI ss ss so so}", "mean", per_output(course, mean_of),
                     "std_error", per_output(course, error_of), "ci95",
                     per_output(course, interval_of), "samples", (json_int_t)course_samples(course),
                     "seed", (json_int_t)course->slice.seed, "method",
                     method_names[best_run(course)->slice.method], "stopped", stopped, "warnings",
                     warnings_of(course), "history", history_of(course));
}
