#include "clients/cli/merge.h"

#include <math.h>

#include "protocol/json.h"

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
    for (size_t output = 0; kiln_estimate_of(*parts.jobs, output); output++) {
        kiln_estimate estimate = merged_estimate(parts.jobs, parts.count, output);
        if (estimate.std_error > fmax(whole->abs_error, whole->rel_error * fabs(estimate.mean)))
            return false;
    }
    return true;
}

static bool add_once(json_t *list, json_t *item) {
    size_t index;
    json_t *other;
    json_array_foreach (list, index, other)
        if (json_equal(item, other))
            return true;
    return json_array_append(list, item) == 0;
}

// A warning about any part is one about the whole.
static json_t *warnings_of(Parts parts, const Whole *whole) {
    json_auto_t *warnings = json_array();
    bool is_whole = true, is_told = false;
    size_t i, j;
    json_t *answer, *warning;
    json_array_foreach (parts.answers, i, answer) {
        json_array_foreach (json_object_get(answer, "warnings"), j, warning) {
            is_told |= !strcmp(json_string_at(warning, "code"), "tolerance_not_met");
            is_whole &= add_once(warnings, warning);
        }
    }
    if (whole->has_tolerance && !is_told && !has_met_tolerance(parts, whole))
        is_whole &= json_push(
            warnings,
            json_pack("{ss ss}", "code", "tolerance_not_met", "detail",
                      "The shards' means differ too much for the error to be as small as asked."));
    return is_whole ? json_incref(warnings) : NULL;
}

// What they all say, or else "mixed".
static const char *agreed(Parts parts, const char *member) {
    const char *first = json_string_at(json_array_get(parts.answers, 0), member);
    for (size_t i = 1; i < parts.count; i++)
        if (strcmp(first, json_string_at(json_array_get(parts.answers, i), member)) != 0)
            return "mixed";
    return first;
}

static const char *why_stopped(Parts parts) {
    for (size_t i = 0; i < parts.count; i++)
        if (!strcmp(json_string_at(json_array_get(parts.answers, i), "stopped"), "timeout"))
            return "timeout";
    return strcmp(agreed(parts, "stopped"), "tolerance") != 0 ? "samples" : "tolerance";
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
                  why_stopped(parts), "warnings", warnings_of(parts, whole), "backend",
                  agreed(parts, "backend"), "device", agreed(parts, "device"), "shards", answers);
    return merged ? json_text(merged) : NULL;
}
