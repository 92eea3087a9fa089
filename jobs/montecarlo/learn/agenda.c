// Decides whether the rare-event search needs another pilot run, and what that run is to try.
#include "jobs/montecarlo/learn/search.h"

enum {
    // Tail-component samples of each draw that it takes to see how an output ends in that draw's
    // tails.
    PROBES_OF_A_DRAW = 150,
    // Those that it takes to meet, 199 times in 200, a count that is above 0 once in 10^8 samples.
    PROBES_OF_A_COUNT = 32,
    // The most pilot runs that refine the mixture once no outcome is left to approach.
    MAX_SETTLING = 12,
    // With more draws, the weights of corner scouts would say nothing.
    MAX_DRAWS_OF_A_CORNER = 48,
    MANY_CONDITIONS = 6,    // see has_many_conditions
    FITS_OF_AN_OUTLIER = 4, // see is_unsettled_outlier
};

// Whether no sample has had some count, or passed some limit, which may lie where only the tail
// component steers.
static bool has_unmet_late_limit(const RareEventSearch *search) {
    const ProposalMixture *mixture = search_mixture(search);
    bool may_be_late = mixture->tail_draws > mixture->dimensions || search->draws.varies;
    for (int i = 0; may_be_late && i < search->targets.count; i++)
        if (target_is_an_item(&search->targets, &search->targets.items[i]) &&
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

bool search_wants_faults(const RareEventSearch *search) {
    return faults_are_several(&search->faults, &search->targets) && !search->exploration_disabled &&
           search_faults_may_matter(search);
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
    return (is_untried || rival_peaks_lack_leads(&search->rivals) ||
            rival_peaks_are_many(&search->rivals)) &&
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
    if (!search->fits_mass || !search_has_concentrated_output(search) ||
        search->settled >= MAX_SETTLING)
        return false;
    bool rests_on_few = false;
    for (uint32_t output = 0; output < search->slice.outputs; output++)
        rests_on_few |= search->findings[output].summary.rests_on_few;
    return search->settled < 2 || rests_on_few || fabs(search->last_gain) > 0.15;
}
