#include "clients/cli/merge.h"

#include <math.h>

#include "protocol/json/json.h"

// All count alike. Weights from their own errors would favour those that missed a rare event. The
// intervals add as the errors do, which keeps what Student's t has widened them by.
kiln_estimate merged_estimate(const kiln_job *const *jobs, size_t count, size_t output) {
    kiln_estimate merged = {0};
    double half_width = 0;
    for (size_t i = 0; i < count; i++) {
        const kiln_estimate *own = kiln_estimate_of(jobs[i], output);
        if (!own)
            return (kiln_estimate){.mean = NAN};
        merged.name = own->name;
        merged.mean += (own->mean - merged.mean) / (double)(i + 1);
        merged.std_error = hypot(merged.std_error, own->std_error / (double)count);
        half_width = hypot(half_width, (own->high - own->low) / 2 / (double)count);
        merged.samples += own->samples;
    }
    merged.low = merged.mean - half_width;
    merged.high = merged.mean + half_width;
    return merged;
}

// As on the server, an output that has not varied is left out.
double excess_error(const kiln_job *const *jobs, size_t count, const Whole *whole) {
    double excess = 0;
    for (size_t output = 0; kiln_estimate_of(*jobs, output); output++) {
        kiln_estimate estimate = merged_estimate(jobs, count, output);
        if (estimate.std_error > 0)
            excess =
                fmax(excess, estimate.std_error /
                                 fmax(whole->abs_error, whole->rel_error * fabs(estimate.mean)));
    }
    return excess;
}

bool has_any_stopped_on(const char *reason, const kiln_job *const *jobs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        json_auto_t *answer = json_loads(kiln_answer(jobs[i], NULL), JSON_DECODE_INT_AS_REAL, NULL);
        if (!strcmp(json_string_at(answer, "stopped"), reason))
            return true;
    }
    return false;
}

typedef struct {
    const kiln_job *const *jobs;
    size_t count;
    json_t *answers;
} Parts;

static json_t *mean_of(kiln_estimate estimate) {
    return json_from_double(estimate.mean);
}

static json_t *error_of(kiln_estimate estimate) {
    return json_from_double(estimate.std_error);
}

static json_t *interval_of(kiln_estimate estimate) {
    return json_pack("[oo]", json_from_double(estimate.low), json_from_double(estimate.high));
}

// One figure for each output, in the shape that the jobs' means have.
static json_t *per_output(Parts parts, json_t *(*figure)(kiln_estimate)) {
    json_auto_t *all = json_copy(json_object_get(json_array_get(parts.answers, 0), "mean"));
    for (size_t output = 0; kiln_estimate_of(*parts.jobs, output); output++) {
        kiln_estimate estimate = merged_estimate(parts.jobs, parts.count, output);
        if (!estimate.name && !json_is_array(all))
            return figure(estimate);
        if (estimate.name ? !json_put(all, estimate.name, figure(estimate))
                          : json_array_set_new(all, output, figure(estimate)) < 0)
            return NULL;
    }
    return json_incref(all);
}

static bool has_met_tolerance(Parts parts, const Whole *whole) {
    double excess = excess_error(parts.jobs, parts.count, whole);
    return excess > 0 ? excess <= 1 : whole->pilot_met_tolerance;
}

static bool holds(const json_t *list, const json_t *item) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(item, json_array_get(list, i)))
            return true;
    return false;
}

static bool all_give(Parts parts, json_t *warning) {
    size_t i;
    json_t *answer;
    json_array_foreach (parts.answers, i, answer)
        if (!holds(json_object_get(answer, "warnings"), warning))
            return false;
    return true;
}

// A warning about any part is one about the whole. Where only some have not varied, the rest have
// seen a rare event a few times.
static json_t *warning_for_all(Parts parts, json_t *warning) {
    if (strcmp(json_string_at(warning, "code"), "no_variation") != 0 || all_give(parts, warning))
        return json_incref(warning);
    return json_pack(
        "{ss ss sO*}", "code", "few_effective_samples", "detail",
        "Some shards saw no variation at all, so distrust the error. Take more samples.", "output",
        json_object_get(warning, "output"));
}

