#include "jobs/montecarlo/warnings.h"

#include "base/size.h"
#include "jobs/montecarlo/blind_branches.h"
#include "jobs/montecarlo/unseen_outcomes.h"
#include "protocol/json/json.h"

const char *failure_text(SampleFailureReason reason) {
    static const char *const texts[] = {
        [FAILED_NOT_FINITE] = "ended in NaN or infinity. Look for a division by 0, a log or sqrt "
                              "of a negative number or of a draw that was rounded to 0, or an "
                              "overflow, as of a very heavy tail. An infinite `over` reaches "
                              "huge values, so write exp(-x) rather than dividing by exp(x)",
        [FAILED_INDEX] = "indexed outside a list, or by a fraction",
        [FAILED_RANGE] = "gave range a fraction, or a step of 0",
        [FAILED_EMPTY] = "took the min or max of nothing. Give it a default=0",
        [FAILED_DRAW] = "gave a draw impossible arguments, such as a negative scale, low above "
                        "high, a probability above 1, or a count over 2**53",
        [FAILED_STEPS] = "took over a million steps (loop iterations and calls)",
        [FAILED_TOO_SLOW] =
            "ran for over half of the daemon's --hang-timeout. Give a sample less to do",
    };
    return texts[reason];
}

// Appends a warning, with `value` under `key` unless `key` is NULL. Takes over the references to
// `detail` and `value`.
static bool warn(json_t *warnings, const char *code, json_t *detail, const char *key,
                 json_t *value) {
    json_auto_t *kept = value, *entry = json_pack("{ss so}", "code", code, "detail", detail);
    return (!key || json_put(entry, key, json_incref(kept))) &&
           json_push(warnings, json_incref(entry));
}

// A warning suggests `method=auto` only if the request named a method other than `auto` or `rare`.
static const char *advice_on_method(const MonteCarloEstimationState *estimator) {
    SamplingMethod method = estimator->method;
    return method == METHOD_AUTO || method == METHOD_RARE
               ? "Take more samples."
               : "Take more samples, or try method=auto, which steers towards rare events.";
}

// Adds the warnings about `count` results from `first` on, each warning at most once. `output`
// names those results, and is NULL if they are the whole answer.
static bool warn_of_results(const MonteCarloEstimationState *estimator, int first, int count,
                            json_t *output, json_t *warnings) {
    struct {
        const char *code, *text, *advice;
        bool applies;
    } rows[] = {
        {"undefined", "A statistic has no finite value.",
         "Perhaps no sample met a `given`, or arithmetic on statistics divided by 0."},
        {"no_variation", "Every sample gave the same value.", "A rare event may have been missed."},
        {"heavy_tail",
         "So much lies in the farthest draws that the mean may be infinite, or beyond their reach.",
         estimator->formula.program->single
             ? "Use dtype=float64, whose draws reach much farther."
             : "Look for a division by nearly 0, or a distribution with a very long tail. Scale "
               "the variable of an infinite `over` so that what matters lies near 1."},
        {"few_effective_samples",
         "A handful of samples carry the sum, so the mean may be off by far more than its error.",
         advice_on_method(estimator)}};
    for (int result = first; result < first + count; result++) {
        Estimate estimate = estimator_result(estimator, result);
        bool is_undefined = estimator->results && !isfinite(estimate.mean);
        rows[0].applies |= is_undefined;
        rows[1].applies |= !estimate.varied && !is_undefined;
        rows[2].applies |= estimate.varied && estimate.has_heavy_tail;
        rows[3].applies |= estimate.varied && estimate.rests_on_few;
    }
    for (size_t i = 0; i < LENGTH(rows); i++)
        if (rows[i].applies &&
            !warn(warnings, rows[i].code, json_sprintf("%s %s", rows[i].text, rows[i].advice),
                  output ? "output" : NULL, json_incref(output)))
            return false;
    return true;
}

