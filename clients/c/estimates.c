#include "clients/c/estimates.h"

#include <math.h>
#include <stdlib.h>

#include "protocol/json/json.h"

void estimates_clear(EstimateList *estimates) {
    free(estimates->items);
    json_decref(estimates->json);
    *estimates = (EstimateList){0};
}

static uint64_t count_at(const json_t *object, const char *key) {
    return (uint64_t)fmin(fmax(json_number_at(object, key), 0), 0x1p63);
}

// Returns one formula output's entry in `member` of a Monte Carlo response. Like `mean`, each
// member is a number, a list or an object.
static const json_t *statistic_of(const json_t *json, const char *member, size_t index,
                                  const char *name) {
    const json_t *all = json_object_get(json, member);
    if (name)
        return json_object_get(all, name);
    return json_is_array(json_object_get(json, "mean")) ? json_array_get(all, index) : all;
}

static const char *warning_of(const json_t *json, size_t index, const char *name) {
    size_t i;
    const json_t *warning;
    json_array_foreach (json_object_get(json, "warnings"), i, warning) {
        const json_t *output = json_object_get(warning, "output");
        if (!output || (name ? !strcmp(json_string_at(warning, "output"), name)
                             : json_to_number(output) == (double)index))
            return json_string_at(warning, "detail");
    }
    return NULL;
}

static kiln_estimate estimate_of(const json_t *json, size_t index, const char *name) {
    const json_t *interval = statistic_of(json, "ci95", index, name);
    return (kiln_estimate){.name = name,
                           .mean = json_to_number(statistic_of(json, "mean", index, name)),
                           .std_error =
                               json_to_number(statistic_of(json, "std_error", index, name)),
                           .low = json_to_number(json_array_get(interval, 0)),
                           .high = json_to_number(json_array_get(interval, 1)),
                           .samples = count_at(json, "samples"),
                           .seed = count_at(json, "seed"),
                           .warning = warning_of(json, index, name)};
}

bool estimates_read(EstimateList *estimates, json_t *json, ClientErrorStorage *report) {
    json_t *means = json_object_get(json, "mean");
    size_t count = json_is_object(means)  ? json_object_size(means)
                   : json_is_array(means) ? json_array_size(means)
                                          : means != NULL;
    estimates_clear(estimates);
    if (count && !(estimates->items = calloc(count, sizeof *estimates->items)))
        return report_no_memory(report);
    estimates->count = count;
    estimates->json = json_incref(json);
    // The JSON iterator `member` is NULL unless the formula's outputs have names.
    void *member = json_object_iter(means);
    for (size_t i = 0; i < count; i++, member = json_object_iter_next(means, member))
        estimates->items[i] = estimate_of(json, i, json_object_iter_key(member));
    return true;
}
