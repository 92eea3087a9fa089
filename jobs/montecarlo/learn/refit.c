// Fits the proposal mixture for the rare-event search's next pilot run to the samples of its last.
#include "base/cleanup.h"
#include "base/size.h"
#include "jobs/montecarlo/learn/fit.h"
#include "jobs/montecarlo/learn/scouts.h"
#include "jobs/montecarlo/learn/search.h"
#include "jobs/montecarlo/learn/severity.h"
#include "jobs/montecarlo/learn/stretches.h"

enum {
    TARGET_COMPONENTS = 13,
    MASS_COMPONENTS = MAX_COMPONENTS - TARGET_COMPONENTS - SCOUTS,
    MAX_MASS_FITS = 4,
    // The most normal scores of draws to regenerate from the seed for each pilot run, since that
    // blocks the front's event loop.
    MAX_SCORES = 1 << 18,
    MIN_ELITES_PICKED = 96,
    MAX_ELITES_PICKED = 1024,
    // The most severity scouts in one mixture, and the pilot runs in which an outcome gets one.
    MAX_SEVERITY_SCOUTS = 4,
    SEVERITY_PILOTS = 2,
    // The fewest pilot runs that gather leads to other peaks, and those that are kept for climbing
    // them.
    PILOTS_FOR_LEADS = 4,
    PILOTS_FOR_CLIMBERS = 8,
};

#define TAIL_SHARE 0.125
// What each further pattern adds to the sliding component's relative share.
#define SHARE_OF_A_PATTERN 0.2
#define SHARE_OF_A_SEVERITY_SCOUT 0.3

// Picks the rare outcomes that get components in the next mixture, first those not yet reached, and
// returns their count.
static uint32_t pick_targets(RareEventSearchTargets *targets, uint32_t draws) {
    uint32_t most = MIN(TARGET_COMPONENTS, 2 * MAX_SCORES / MIN_ELITES_PICKED / draws);
    uint32_t followed = 0;
    for (RareEventSearchTarget *target = targets->items; target < targets->items + targets->count;
         target++)
        followed += target->is_followed = followed < most && target_can_climb(target);
    for (RareEventSearchTarget *target = targets->items; target < targets->items + targets->count;
         target++)
        if (followed < most && target->state == TARGET_REACHED)
            followed += target->is_followed = true;
    return followed;
}

// Gives each pilot sample an importance, for picking the elite samples, by its contribution to the
// means of `outputs`, each of which counts alike whatever its size. Values near the median get
// none: unsteered samples cover them, and they would drown the few samples that have found
// something.
static void mass_importances(const RareEventSearch *search, const uint32_t *outputs, uint32_t count,
                             double *importances) {
    const PilotRunSampleRecords *pilot = &search->pilot;
    memset(importances, 0, pilot->count * sizeof *importances);
    for (const uint32_t *output = outputs; output < outputs + count; output++) {
        const OutputTailStatistics *findings = &search->findings[*output];
        double mass = findings->summary.mass, ordinary = fmin(6 * findings->typical_offset, mass);
        for (size_t i = 0; i < pilot->count; i++) {
            double offset = pilot_offset(pilot, i, *output, findings->centre);
            if (offset > ordinary)
                importances[i] += offset * pilot_record(pilot, i)->weight / mass;
        }
    }
}

// The working state while the next proposal mixture is being fitted.
typedef struct {
    ProposalMixture *next;
    double *importances;
    size_t elites;          // the most elite samples for each fit
    uint32_t pattern_start; // the draw at which the sliding pattern was learnt
    uint32_t targets;       // how many rare outcomes get mixture components
    // The outputs that get mixture components fitted to their large values, in `groups` fits.
    // Unsteered samples serve the other outputs.
    uint32_t outputs[MAX_FORMULA_OUTPUTS], output_count, groups;
} ProposalMixtureFitState;

static bool add_components(const RareEventSearch *search, const ProposalMixtureFitState *refit,
                           size_t most_elites, uint32_t room, double share, Error *error) {
    CLEANUP(elites_release) EliteSampleSet elites;
    return elites_pick(&elites, &search->pilot, search_mixture(search), refit->importances,
                       most_elites, error) &&
           fit_components(refit->next, &elites, room, share, error);
}