// A warning's `output` is a dict's key, or a list's index.
static bool warn_of_outputs(const MonteCarloEstimationState *estimator, json_t *warnings) {
    const Formula *formula = &estimator->formula;
    if (!formula->names && !formula->shape.lengths[0])
        return warn_of_results(estimator, 0, 1, NULL, warnings);
    for (int i = 0, first = 0; first < formula->shape.count; i++) {
        int count = formula->names ? MAX(formula->shape.lengths[i], 1) : 1;
        json_auto_t *output = formula->names
                                  ? json_incref(json_array_get(formula->names, (size_t)i))
                                  : json_integer(i);
        if (!output || !warn_of_results(estimator, first, count, output, warnings))
            return false;
        first += count;
    }
    return true;
}

static bool warn_of_branches(const MonteCarloEstimationState *estimator, json_t *warnings) {
    for (int line = 0; (line = next_unseen_line(estimator, line)) < INT_MAX;) {
        json_t *detail = json_sprintf(
            "A comparison, a count or a bend on line %d went the same way in every sample, "
            "but came so near the other way that it may move the answer. %s",
            line, advice_on_method(estimator));
        if (!warn(warnings, "unseen_branch", detail, "line", json_integer(line)))
            return false;
    }
    return true;
}

static bool warn_of_lost_windows(const MonteCarloEstimationState *estimator, json_t *warnings) {
    const RareEventSearch *search = &estimator->search;
    bool is_steered = is_adaptive(estimator_best_run(estimator)->slice.method);
    for (int i = 0; i < search->targets.once_count; i++) {
        const RareEventSearchTarget *target = &search->targets.items[i];
        const char *cause = is_steered ? search_why_windows_lost(search, target) : NULL;
        if (!cause && target->lost_probability > 0 &&
            may_move_an_output(estimator, target->lost_probability))
            cause = "Plain samples come near it more often than the part that was found explains. "
                    "Widen the window and scale the answer down, or draw the compared difference "
                    "itself.";
        if (!cause)
            continue;
        int line = estimator->formula.program->comparisons[target->comparison].line;
        json_t *detail = json_sprintf("A comparison on line %d has its rare outcome in a narrow "
                                      "window, and the mean may lack others like it. %s",
                                      line, cause);
        return warn(warnings, "unseen_branch", detail, "line", json_integer(line));
    }
    return true;
}

static bool names_line(const void *warnings, int line) {
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_integer_value(json_object_get(json_array_get(warnings, i), "line")) == line)
            return true;
    return false;
}

static bool warn_of_blind_branch(const MonteCarloEstimationState *estimator, json_t *warnings) {
    BlindBranch branch = find_blind_branch(estimator, names_line, warnings);
    if (!branch.line)
        return true;
    json_t *detail = json_sprintf("On line %d, %s", branch.line, branch.reason);
    return warn(warnings, "unseen_branch", detail, "line", json_integer(branch.line));
}

static bool warn_of_steering(uint32_t cause, json_t *warnings) {
    json_t *detail =
        json_sprintf("Samples were not steered, so a rare event may have been missed: one that was "
                     "steered towards it %s.",
                     failure_text(FAILURE_REASON(cause)));
    return warn(warnings, "steering_failed", detail, FAILURE_LINE(cause) ? "line" : NULL,
                json_integer(FAILURE_LINE(cause)));
}

json_t *estimator_warnings(const MonteCarloEstimationState *estimator) {
    json_auto_t *warnings = json_array();
    bool is_whole =
        warn_of_branches(estimator, warnings) && warn_of_lost_windows(estimator, warnings) &&
        warn_of_blind_branch(estimator, warnings) &&
        (!estimator->steering_failure || warn_of_steering(estimator->steering_failure, warnings)) &&
        warn_of_outputs(estimator, warnings);
    if (is_whole && estimator->budget.has_tolerance && !estimator->met_tolerance)
        is_whole = warn(warnings, "tolerance_not_met",
                        json_string("The samples or the time ran out before the error was known to "
                                    "be as small as asked."),
                        NULL, NULL);
    return is_whole ? json_incref(warnings) : NULL;
}
