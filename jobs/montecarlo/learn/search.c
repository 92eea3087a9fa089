#include "jobs/montecarlo/learn/search.h"

#include "base/cleanup.h"
#include "base/size.h"

enum {
    MIN_PILOT = 512,
    // How many draws the tail component starts with, if the formula has no bound on its draws.
    FIRST_TAIL_DRAWS = 16,
};

// One plain draw in fifty million has a standard normal score beyond this limit.
#define SHORT_REACH 5.5
#define FLOAT_REACH 5.3 // the standard normal score of the last float below 1

size_t search_proposal_bytes(const MonteCarloSlice *slice, uint32_t components) {
    return slice->outputs * sizeof(SamplerOutputNormalization) + sizeof(ProposalMixture) +
           components * component_bytes(slice->dimensions);
}

bool search_start(RareEventSearch *search, const FormulaProgram *program, MonteCarloSlice slice,
                  uint64_t samples, SharedMemoryLease *lease, Error *error) {
    uint32_t dimensions = slice.dimensions = (uint32_t)fmin(program->draws, RARE_DIMENSIONS);
    slice.method = METHOD_RARE;
    slice.sides = (uint32_t)program->sides_count;
    search->slice = slice;
    search->proposal = lease_take(lease, search_proposal_bytes(&slice, MAX_COMPONENTS), error);
    if (!search->proposal ||
        !pilot_reserve(&search->pilot, &slice, samples, MIN_PILOT, lease, error))
        return false;
    memset(search->proposal, 0, search_proposal_bytes(&search->slice, 0));
    *search_mixture(search) = (ProposalMixture){
        .plain_share = 1,
        .reach = FULL_REACH,
        .tail_draws = isinf(program->draws)
                          ? FIRST_TAIL_DRAWS
                          : (uint32_t)fmax(fmin(program->draws, MAX_TAIL_DRAWS), 1),
        .dimensions = dimensions};
    search->targets.program = program;
    search->findings = calloc(search->slice.outputs, sizeof(OutputTailStatistics));
    return search->findings || fail_no_memory(error);
}

void search_release(RareEventSearch *search) {
    free(search->findings);
}

void search_finish(RareEventSearch *search) {
    RandomOffsetProposalPattern *pattern = &search_mixture(search)->patterns[0];
    if (search->is_two_sided && !search->covers_both_sides && pattern_shifts_several_draws(pattern))
        make_two_sided(pattern);
    search->covers_both_sides = search->is_two_sided;
    search_hedge_lost_windows(search);
}

bool search_is_exploring(const RareEventSearch *search, int component) {
    return (component < 0 && component != COMPONENT_PLAIN) ||
           component >= (int)(search_mixture(search)->count - search->scouts);
}

static void drop_last_scouts(RareEventSearch *search, uint32_t count) {
    ProposalMixture *mixture = search_mixture(search);
    search->scouts -= count;
    search->corner_scouts = 0;
    search->keeps_corners = false;
    while (count--)
        mixture->plain_share += mixture->shares[--mixture->count];
}

static void drop_severity_scouts(RareEventSearch *search) {
    drop_last_scouts(search, search->severity_scouts + search->corner_scouts);
    search->severity_scouts = 0;
    search->has_dropped_severity = true;
}

void search_explore_less(RareEventSearch *search, int component) {
    ProposalMixture *mixture = search_mixture(search);
    int first_corner = (int)(mixture->count - search->corner_scouts);
    if (component >= first_corner) {
        drop_last_scouts(search, search->corner_scouts);
    } else if (component >= first_corner - (int)search->severity_scouts) {
        drop_severity_scouts(search);
    } else if (component != COMPONENT_TAIL) {
        search->exploration_disabled = true;
        mixture->plain_share += mixture->faults_share + mixture->sliding_share;
        mixture->faults_share = mixture->sliding_share = 0;
        drop_severity_scouts(search);
        drop_last_scouts(search, search->scouts);
    } else if (mixture->reach > SHORT_REACH) {
        mixture->reach = SHORT_REACH;
    } else {
        mixture->plain_share += mixture->tail_share;
        mixture->tail_share = 0;
    }
}

bool search_has_concentrated_output(const RareEventSearch *search) {
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        if (is_concentrated(&search->findings[output].summary))
            return true;
    return false;
}

static bool any_flat(const RareEventSearch *search) {
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        const PilotRunOutputStatistics *summary = &search->findings[output].summary;
        if (summary->mass == 0 || concentration_of(summary) > 1e4)
            return true;
    }
    return false;
}

bool search_found_event(const RareEventSearch *search) {
    for (int i = 0; search->pilot.count && i < search->targets.count; i++)
        if (search->targets.items[i].probability > 0 && !search->targets.items[i].is_bend)
            return search_has_concentrated_output(search);
    return false;
}

