#include "kernels/montecarlo/learn/search.h"

#include "base/cleanup.h"
#include "base/size.h"
#include "kernels/montecarlo/learn/fit.h"

enum {
    TARGET_COMPONENTS = 13,
    MASS_COMPONENTS = MAX_COMPONENTS - TARGET_COMPONENTS - SCOUTS,
    MAX_MASS_FITS = 4,
    PROBES_OF_A_DRAW = 150, // samples of the tail component that show how its mass ends
    FIRST_TAIL_DRAWS = 16,                  // where the formula has no bound on its draws
    MAX_SETTLING = 12,                      // pilots
    // The front draws elites again on its event loop, so their scores are bounded, for each pilot.
    MAX_SCORES = 1 << 18,
    MIN_ELITES_PICKED = 96,
    MAX_ELITES_PICKED = 1024,
};

#define SHORT_REACH 5.5 // one plain draw in fifty million goes farther
#define FLOAT_REACH 5.3 // the score of the last float below 1
#define TAIL_SHARE 0.125

// An outcome less likely than this is not looked for, unless an output may consist of it.
#define NEGLIGIBLE 1e-15
#define NEGLIGIBLE_ALONE 1e-60

size_t search_proposal_bytes(const Slice *slice, uint32_t components) {
    return slice->outputs * sizeof(OutputScale) + sizeof(Mixture) +
           components * component_bytes(slice->dimensions);
}

bool search_start(Search *search, const Program *program, Error *error) {
    uint32_t dimensions = search->slice.dimensions;
    memset(search->proposal, 0, search_proposal_bytes(&search->slice, 0));
    *search_mixture(search) =
        (Mixture){.plain_share = 1,
                  .reach = FULL_REACH,
                  .tail_draws = isinf(program->draws) ? FIRST_TAIL_DRAWS : MAX(dimensions, 1),
                  .dimensions = dimensions};
    search->targets.program = program;
    search->findings = calloc(search->slice.outputs, sizeof(Findings));
    return search->findings || fail_no_memory(error);
}

void search_release(Search *search) {
    free(search->findings);
}

bool search_is_exploring(const Search *search, int component) {
    return component == COMPONENT_TAIL ||
           component >= (int)(search_mixture(search)->count - search->scouts);
}

void search_explore_less(Search *search, int component) {
    Mixture *mixture = search_mixture(search);
    if (component != COMPONENT_TAIL) {
        search->has_lost_scouts = true;
        for (; search->scouts; search->scouts--)
            mixture->plain_share += mixture->shares[--mixture->count];
    } else if (mixture->reach > SHORT_REACH) {
        mixture->reach = SHORT_REACH;
    } else {
        mixture->plain_share += mixture->tail_share;
        mixture->tail_share = 0;
    }
}

static bool any_concentrated(const Search *search) {
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        if (is_concentrated(&search->findings[output].summary))
            return true;
    return false;
}

static bool any_climbing(const Search *search) {
    for (int i = 0; i < search->targets.count; i++)
        if (target_can_climb(&search->targets.items[i]))
            return true;
    return false;
}

bool search_found_event(const Search *search) {
    for (int i = 0; search->pilot.count && i < search->targets.count; i++)
        if (search->targets.items[i].probability > 0)
            return any_concentrated(search);
    return false;
}

bool search_may_matter(const Search *search) {
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        if (search->findings[output].summary.mass == 0)
            return true;
    return any_concentrated(search);
}

// An output that grows without bound in some draw's tail needs enough samples there.
static bool wants_probes(const Search *search) {
    if (search->probes >= PROBES_OF_A_DRAW || search_mixture(search)->tail_share == 0)
        return false;
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        const Summary *summary = &search->findings[output].summary;
        if (summary->largest > 100 * summary->mass && !summary->is_capped)
            return true;
    }
    return false;
}

bool search_wants_pilot(const Search *search) {
    if (!search->pilots || any_climbing(search) || wants_probes(search))
        return true;
    if (!search->fits_mass || !any_concentrated(search) || search->settled >= MAX_SETTLING)
        return false;
    bool rests_on_few = false;
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        rests_on_few |= search->findings[output].summary.rests_on_few;
    return search->settled < 2 || rests_on_few || fabs(search->last_gain) > 0.15;
}

