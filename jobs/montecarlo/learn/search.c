#include "jobs/montecarlo/learn/search.h"

#include "base/cleanup.h"
#include "base/size.h"

enum {
    MIN_PILOT = 512,
    // Tail-component samples of each draw that it takes to see how an output ends in that draw's
    // tails.
    PROBES_OF_A_DRAW = 150,
    // Those that it takes to meet, 199 times in 200, a count that is above 0 once in 10^8 samples.
    PROBES_OF_A_COUNT = 32,
    // How many draws the tail component starts with, if the formula has no bound on its draws.
    FIRST_TAIL_DRAWS = 16,
    // The most pilot runs that refine the mixture once no outcome is left to approach.
    MAX_SETTLING = 12,
    // With more draws, the weights of corner scouts would say nothing.
    MAX_DRAWS_OF_A_CORNER = 48,
    MANY_CONDITIONS = 6,
    FITS_OF_AN_OUTLIER = 4,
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

static bool any_concentrated(const RareEventSearch *search) {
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
            return any_concentrated(search);
    return false;
}

bool search_may_matter(const RareEventSearch *search) {
    return any_flat(search) || any_concentrated(search);
}

// Whether a loop has an item whose limit no sample has passed, which may lie where only the tail
// component steers.
static bool has_unmet_late_limit(const RareEventSearch *search) {
    const ProposalMixture *mixture = search_mixture(search);
    bool may_be_late = mixture->tail_draws > mixture->dimensions || search->draws.varies;
    for (int i = 0; may_be_late && i < search->targets.count; i++)
        if (search->targets.items[i].goal == GOAL_HARDEST &&
            target_is_open(&search->targets.items[i]) && search->targets.items[i].closest <= 0)
            return true;
    return false;
}

// Whether the tail component should get more samples, because an output seems to grow without bound
// in some draw's tail, or because a rare count or limit may hide among common ones (outliers.h).
static bool wants_probes(const RareEventSearch *search) {
    if (search->probes >= PROBES_OF_A_DRAW || search_mixture(search)->tail_share == 0)
        return false;
    if (search->probes < PROBES_OF_A_COUNT &&
        (has_count_in_a_loop(search->targets.program) || has_unmet_late_limit(search)))
        return true;
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        const PilotRunOutputStatistics *summary = &search->findings[output].summary;
        if (summary->largest > 100 * summary->mass && !summary->is_capped)
            return true;
    }
    return false;
}

// Whether failure biasing (faults.h) may change the estimate. A combination of faults may add to an
// output that looks ordinary, so any rare outcome is reason enough.
static bool faults_may_matter(const RareEventSearch *search) {
    return targets_met_rare_outcome(&search->targets) || search_may_matter(search);
}

bool search_wants_faults(const RareEventSearch *search) {
    return faults_are_several(&search->faults, &search->targets) && !search->exploration_disabled &&
           faults_may_matter(search);
}

bool search_wants_severity(const RareEventSearch *search, const RareEventSearchTarget *target,
                           int pilots) {
    return target->state == TARGET_REACHED && target->is_followed && target->goal != GOAL_OUTLIER &&
           target->severity_pilots < pilots && search->has_amounts &&
           !search->has_dropped_severity && search_mixture(search)->tail_share > 0;
}

// Whether a formula has so many separate conditions that they may never all hold, though each is
// common.
static bool has_many_conditions(const RareEventSearchTargets *targets) {
    int count = 0;
    for (int i = 0; i < targets->once_count / 2; i++)
        count += may_jump(targets->program->comparisons[i].kind) && goes_both_ways(targets, i);
    return count >= MANY_CONDITIONS;
}

bool search_wants_corners(const RareEventSearch *search) {
    const ProposalMixture *mixture = search_mixture(search);
    const FormulaProgram *program = search->targets.program;
    return (program->choice_count > 1 || has_count_in_a_loop(program) ||
            has_many_conditions(&search->targets)) &&
           mixture->tail_draws <= MAX_DRAWS_OF_A_CORNER && search->has_amounts &&
           !search->has_tried_corners && mixture->reach == FULL_REACH;
}

// Whether the mixture is to be fitted to outputs that have not varied yet. A few more pilot runs
// may meet the flank of a needle-like peak.
static bool awaits_a_first_hit(const RareEventSearch *search) {
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        if (search->findings[output].summary.mass > 0)
            return false;
    return search->fits_mass && search->pilots < MAX_SETTLING;
}

bool search_wants_rivals(const RareEventSearch *search) {
    return search->fits_mass && !search->exploration_disabled &&
           rival_peaks_are_open(&search->rivals);
}

bool search_may_lack_a_peak(const RareEventSearch *search) {
    bool is_untried = search->fits_mass && search->rivals.stage == RIVALS_WAITING;
    return (is_untried || rival_peaks_lack_leads(&search->rivals)) &&
           !targets_met_rare_outcome(&search->targets);
}

// The first fit to an outlier has only a few samples, and its weights may be far too small.
static bool is_unsettled_outlier(const RareEventSearchTarget *target) {
    return target->goal == GOAL_OUTLIER && target->is_followed && target->hits > 0 &&
           target->fits < FITS_OF_AN_OUTLIER;
}

bool search_wants_pilot(const RareEventSearch *search) {
    if (search_wants_corners(search) || search_wants_rivals(search) || awaits_a_first_hit(search))
        return true;
    for (int i = 0; i < search->targets.count; i++)
        if (search_wants_severity(search, &search->targets.items[i], 1) ||
            is_unsettled_outlier(&search->targets.items[i]))
            return true;
    if (search_wants_faults(search) && search->fault_pilots < 2)
        return true;
    if (!search->pilots || targets_can_climb(&search->targets) || wants_probes(search) ||
        search->is_two_sided != search->covers_both_sides)
        return true;
    if (!search->fits_mass || !any_concentrated(search) || search->settled >= MAX_SETTLING)
        return false;
    bool rests_on_few = false;
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        rests_on_few |= search->findings[output].summary.rests_on_few;
    return search->settled < 2 || rests_on_few || fabs(search->last_gain) > 0.15;
}

static void summarize_outputs(RareEventSearch *search) {
    double gains = 0, gainers = 0;
    for (uint32_t output = 0; output < search->slice.outputs; output++) {
        OutputTailStatistics *findings = &search->findings[output];
        if (!search->pilots)
            findings_start(findings, &search->pilot, output);
        PilotRunOutputStatistics before = findings->summary, *now = &findings->summary;
        *now = pilot_summarize(&search->pilot, output, findings->centre);
        search->proposal[output].baseline = now->baseline;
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
    if (faults_may_matter(search) &&
        !faults_update(&search->faults, &search->targets, pilot, mixture, error))
        return false;
    MaxReachableZScores reach = {mixture->reach,
                                 search->targets.program->single ? FLOAT_REACH : FULL_REACH};
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        findings_update(&search->findings[output], pilot, output, reach, rarities);
    // With no bound on the draws, the first run may have probed only the earliest.
    if (search->pilots++ || MIN(pilot_most_draws(pilot), MAX_TAIL_DRAWS) <= mixture->tail_draws)
        search->probes += (double)pilot->count * mixture->tail_share / mixture->tail_draws;
    search->fits_mass |= search_found_event(search);
    return rival_peaks_update(&search->rivals, pilot, mixture, search->findings, error);
}