// Builds the mixture component that aims at several rare outcomes at once. Outcomes that give no
// direction, such as counts, cannot be reached together by small steps. So each draw takes the
// largest shift that any of the single outcomes' components gives it.
static void join_components(const RareEventSearchTargets *targets, ProposalMixture *next,
                            uint32_t joint) {
    for (uint32_t draw = 0; draw < next->dimensions; draw++) {
        DrawProposalDistribution farthest = normal_proposal(0, 1);
        for (const RareEventSearchTarget *part = targets->items;
             part < targets->items + targets->once_count; part++) {
            if (!is_joined(part) || part->first_component == part->end_component)
                continue;
            const DrawProposalDistribution *axis =
                draw_proposal(next, (uint32_t)part->first_component, draw);
            if (fabs(axis->mean) > fabs(farthest.mean) && axis->slope == 0)
                farthest = normal_proposal(axis->mean, axis->scale);
        }
        *draw_proposal(next, joint, draw) = farthest;
    }
}

// Whether a mixture component hardly differs from the formula's own distribution.
static bool is_nearly_plain(const ProposalMixture *mixture, uint32_t component) {
    double distance = 0;
    for (uint32_t draw = 0; draw < mixture->dimensions; draw++) {
        const DrawProposalDistribution *proposal = draw_proposal(mixture, component, draw);
        distance += pow(proposal->mean, 2) + pow(2 * proposal->log_scale, 2);
    }
    return distance < 1;
}

// Whether a mixture component, from `first` on, confines some draw to a narrow window.
static bool pins_a_draw(const ProposalMixture *mixture, uint32_t first) {
    for (uint32_t component = first; component < mixture->count; component++)
        for (uint32_t draw = 0; draw < mixture->dimensions; draw++)
            if (draw_proposal(mixture, component, draw)->scale < PINNED)
                return true;
    return false;
}

// Adds the mixture components for one rare outcome. Until share_out normalizes them, shares are
// relative to the 1 that the components fitted to the outputs get together.
static bool fit_target(const RareEventSearch *search, ProposalMixtureFitState *refit,
                       RareEventSearchTarget *target, bool is_settling, Error *error) {
    int first = (int)refit->next->count;
    if (target->is_followed) {
        bool is_climbing = target->state == TARGET_CLIMBING;
        // The fits to the outputs may drop a narrow window in favour of another cause, so the
        // window's own components need enough samples to stay well fitted.
        double settled_share = target->was_pinned && !is_climbing ? 1 : 0.25;
        double share = is_climbing && !is_settling ? 2 : settled_share / refit->targets;
        size_t elites = refit->elites / (is_climbing && search_may_matter(search) ? 2 : 4);
        target_importances(&search->targets, target, &search->pilot, refit->importances);
        if (!add_components(search, refit, MAX(elites, MIN_ELITES_PICKED),
                            TARGET_COMPONENTS / refit->targets, share, error))
            return false;
        if (first < (int)refit->next->count && !target->fits++)
            target->is_scattered = is_nearly_plain(refit->next, (uint32_t)first);
        target->was_pinned |= pins_a_draw(refit->next, (uint32_t)first);
        if (target->goal == GOAL_JOINT && is_climbing && target->stalls == 1 &&
            first < (int)refit->next->count)
            join_components(&search->targets, refit->next, (uint32_t)first);
    }
    target->first_component = first;
    target->end_component = (int)refit->next->count;
    bool has_causes =
        (target->goal == GOAL_ONCE || target->goal == GOAL_OUTLIER || target_is_one_way(target)) &&
        target->state == TARGET_REACHED;
    for (int i = first; has_causes && i < target->end_component; i++)
        offer_pattern(refit->next, (uint32_t)i, search->draws, &refit->pattern_start);
    return true;
}

// A component's relative share in the next mixture, which grows with how much its samples
// contributed to the outputs' means in the last pilot run.
static double earned_share(const RareEventSearch *search, const ProposalMixtureFitState *refit,
                           int component) {
    mass_importances(search, refit->outputs, refit->output_count, refit->importances);
    double own = 0, all = 0;
    for (size_t i = 0; i < search->pilot.count; i++) {
        all += refit->importances[i];
        if (pilot_record(&search->pilot, i)->component == component)
            own += refit->importances[i];
    }
    return 0.3 + 3 * own / larger(all, 1);
}