// A chi-squared test, which shards with honest errors fail about once in 10^5 runs.
static bool disagree_on(Parts parts, size_t output) {
    kiln_estimate merged = merged_estimate(parts.jobs, parts.count, output);
    double squares = 0, freedom = (double)parts.count - 1;
    for (size_t i = 0; merged.std_error > 0 && i < parts.count; i++)
        squares += pow(
            (kiln_estimate_of(parts.jobs[i], output)->mean - merged.mean) / merged.std_error, 2);
    return squares / (double)parts.count > freedom + 6 * sqrt(2 * freedom) + 12;
}

static bool warn_of_disagreement(Parts parts, json_t *warnings) {
    bool is_scalar = json_is_number(json_object_get(json_array_get(parts.answers, 0), "mean"));
    for (size_t output = 0; kiln_estimate_of(*parts.jobs, output); output++) {
        if (!disagree_on(parts, output))
            continue;
        const char *name = kiln_estimate_of(*parts.jobs, output)->name;
        json_auto_t *warning =
            json_pack("{ss ss}", "code", "few_effective_samples", "detail",
                      "The shards differ by more than their errors allow, so some have missed "
                      "something. Take more samples, or fewer shards.");
        if ((!is_scalar &&
             !json_put(warning, "output",
                       name ? json_string(name) : json_integer((json_int_t)output))) ||
            !json_push(warnings, json_incref(warning)))
            return false;
    }
    return true;
}

static json_t *warnings_of(Parts parts, const Whole *whole) {
    json_auto_t *warnings = json_array();
    size_t i, j;
    json_t *answer, *own;
    json_array_foreach (parts.answers, i, answer) {
        json_array_foreach (json_object_get(answer, "warnings"), j, own) {
            json_auto_t *warning = warning_for_all(parts, own);
            if (!holds(warnings, warning) && !json_push(warnings, json_incref(warning)))
                return NULL;
        }
    }
    if (!warn_of_disagreement(parts, warnings))
        return NULL;
    if (whole->has_tolerance && !has_met_tolerance(parts, whole) &&
        !json_push(
            warnings,
            json_pack("{ss ss}", "code", "tolerance_not_met", "detail",
                      "The samples or the time ran out before the error was as small as asked.")))
        return NULL;
    return json_incref(warnings);
}

// What they all say, or else "mixed".
static const char *agreed(Parts parts, const char *member) {
    const char *first = json_string_at(json_array_get(parts.answers, 0), member);
    for (size_t i = 1; i < parts.count; i++)
        if (strcmp(first, json_string_at(json_array_get(parts.answers, i), member)) != 0)
            return "mixed";
    return first;
}

static const char *why_stopped(Parts parts, const Whole *whole) {
    if (has_any_stopped_on("timeout", parts.jobs, parts.count))
        return "timeout";
    return whole->has_tolerance && has_met_tolerance(parts, whole) ? "tolerance" : "samples";
}

static json_t *summary_of(const kiln_job *job) {
    const kiln_estimate *first = kiln_estimate_of(job, 0);
    json_auto_t *answer = json_loads(kiln_answer(job, NULL), JSON_DECODE_INT_AS_REAL, NULL);
    json_object_del(answer, "history");
    return first && json_put(answer, "samples", json_integer((json_int_t)first->samples)) &&
                   json_put(answer, "seed", json_integer((json_int_t)first->seed))
               ? json_incref(answer)
               : NULL;
}

char *merged_answer(const kiln_job *const *jobs, size_t count, const Whole *whole) {
    json_auto_t *answers = json_array();
    for (size_t i = 0; i < count; i++)
        if (!json_push(answers, summary_of(jobs[i])))
            return NULL;
    Parts parts = {jobs, count, answers};
    json_auto_t *merged =
        json_pack("{so so so sI sI ss ss so ss ss sO}", "mean", per_output(parts, mean_of),
                  "std_error", per_output(parts, error_of), "ci95", per_output(parts, interval_of),
                  "samples", (json_int_t)merged_estimate(jobs, count, 0).samples, "seed",
                  (json_int_t)whole->seed, "method", agreed(parts, "method"), "stopped",
                  why_stopped(parts, whole), "warnings", warnings_of(parts, whole), "backend",
                  agreed(parts, "backend"), "device", agreed(parts, "device"), "shards", answers);
    return merged ? json_text(merged) : NULL;
}