bool search_may_matter(const RareEventSearch *search) {
    return any_flat(search) || search_has_concentrated_output(search);
}

bool search_faults_may_matter(const RareEventSearch *search) {
    return targets_met_rare_outcome(&search->targets) || search_may_matter(search);
}

static void summarize_outputs(RareEventSearch *search) {
    double gains = 0, gainers = 0;
    search->targets.has_tiny_output = false;
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        OutputTailStatistics *findings = &search->findings[output];
        if (!search->pilots)
            findings_start(findings, &search->pilot, output);
        PilotRunOutputStatistics before = findings->summary, *now = &findings->summary;
        *now = pilot_summarize(&search->pilot, output, findings->centre);
        search->proposal[output].baseline = now->baseline;
        search->targets.has_tiny_output |= now->mass > 0 && now->mass < NEGLIGIBLE;
        if (is_concentrated(now) && before.deviation > 0 && now->deviation > 0) {
            gains += log(before.deviation / before.mass) - log(now->deviation / now->mass);
            gainers++;
        }
    }
    search->last_gain = gains / larger(gainers, 1);
}

static bool has_other_values_than_flags(const PilotRunSampleRecords *pilot) {
    for (size_t i = 0; i < pilot->count; i++)
        for (uint32_t output = 0; output < pilot->slice.outputs; output++)
            if (pilot_value(pilot, i, output) != 0 && pilot_value(pilot, i, output) != 1)
                return true;
    return false;
}

// Whether a tenth of the samples of the `mirror` component had a rare outcome.
static bool mirror_has_event(const RareEventSearch *search, const double *rarities) {
    size_t samples = 0, hits = 0;
    for (size_t i = 0; i < search->pilot.count; i++) {
        bool is_mirrored = pilot_record(&search->pilot, i)->component == (int)search->mirror;
        samples += is_mirrored;
        hits += is_mirrored && rarities[i] < RARE_OUTCOME;
    }
    return 10 * hits > samples;
}

// Adds a target for each group of an output's outliers that `rarities` leaves unexplained, and for
// the far values that severity scouts found.
static bool follow_outliers(RareEventSearch *search, uint32_t output, double *rarities,
                            Error *error) {
    RareEventSearchTargets *targets = &search->targets;
    const PilotRunSampleRecords *pilot = &search->pilot;
    OutlierGoal goal = {output, search->findings[output].centre};
    while (targets->program->has_jumps && targets->outlier_count < MAX_OUTLIER_GOALS &&
           outlier_goal_if_apart(&goal, pilot, rarities))
        if (!targets_add_outlier(targets, pilot, goal, rarities, error))
            return false;
    int first_scout = (int)(search_mixture(search)->count - search->scouts);
    bool is_severe =
        (search->severity_scouts || search->corner_scouts) &&
        targets->outlier_count < MAX_OUTLIER_GOALS &&
        outlier_goal_if_severe(&goal, pilot, first_scout, search->findings[output].summary.mass);
    search->keeps_corners |= is_severe && search->corner_scouts;
    return !is_severe || targets_add_outlier(targets, pilot, goal, rarities, error);
}

bool search_absorb(RareEventSearch *search, const SamplingRunProgress *run, Error *error) {
    PilotRunSampleRecords *pilot = &search->pilot;
    pilot_finish(pilot, run);
    AUTO_FREE double *rarities = malloc(pilot->count * sizeof *rarities);
    if (!rarities)
        return fail_no_memory(error);
    summarize_outputs(search);
    search->has_amounts = search->has_amounts || has_other_values_than_flags(pilot);
    for (size_t i = 1; i < pilot->count; i++)
        search->draws.varies |= pilot_record(pilot, i)->draws != pilot_record(pilot, 0)->draws;
    if (!targets_update(&search->targets, pilot, any_flat(search), rarities, error))
        return false;
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        if (!follow_outliers(search, output, rarities, error))
            return false;
    search->is_two_sided |= search->mirror && mirror_has_event(search, rarities);
    loop_coverage_update(search, rarities);
    const ProposalMixture *mixture = search_mixture(search);
    if (search_faults_may_matter(search) &&
        !faults_update(&search->faults, &search->targets, pilot, mixture, error))
        return false;
    MaxReachableZScores reach = {mixture->reach,
                                 search->targets.program->single ? FLOAT_REACH : FULL_REACH};
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        findings_update(&search->findings[output], pilot, output, reach, rarities);
    // With no bound on the draws, the first run may have probed only the earliest.
    if (search->pilots++ || pilot_tail_draws(pilot) <= mixture->tail_draws)
        search->probes += (double)pilot->count * mixture->tail_share / mixture->tail_draws;
    search->fits_mass |= search_found_event(search);
    return rival_peaks_update(&search->rivals, pilot, mixture, search->findings, error);
}
