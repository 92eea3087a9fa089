#include "jobs/montecarlo/answer.h"

#include "jobs/montecarlo/warnings.h"
#include "protocol/json/json.h"

const char *const method_names[] = {"plain", "sobol", "vegas", "rare", "auto", NULL};

bool has_estimate(const MonteCarloEstimationState *estimator) {
    return estimator_best_run(estimator)->done > 0;
}

// Progress is the larger of the share of the sample budget spent and the share of the samples that
// the tolerance needs. The standard error falls as 1 / sqrt(samples), so the latter is (tolerance /
// error)^2 for the worst output.
double estimator_progress(const MonteCarloEstimationState *estimator) {
    bool can_tell = estimator->budget.has_tolerance && estimator->stage == STAGE_ESTIMATE &&
                    estimator->run.done;
    double toward_tolerance = INFINITY;
    for (uint32_t output = 0; can_tell && output < estimator->slice.outputs; output++) {
        Estimate estimate = estimator_output(estimator, output);
        double ratio = tolerance_for(&estimator->budget, estimate.mean) / estimate.std_error;
        toward_tolerance =
            estimate.varied ? fmin(toward_tolerance, ratio * ratio) : toward_tolerance;
    }
    double spent = (double)estimator_samples(estimator) / (double)estimator->budget.samples;
    return fmin(fmax(spent, isinf(toward_tolerance) ? 0 : toward_tolerance), 1);
}

static json_t *mean_of(Estimate estimate) {
    return json_from_double(estimate.mean);
}

static json_t *error_of(Estimate estimate) {
    return json_from_double(estimate.std_error);
}

static json_t *interval_of(Estimate estimate) {
    double half_width = estimate.critical_value * estimate.std_error;
    return json_pack("[oo]", json_from_double(estimate.mean - half_width),
                     json_from_double(estimate.mean + half_width));
}

// Returns `figure` of each output's estimate as a JSON number, list or object, whichever the
// formula's result is.
static json_t *per_output(const MonteCarloEstimationState *estimator, json_t *(*figure)(Estimate)) {
    const json_t *names = estimator->formula.names;
    if (estimator->formula.is_scalar)
        return figure(estimator_output(estimator, 0));
    json_auto_t *all = names ? json_object() : json_array();
    for (uint32_t output = 0; output < estimator->slice.outputs; output++) {
        json_t *value = figure(estimator_output(estimator, output));
        if (!(names ? json_put(all, json_string_value(json_array_get(names, output)), value)
                    : json_push(all, value)))
            return NULL;
    }
    return json_incref(all);
}

json_t *history_entry(const MonteCarloEstimationState *estimator) {
    return json_pack("{sI so so}", "samples", (json_int_t)estimator_samples(estimator), "mean",
                     per_output(estimator, mean_of), "std_error", per_output(estimator, error_of));
}

static json_t *history_of(const MonteCarloEstimationState *estimator) {
    json_auto_t *history = json_copy(estimator->history);
    bool is_current = estimator->stage >= STAGE_ESTIMATE && estimator->run.done &&
                      estimator->points_in_history == estimator->run.done;
    return is_current || json_push(history, history_entry(estimator)) ? json_incref(history) : NULL;
}

json_t *estimator_answer(const MonteCarloEstimationState *estimator) {
    const char *stopped = estimator->met_tolerance         ? "tolerance"
                          : estimator->stage == STAGE_DONE ? "samples"
                                                           : "timeout";
    return json_pack(
        "{so so so sI sI ss ss so so}", "mean", per_output(estimator, mean_of), "std_error",
        per_output(estimator, error_of), "ci95", per_output(estimator, interval_of), "samples",
        (json_int_t)estimator_samples(estimator), "seed", (json_int_t)estimator->slice.seed,
        "method", method_names[estimator_best_run(estimator)->slice.method], "stopped", stopped,
        "warnings", estimator_warnings(estimator), "history", history_of(estimator));
}