// Returns the probability below which an outcome is not worth looking for.
static double summarize_outputs(Search *search) {
    double negligible = NEGLIGIBLE, gains = 0, gainers = 0;
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        Findings *findings = &search->findings[output];
        if (!search->pilots)
            findings_start(findings, &search->pilot, output);
        Summary before = findings->summary, *now = &findings->summary;
        *now = pilot_summarize(&search->pilot, output, findings->centre);
        search->proposal[output].baseline = now->baseline;
        if (now->mass == 0 || concentration_of(now) > 1e-3 / NEGLIGIBLE)
            negligible = NEGLIGIBLE_ALONE;
        if (is_concentrated(now) && before.deviation > 0 && now->deviation > 0) {
            gains += log(before.deviation / before.mass) - log(now->deviation / now->mass);
            gainers++;
        }
    }
    search->last_gain = gains / larger(gainers, 1);
    return negligible;
}

bool search_absorb(Search *search, const Run *run, Error *error) {
    Pilot *pilot = &search->pilot;
    pilot_finish(pilot, run);
    AUTO_FREE double *rarities = malloc(pilot->count * sizeof *rarities);
    if (!rarities)
        return fail_no_memory(error);
    if (!targets_update(&search->targets, pilot, summarize_outputs(search), rarities, error))
        return false;
    const Mixture *mixture = search_mixture(search);
    Reach reach = {mixture->reach,
                   search->targets.program->single ? FLOAT_REACH : FULL_REACH};
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        findings_update(&search->findings[output], pilot, output, reach, rarities);
    search->pilots++;
    search->probes += (double)pilot->count * mixture->tail_share / mixture->tail_draws;
    search->fits_mass |= search_found_event(search);
    return true;
}

// Targets that are still climbing come first. Returns how many are served.
static uint32_t serve_targets(Targets *targets) {
    uint32_t served = 0;
    for (Target *target = targets->items; target < targets->items + targets->count; target++)
        served += target->is_served = served < TARGET_COMPONENTS && target_can_climb(target);
    for (Target *target = targets->items; target < targets->items + targets->count; target++)
        if (served < TARGET_COMPONENTS && target->state == TARGET_REACHED)
            served += target->is_served = true;
    return served;
}

// Each of these outputs counts alike, whatever its size.
static void mass_importances(const Search *search, const uint32_t *outputs, uint32_t count,
                             double *importances) {
    const Pilot *pilot = &search->pilot;
    memset(importances, 0, pilot->count * sizeof *importances);
    for (const uint32_t *output = outputs; output < outputs + count; output++) {
        const Findings *findings = &search->findings[*output];
        for (size_t i = 0; i < pilot->count; i++)
            importances[i] += fabs(pilot_value(pilot, i, *output) - findings->centre) *
                              pilot_record(pilot, i)->weight / findings->summary.mass;
    }
}

// What goes into the making of the next mixture.
typedef struct {
    Mixture *next;
    double *importances;
    size_t elites;    // for each fit
    uint32_t targets; // that are served
    // The outputs whose mass is to be fitted. The plain share serves the others.
    uint32_t outputs[MAX_FORMULA_OUTPUTS], output_count, groups;
} Refit;

static bool add_components(const Search *search, const Refit *refit, uint32_t room, double share,
                           Error *error) {
    CLEANUP(elites_release) Elites elites;
    return elites_pick(&elites, &search->pilot, search_mixture(search), refit->importances,
                       refit->elites, error) &&
           fit_components(refit->next, &elites, room, share, error);
}

// Shares are relative to the 1 that the outputs' mass gets, until share_out.
static bool fit_targets(const Search *search, const Refit *refit, bool is_settling, Error *error) {
    const Targets *targets = &search->targets;
    for (const Target *target = targets->items; target < targets->items + targets->count;
         target++) {
        if (!target->is_served)
            continue;
        target_importances(targets, target, &search->pilot, refit->importances);
        double share = target->state == TARGET_CLIMBING && !is_settling ? 2 : 0.25 / refit->targets;
        if (!add_components(search, refit, TARGET_COMPONENTS / refit->targets, share, error))
            return false;
    }
    return true;
}