// Adds a sliding pattern for each rare outcome in a loop that no pattern covers yet. A loop that
// ends at its first hit has that hit "every time" if it has it in the first iteration, so
// GOAL_ALWAYS may have learnt a pattern too.
static void add_patterns_of_causes(const RareEventSearch *search, ProposalMixtureFitState *refit) {
    const RareEventSearchTargets *targets = &search->targets;
    for (const RareEventSearchTarget *target = targets->items;
         target < targets->items + targets->count; target++) {
        bool is_cause = target_is_an_outcome(target) || target_is_one_cause(target);
        if (is_cause && target->state == TARGET_REACHED &&
            targets->program->comparisons[target->comparison].repeats)
            add_pattern_of_cause(refit->next, (uint32_t)target->first_component,
                                 (uint32_t)target->end_component, search->draws,
                                 &refit->pattern_start);
    }
}

// Tries what was learnt of one iteration of a loop on the others, and in its mirror image. Once
// the mirror image has had a rare outcome, the iterations get both, as far as there is room.
static void cover_iterations(RareEventSearch *search, const ProposalMixtureFitState *refit,
                             ShiftedStretch stretch) {
    ProposalMixture *next = refit->next;
    bool slides = pattern_shifts_several_draws(&next->patterns[0]);
    if (next->count < MAX_COMPONENTS && (stretch.length || (slides && !search->is_two_sided))) {
        search->mirror = next->count;
        if (stretch.length)
            add_mirrored_stretch(next, stretch, search->is_two_sided ? 0.2 : 0.05);
        else
            add_mirrored_pattern(next, refit->pattern_start, 0.05);
    }
    uint32_t first_copy = next->count;
    if (!add_stretch_copies(next, stretch, 0.6, search->is_two_sided) && next->count > first_copy)
        search->last_copy = next->count - 1;
    if (slides && search->is_two_sided)
        make_two_sided(&next->patterns[0]);
}

// Derives the sliding patterns, scouts and copies from the fitted components. The components from
// `model` on were fitted to the outputs.
static void add_exploring_components(RareEventSearch *search, ProposalMixtureFitState *refit,
                                     uint32_t model) {
    for (uint32_t i = model; i < refit->next->count; i++)
        offer_pattern(refit->next, i, search->draws, &refit->pattern_start);
    add_patterns_of_causes(search, refit);
    if (refit->next->pattern_count)
        refit->next->sliding_share = earned_share(search, refit, COMPONENT_SLIDING) +
                                     SHARE_OF_A_PATTERN * (refit->next->pattern_count - 1);
    ShiftedStretch stretch = {0};
    for (uint32_t i = 0; i < refit->next->count; i++)
        offer_stretch(&stretch, refit->next, i);
    uint32_t fitted = refit->next->count;
    add_scouts(refit->next, model, 0.3);
    cover_iterations(search, refit, stretch);
    search->scouts = refit->next->count - fitted;
}

// Adds components fitted to the samples that contribute most to the outputs' means. If there are
// too many outputs for a fit each, neighbours share a fit. The exploratory components (scouts.h)
// are derived from the fit of the most concentrated output.
static bool fit_mass(RareEventSearch *search, ProposalMixtureFitState *refit, Error *error) {
    uint32_t model = 0;
    double highest = 0;
    for (uint32_t group = 0; group < refit->groups; group++) {
        uint32_t first = group * refit->output_count / refit->groups, before = refit->next->count;
        uint32_t end = (group + 1) * refit->output_count / refit->groups;
        mass_importances(search, refit->outputs + first, end - first, refit->importances);
        if (!add_components(search, refit, refit->elites, MASS_COMPONENTS / refit->groups,
                            1.0 / refit->groups, error))
            return false;
        double concentration = concentration_of(&search->findings[refit->outputs[first]].summary);
        if (refit->next->count > before && concentration > highest) {
            model = before;
            highest = concentration;
        }
    }
    if (highest > 0 && !search->exploration_disabled)
        add_exploring_components(search, refit, model);
    return true;
}

static void climb_rival_peaks(RareEventSearch *search, ProposalMixture *next,
                              uint64_t pilots_left) {
    bool needs_leads =
        search->pilots < PILOTS_FOR_LEADS ||
        (rival_peaks_lack_leads(&search->rivals) && pilots_left > PILOTS_FOR_CLIMBERS);
    if (search_wants_rivals(search) && !needs_leads) {
        search->scouts += add_climbers(&search->rivals, next);
        search->settled = 0;
    }
}

