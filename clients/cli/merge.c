#include "clients/cli/merge.h"

#include <math.h>

#include "protocol/json/json.h"

// All shards have equal weight. Weighting by their own errors would favour the shards that missed a
// rare event. The confidence intervals add in quadrature like the errors, which preserves their
// widening by Student's t.
kiln_estimate merged_estimate(const kiln_job *const *jobs, size_t count, size_t output) {
    kiln_estimate merged = {0};
    double half_width = 0;
    for (size_t i = 0; i < count; i++) {
        const kiln_estimate *own = kiln_estimate_of(jobs[i], output);
        if (!own)
            return (kiln_estimate){.mean = NAN};
        merged.name = own->name;
        merged.item = own->item;
        merged.mean += (own->mean - merged.mean) / (double)(i + 1);
        merged.std_error = hypot(merged.std_error, own->std_error / (double)count);
        half_width = hypot(half_width, (own->high - own->low) / 2 / (double)count);
        merged.samples += own->samples;
    }
    merged.low = merged.mean - half_width;
    merged.high = merged.mean + half_width;
    return merged;
}

// As on the server, a Monte Carlo output with no variation is left out of the tolerance test.
double excess_error(const kiln_job *const *jobs, size_t count,
                    const ShardMergeSeedAndTolerance *settings) {
    double excess = 0;
    for (size_t output = 0; kiln_estimate_of(*jobs, output); output++) {
        kiln_estimate estimate = merged_estimate(jobs, count, output);
        if (estimate.std_error > 0)
            excess =
                fmax(excess, estimate.std_error / fmax(settings->abs_error,
                                                       settings->rel_error * fabs(estimate.mean)));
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

// The finished jobs of a sharded estimate, with their answers parsed as JSON.
typedef struct {
    const kiln_job *const *jobs;
    size_t count;
    json_t *answers;
} FinishedMonteCarloShards;

static json_t *mean_of(kiln_estimate estimate) {
    return json_from_double(estimate.mean);
}

static json_t *error_of(kiln_estimate estimate) {
    return json_from_double(estimate.std_error);
}

static json_t *interval_of(kiln_estimate estimate) {
    return json_pack("[oo]", json_from_double(estimate.low), json_from_double(estimate.high));
}

// Returns one statistic of each merged output, as a number, list or object shaped like the shards'
// `mean`.
static json_t *per_output(FinishedMonteCarloShards shards, json_t *(*statistic)(kiln_estimate)) {
    json_auto_t *all = json_deep_copy(json_object_get(json_array_get(shards.answers, 0), "mean"));
    for (size_t output = 0; kiln_estimate_of(*shards.jobs, output); output++) {
        kiln_estimate estimate = merged_estimate(shards.jobs, shards.count, output);
        if (!estimate.name && estimate.item < 0)
            return statistic(estimate);
        json_t *list = estimate.name ? json_object_get(all, estimate.name) : all;
        if (estimate.item < 0
                ? !json_put(all, estimate.name, statistic(estimate))
                : json_array_set_new(list, (size_t)estimate.item, statistic(estimate)) < 0)
            return NULL;
    }
    return json_incref(all);
}

static bool has_met_tolerance(FinishedMonteCarloShards shards,
                              const ShardMergeSeedAndTolerance *settings) {
    double excess = excess_error(shards.jobs, shards.count, settings);
    return excess > 0 ? excess <= 1 : settings->pilot_met_tolerance;
}

static bool list_contains(const json_t *list, const json_t *item) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(item, json_array_get(list, i)))
            return true;
    return false;
}

static bool all_shards_warn(FinishedMonteCarloShards shards, json_t *warning) {
    size_t i;
    json_t *answer;
    json_array_foreach (shards.answers, i, answer)
        if (!list_contains(json_object_get(answer, "warnings"), warning))
            return false;
    return true;
}

// Turns one shard's warning into a warning about the merged estimate. If only some shards saw no
// variation, then the others saw a rare event just a few times, which is `few_effective_samples`.
static json_t *warning_for_all(FinishedMonteCarloShards shards, json_t *warning) {
    if (strcmp(json_string_at(warning, "code"), "no_variation") != 0 ||
        all_shards_warn(shards, warning))
        return json_incref(warning);
    return json_pack(
        "{ss ss sO*}", "code", "few_effective_samples", "detail",
        "Some shards saw no variation at all, so distrust the error. Take more samples.", "output",
        json_object_get(warning, "output"));
}