// Where the outputs are too many for a fit each, neighbours share one. The scouts go by the fit of
// the most concentrated output.
static bool fit_mass(Search *search, const Refit *refit, Error *error) {
    uint32_t model = 0;
    double highest = 0;
    for (uint32_t group = 0; group < refit->groups; group++) {
        uint32_t first = group * refit->output_count / refit->groups, before = refit->next->count;
        uint32_t end = (group + 1) * refit->output_count / refit->groups;
        mass_importances(search, refit->outputs + first, end - first, refit->importances);
        if (!add_components(search, refit, MASS_COMPONENTS / refit->groups, 1.0 / refit->groups,
                            error))
            return false;
        double concentration = concentration_of(&search->findings[refit->outputs[first]].summary);
        if (refit->next->count > before && concentration > highest) {
            model = before;
            highest = concentration;
        }
    }
    search->scouts = highest > 0 && !search->has_lost_scouts ? SCOUTS : 0;
    if (search->scouts)
        add_scouts(refit->next, model, refit->next->tail_draws, 0.3);
    return true;
}

static void plan_refit(Search *search, Refit *refit) {
    for (uint32_t output = 0; search->fits_mass && output < search->slice.outputs; output++)
        if (is_concentrated(&search->findings[output].summary))
            refit->outputs[refit->output_count++] = output;
    refit->groups = MIN(refit->output_count, MAX_MASS_FITS);
    refit->targets = serve_targets(&search->targets);
    size_t elites = MAX_SCORES / refit->next->tail_draws / MAX(refit->targets + refit->groups, 1);
    refit->elites = MIN(MAX(elites, MIN_ELITES_PICKED), MAX_ELITES_PICKED);
}

// With half of the samples plain, no output's error is over 1.5 times that of plain sampling (Owen
// and Zhou 2000). A lone output needs less, since it is steered only if that helps it.
static void share_out(Mixture *mixture, uint32_t outputs, bool has_tail) {
    double total = 0;
    for (uint32_t i = 0; i < mixture->count; i++)
        total += mixture->shares[i];
    mixture->tail_share = !has_tail ? 0 : mixture->count ? TAIL_SHARE : 0.5;
    mixture->plain_share = !mixture->count ? 1 - mixture->tail_share : outputs > 1 ? 0.5 : 0.25;
    for (uint32_t i = 0; i < mixture->count; i++)
        mixture->shares[i] *= (1 - mixture->plain_share - mixture->tail_share) / total;
}

static uint32_t most_draws(const Pilot *pilot) {
    uint32_t most = 1;
    for (size_t i = 0; i < pilot->count; i++)
        most = MAX(most, pilot_record(pilot, i)->draws);
    return MIN(most, RARE_DIMENSIONS);
}

bool search_prepare(Search *search, uint64_t pilots_left, Error *error) {
    Mixture *mixture = search_mixture(search);
    if (!search->pilots) {
        share_out(mixture, search->slice.outputs, true);
        return true;
    }
    size_t head = search->slice.outputs * sizeof(OutputScale);
    AUTO_FREE Mixture *next = malloc(search_proposal_bytes(&search->slice, MAX_COMPONENTS) - head);
    AUTO_FREE double *importances = malloc(search->pilot.count * sizeof *importances);
    if (!next || !importances)
        return fail_no_memory(error);
    *next = (Mixture){.reach = mixture->reach,
                      .tail_draws = most_draws(&search->pilot),
                      .dimensions = mixture->dimensions};
    Refit refit = {next, importances};
    plan_refit(search, &refit);
    if (!fit_targets(search, &refit, pilots_left <= 2, error) || !fit_mass(search, &refit, error))
        return false;
    share_out(next, search->slice.outputs, mixture->tail_share > 0);
    memcpy(mixture, next, search_proposal_bytes(&search->slice, next->count) - head);
    search->settled = any_climbing(search) ? 0 : search->settled + 1;
    return true;
}