// An outcome's last component is that of a single cluster, if it has several.
static void add_severity_scouts(RareEventSearch *search, ProposalMixture *next) {
    RareEventSearchTargets *targets = &search->targets;
    for (RareEventSearchTarget *target = targets->items; target < targets->items + targets->count;
         target++) {
        if (!search_wants_severity(search, target, SEVERITY_PILOTS) ||
            search->severity_scouts == MAX_SEVERITY_SCOUTS)
            continue;
        target->severity_pilots++;
        search->severity_scouts += target->first_component < target->end_component &&
                                   add_severity_scout(next, (uint32_t)target->end_component - 1,
                                                      SHARE_OF_A_SEVERITY_SCOUT);
    }
    search->scouts += search->severity_scouts;
}

static void try_corners(RareEventSearch *search, ProposalMixture *next) {
    search->corner_scouts = add_corner_scouts(next, SHARE_OF_A_SEVERITY_SCOUT);
    search->scouts += search->corner_scouts;
    search->has_tried_corners = true;
}

static void plan_refit(RareEventSearch *search, ProposalMixtureFitState *refit) {
    for (uint32_t output = 0; search->fits_mass && output < search->slice.outputs; output++)
        if (is_concentrated(&search->findings[output].summary))
            refit->outputs[refit->output_count++] = output;
    refit->groups = MIN(refit->output_count, MAX_MASS_FITS);
    uint32_t draws = steered_draws(refit->next);
    refit->targets = pick_targets(&search->targets, draws);
    size_t elites = MAX_SCORES / draws / MAX(refit->targets + refit->groups, 1);
    refit->elites = MIN(MAX(elites, MIN_ELITES_PICKED), MAX_ELITES_PICKED);
}

// Sets the plain and tail shares, and scales the other shares so that all sum to 1. With half of
// the samples plain, no output's error is over 1.5 times that of plain sampling (Owen and Zhou
// 2000). A single output needs a smaller plain share, since it is steered only if that helps it.
static void share_out(ProposalMixture *mixture, uint32_t outputs, bool has_tail) {
    double total = mixture->faults_share + mixture->sliding_share;
    for (uint32_t i = 0; i < mixture->count; i++)
        total += mixture->shares[i];
    mixture->tail_share = !has_tail ? 0 : total > 0 ? TAIL_SHARE : 0.5;
    mixture->plain_share = total == 0 ? 1 - mixture->tail_share : outputs > 1 ? 0.5 : 0.25;
    double factor = total > 0 ? (1 - mixture->plain_share - mixture->tail_share) / total : 0;
    mixture->faults_share *= factor;
    mixture->sliding_share *= factor;
    for (uint32_t i = 0; i < mixture->count; i++)
        mixture->shares[i] *= factor;
}

bool search_prepare(RareEventSearch *search, uint64_t pilots_left, Error *error) {
    ProposalMixture *mixture = search_mixture(search);
    if (!search->pilots) {
        share_out(mixture, search->slice.outputs, true);
        return true;
    }
    size_t head = search->slice.outputs * sizeof(SamplerOutputNormalization);
    AUTO_FREE ProposalMixture *next =
        malloc(search_proposal_bytes(&search->slice, MAX_COMPONENTS) - head);
    AUTO_FREE double *importances = malloc(search->pilot.count * sizeof *importances);
    if (!next || !importances)
        return fail_no_memory(error);
    *next = (ProposalMixture){.reach = mixture->reach,
                              .tail_draws = pilot_tail_draws(&search->pilot),
                              .dimensions = mixture->dimensions};
    if (search->pilots == 1)
        search->draws.most_at_first = next->tail_draws;
    ProposalMixtureFitState refit = {next, importances};
    search->covers_both_sides = search->is_two_sided;
    search->mirror = search->last_copy = 0;
    search->scouts = search->severity_scouts = search->corner_scouts = 0;
    plan_refit(search, &refit);
    for (int i = 0; i < search->targets.count; i++)
        if (!fit_target(search, &refit, &search->targets.items[i], pilots_left <= 2, error))
            return false;
    if (!fit_mass(search, &refit, error))
        return false;
    climb_rival_peaks(search, next, pilots_left);
    add_severity_scouts(search, next);
    if (search_wants_corners(search) || search->keeps_corners)
        try_corners(search, next);
    search->fault_pilots += search_wants_faults(search);
    if (search_wants_faults(search) && faults_write(&search->faults, &search->targets, next) > 1)
        next->faults_share = 0.7 + earned_share(search, &refit, COMPONENT_FAULTS);
    share_out(next, search->slice.outputs, mixture->tail_share > 0);
    memcpy(mixture, next, search_proposal_bytes(&search->slice, next->count) - head);
    search->settled = targets_can_climb(&search->targets) ? 0 : search->settled + 1;
    return true;
}