// A chi-squared test of whether the shards' means differ by more than their errors allow. Shards
// with correct errors fail it about once in 10^5 runs.
static bool disagree_on(FinishedMonteCarloShards shards, size_t output) {
    kiln_estimate merged = merged_estimate(shards.jobs, shards.count, output);
    double squares = 0, freedom = (double)shards.count - 1;
    for (size_t i = 0; merged.std_error > 0 && i < shards.count; i++)
        squares += pow(
            (kiln_estimate_of(shards.jobs[i], output)->mean - merged.mean) / merged.std_error, 2);
    return squares / (double)shards.count > freedom + 6 * sqrt(2 * freedom) + 12;
}

static bool warn_of_disagreement(FinishedMonteCarloShards shards, json_t *warnings) {
    bool is_scalar = json_is_number(json_object_get(json_array_get(shards.answers, 0), "mean"));
    for (size_t output = 0; kiln_estimate_of(*shards.jobs, output); output++) {
        if (!disagree_on(shards, output))
            continue;
        const char *name = kiln_estimate_of(*shards.jobs, output)->name;
        json_auto_t *warning =
            json_pack("{ss ss}", "code", "few_effective_samples", "detail",
                      "The shards differ by more than their errors allow, so some have missed "
                      "something. Take more samples, or fewer shards.");
        if ((!is_scalar &&
             !json_put(warning, "output",
                       name ? json_string(name) : json_integer((json_int_t)output))) ||
            (!list_contains(warnings, warning) && !json_push(warnings, json_incref(warning))))
            return false;
    }
    return true;
}

static json_t *warnings_of(FinishedMonteCarloShards shards,
                           const ShardMergeSeedAndTolerance *settings) {
    json_auto_t *warnings = json_array();
    size_t i, j;
    json_t *answer, *own;
    json_array_foreach (shards.answers, i, answer) {
        json_array_foreach (json_object_get(answer, "warnings"), j, own) {
            json_auto_t *warning = warning_for_all(shards, own);
            if (!list_contains(warnings, warning) && !json_push(warnings, json_incref(warning)))
                return NULL;
        }
    }
    if (!warn_of_disagreement(shards, warnings))
        return NULL;
    if (settings->has_tolerance && !has_met_tolerance(shards, settings) &&
        !json_push(warnings, json_pack("{ss ss}", "code", "tolerance_not_met", "detail",
                                       "The samples or the time ran out before the error was known "
                                       "to be as small as asked.")))
        return NULL;
    return json_incref(warnings);
}

// Returns the string `member` if every shard's answer has the same value for it, and otherwise
// "mixed".
static const char *common_value(FinishedMonteCarloShards shards, const char *member) {
    const char *first = json_string_at(json_array_get(shards.answers, 0), member);
    for (size_t i = 1; i < shards.count; i++)
        if (strcmp(first, json_string_at(json_array_get(shards.answers, i), member)) != 0)
            return "mixed";
    return first;
}

static const char *why_stopped(FinishedMonteCarloShards shards,
                               const ShardMergeSeedAndTolerance *settings) {
    if (has_any_stopped_on("timeout", shards.jobs, shards.count))
        return "timeout";
    return settings->has_tolerance && has_met_tolerance(shards, settings) ? "tolerance" : "samples";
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

char *merged_answer(const kiln_job *const *jobs, size_t count,
                    const ShardMergeSeedAndTolerance *settings) {
    json_auto_t *answers = json_array();
    for (size_t i = 0; i < count; i++)
        if (!json_push(answers, summary_of(jobs[i])))
            return NULL;
    FinishedMonteCarloShards shards = {jobs, count, answers};
    json_auto_t *merged = json_pack(
        "{so so so sI sI ss ss so ss ss sO}", "mean", per_output(shards, mean_of), "std_error",
        per_output(shards, error_of), "ci95", per_output(shards, interval_of), "samples",
        (json_int_t)merged_estimate(jobs, count, 0).samples, "seed", (json_int_t)settings->seed,
        "method", common_value(shards, "method"), "stopped", why_stopped(shards, settings),
        "warnings", warnings_of(shards, settings), "backend", common_value(shards, "backend"),
        "device", common_value(shards, "device"), "shards", answers);
    return merged ? json_text(merged) : NULL;
}
