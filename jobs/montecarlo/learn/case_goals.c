// Goals for a rare outcome within one case of the formula (cases.h). A case gets a goal of its own
// for any of three reasons.
//
// - It may catch up. In `(a if uniform() < 0.99 else b) > c` the nearest misses may all be of `a`,
//   while `b` starts farther away but spreads more widely, and gets there as often.
// - An outcome that is common over all is rare in it, as a low score is among the sick.
// - The search has lost it. In `choice([a, b, c]) > d` the elites drift to one of the three.
#include "base/cleanup.h"
#include "base/size.h"
#include "jobs/montecarlo/learn/tail_fit.h"
#include "jobs/montecarlo/learn/targets.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum {
    MIN_SAMPLES_OF_A_CASE = 128,
    MIN_TAIL_SAMPLES = 16,
    SAMPLES_PER_TAIL_SAMPLE = 24,
    NEAREST_MISSES = 12,
    MIN_HITS = 3,                // with fewer samples, an outcome or a level is rare in a case
    MAX_OUTCOMES_WITH_CASES = 4, // of the rare outcomes, and of the comparisons with none
    MAX_PAIRED_CONDITIONS = 12,
};

// A case differs from the whole if its tail is WIDER times as wide, or starts FARTHER widths
// farther away. It may have RARER times the whole's rarity and still matter, since the rarities are
// rough.
#define WIDER 1.5
#define FARTHER 2
#define RARER 3
// The nearest misses are at the edge of a case if they lie less than this share as deep in it as
// all its samples do.
#define EDGE_DEPTH 0.25
#define MAJOR_SHARE (1.0 / 12)   // of the near misses: a case with less may be lost with no harm
#define COMMON_IN_A_CASE 1e-3    // a likelier outcome needs no steering
#define MAX_RATE_OF_A_CASE 0.995 // the edge of a likelier condition is too far out to be seen

// One outcome of a comparison, whose cases are being judged.
typedef struct {
    RareEventSearchTargets *targets;
    const PilotRunSampleRecords *pilot;
    const RareEventSearchTarget *once;
    // The fair samples are the plain ones, and those steered only towards the case at hand. The
    // members are the fair samples in that case, if they ran the comparison.
    PilotSampleList fair, members;
    ExponentialTailFit whole; // of the plain samples
    double closenesses[MAX_PILOT], scratch[MAX_PILOT];
} CaseJudgement;

// Gives the reason for a goal within a case of probability `chance`, whose members are listed.
typedef bool CaseTest(CaseJudgement *judgement, const SampleCase *within, double chance);

// `condition` is the rare outcome that is the case at hand, or NULL.
static void list_fair(CaseJudgement *judgement, const RareEventSearchTarget *condition) {
    judgement->fair.count = 0;
    for (uint32_t i = 0; i < judgement->pilot->count; i++) {
        int component = pilot_record(judgement->pilot, i)->component;
        judgement->fair.items[judgement->fair.count] = i;
        judgement->fair.count +=
            component == COMPONENT_PLAIN || (condition && target_owns(condition, component));
    }
}

// If `within` is NULL, all the fair samples count as in the case.
static void list_members(CaseJudgement *judgement, const SampleCase *within) {
    PilotSampleList *members = &judgement->members;
    members->count = 0;
    for (size_t i = 0; i < judgement->fair.count; i++) {
        uint32_t sample = members->items[members->count] = judgement->fair.items[i];
        const PilotSampleRecord *record = pilot_record(judgement->pilot, sample);
        members->count += isfinite(judgement->closenesses[sample]) &&
                          (!within || is_in_case(within, judgement->pilot, record));
    }
}

static double *members_closenesses(CaseJudgement *judgement) {
    for (size_t i = 0; i < judgement->members.count; i++)
        judgement->scratch[i] = judgement->closenesses[judgement->members.items[i]];
    return judgement->scratch;
}

// The closeness of the member at `rank`, counting from 0 at the closest.
static double closeness_at(CaseJudgement *judgement, size_t rank) {
    return select_largest(members_closenesses(judgement), judgement->members.count, rank);
}

static ExponentialTailFit fit_members(CaseJudgement *judgement) {
    size_t count = judgement->members.count;
    double share = larger(1.0 / SAMPLES_PER_TAIL_SAMPLE, MIN_TAIL_SAMPLES / (double)MAX(count, 1));
    return fit_tail(members_closenesses(judgement), count, share);
}

static size_t members_above(const CaseJudgement *judgement, double level) {
    size_t count = 0;
    for (size_t i = 0; i < judgement->members.count; i++)
        count += judgement->closenesses[judgement->members.items[i]] > level;
    return count;
}

// Whether a condition itself holds the members back from the outcome, as `x < 2` does from `x > 6`.
static bool is_held_back_by(CaseJudgement *judgement, CaseCondition condition) {
    double level = closeness_at(judgement, NEAREST_MISSES - 1), all = 0, nearest = 0, count = 0;
    for (size_t i = 0; i < judgement->members.count; i++) {
        uint32_t sample = judgement->members.items[i];
        double depth =
            condition_depth(condition, judgement->pilot, pilot_record(judgement->pilot, sample));
        all += depth;
        nearest += judgement->closenesses[sample] >= level ? depth : 0;
        count += judgement->closenesses[sample] >= level;
    }
    return nearest / count < EDGE_DEPTH * all / (double)judgement->members.count;
}

static bool may_rival_the_whole(const CaseJudgement *judgement, ExponentialTailFit own,
                                double chance) {
    return judgement->whole.width > 0 && own.rarity - log(chance) < RARER * judgement->whole.rarity;
}

static bool differs(ExponentialTailFit part, ExponentialTailFit whole) {
    return part.width > WIDER * whole.width || part.level < whole.level - FARTHER * whole.width;
}

// A pair of conditions must differ from each of them alone too.
static bool may_catch_up(CaseJudgement *judgement, const SampleCase *within, double chance) {
    ExponentialTailFit own = fit_members(judgement);
    bool may = differs(own, judgement->whole) && may_rival_the_whole(judgement, own, chance);
    for (int i = 0; may && is_pair(within) && i < 2; i++) {
        SampleCase wider = case_of(within->conditions[i]);
        list_members(judgement, &wider);
        may = differs(own, fit_members(judgement));
        list_members(judgement, within);
    }
    return may;
}

// Whether a case has a goal, or lies within one whose goal is not yet reached and may still find
// it.
static bool is_taken_care_of(const CaseJudgement *judgement, const SampleCase *within) {
    const RareEventSearchTargets *targets = judgement->targets;
    for (const RareEventSearchTarget *goal = targets->items + targets->once_count;
         goal < targets->items + targets->count; goal++)
        if (goal->goal == GOAL_CASE && goal->comparison == judgement->once->comparison &&
            goal->above == judgement->once->above && lies_within(within, &goal->within) &&
            (goal->state != TARGET_REACHED || lies_within(&goal->within, within)))
            return true;
    return false;
}

static bool is_rare_in_case(CaseJudgement *judgement, const SampleCase *within, double chance) {
    if (members_above(judgement, 0) >= MIN_HITS || chance > MAX_RATE_OF_A_CASE ||
        is_taken_care_of(judgement, within))
        return false;
    double probability = exp(-fit_members(judgement).rarity);
    return probability < COMMON_IN_A_CASE && probability * chance > NEGLIGIBLE;
}

static bool is_lost(CaseJudgement *judgement, const SampleCase *within, double chance) {
    const PilotRunSampleRecords *pilot = judgement->pilot;
    double near_misses = (double)judgement->fair.count / SAMPLES_PER_TAIL_SAMPLE;
    if (chance > MAX_RATE_OF_A_CASE || is_taken_care_of(judgement, within) ||
        (double)members_above(judgement, judgement->whole.level) < MAJOR_SHARE * near_misses)
        return false;
    size_t at_level = 0;
    for (size_t i = 0; i < pilot->count && at_level < MIN_HITS; i++)
        at_level += judgement->closenesses[i] >= judgement->once->level &&
                    pilot_record(pilot, i)->component != COMPONENT_TAIL &&
                    is_in_case(within, pilot, pilot_record(pilot, i));
    return at_level < MIN_HITS && may_rival_the_whole(judgement, fit_members(judgement), chance);
}

// Adds a goal for a case that passes `test`. `chance` is 0 if plain samples are to measure it.
static void judge_case(CaseJudgement *judgement, SampleCase within, double chance, CaseTest *test) {
    RareEventSearchTargets *targets = judgement->targets;
    const RareEventSearchTarget *once = judgement->once;
    if (targets->case_count == MAX_CASE_GOALS ||
        within.conditions[0].comparison <= once->comparison)
        return;
    list_members(judgement, &within);
    size_t count = judgement->members.count;
    if (count < (size_t)MIN_TAIL_SAMPLES * (is_pair(&within) ? SAMPLES_PER_TAIL_SAMPLE : 2) ||
        !test(judgement, &within,
              chance ? chance : (double)count / (double)judgement->fair.count) ||
        is_held_back_by(judgement, within.conditions[0]) ||
        is_held_back_by(judgement, within.conditions[1]))
        return;
    targets->case_count++;
    targets->items[targets->count++] = (RareEventSearchTarget){GOAL_CASE,
                                                               once->comparison,
                                                               once->above,
                                                               .within = within,
                                                               .state = TARGET_CLIMBING,
                                                               .typical_gap = once->typical_gap,
                                                               .level_probability = 1};
}

static void judge_common_cases(CaseJudgement *judgement, CaseTest *test) {
    const CommonConditions *common = &judgement->targets->conditions;
    for (int i = 0; i < common->count; i++)
        judge_case(judgement, case_of(common->items[i]), common->rates[i], test);
    for (int i = 0; i < MIN(common->count, MAX_PAIRED_CONDITIONS); i++)
        for (int j = 0; j < i; j++)
            if (common->items[j].comparison != common->items[i].comparison)
                judge_case(judgement, (SampleCase){{common->items[j], common->items[i]}}, 0, test);
}

// Whether a rare outcome is a case yet to be judged, of which this pilot run has enough samples.
static bool is_ready_as_a_case(const RareEventSearchTargets *targets,
                               const RareEventSearchTarget *condition,
                               const PilotRunSampleRecords *pilot) {
    if (condition->was_judged_as_a_case || condition->probability == 0 || condition->is_progress ||
        targets->program->comparisons[condition->comparison].repeats)
        return false;
    size_t hits = 0;
    for (size_t i = 0; i < pilot->count && hits < MIN_SAMPLES_OF_A_CASE; i++)
        hits += target_owns(condition, pilot_record(pilot, i)->component) &&
                target_is_hit(targets, condition, pilot, i);
    return hits == MIN_SAMPLES_OF_A_CASE;
}

static void judge_rare_case(CaseJudgement *judgement, const RareEventSearchTarget *outcome,
                            CaseTest *test) {
    list_fair(judgement, outcome);
    judge_case(judgement, case_of(condition_of(outcome->comparison, outcome->above)),
               outcome->probability, test);
}

// Judges the cases of one outcome. `ready` has a bit for each rare outcome that is to be judged as
// a case. The first pilot run judges the common cases, since it has the most plain samples.
static void judge_outcome(CaseJudgement *judgement, const RareEventSearchTarget *once,
                          uint64_t ready, bool is_first_pilot) {
    RareEventSearchTargets *targets = judgement->targets;
    CaseTest *test = once->state == TARGET_COMMON ? is_rare_in_case : may_catch_up;
    bool judges_common = targets->conditions.count && (is_first_pilot || once->fits);
    if (!judges_common && !ready)
        return;
    judgement->once = once;
    target_closenesses(targets, once, judgement->pilot, judgement->closenesses);
    list_fair(judgement, NULL);
    list_members(judgement, NULL);
    judgement->whole = fit_members(judgement);
    if (judges_common)
        judge_common_cases(judgement, is_first_pilot ? test : is_lost);
    for (int i = 0; i < targets->once_count; i++)
        if (ready >> i & 1)
            judge_rare_case(judgement, &targets->items[i], test);
}

static bool may_have_cases(const RareEventSearchTargets *targets,
                           const RareEventSearchTarget *once) {
    const RareEventComparison *comparison = &targets->program->comparisons[once->comparison];
    if (once->state == TARGET_COMMON)
        return comparison->kind == COMPARISON_ORDER && once->plain_rate < 1;
    return once->state != TARGET_ABANDONED &&
           (comparison->kind == COMPARISON_ORDER || comparison->kind == COMPARISON_MIN_MAX);
}

// Comparisons are numbered backwards. So the outcomes that are judged are the formula's last, and
// a case's conditions mostly come before its outcome.
bool targets_add_cases(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                       bool is_first_pilot, Error *error) {
    uint64_t ready = 0;
    for (int i = 2; i < targets->once_count; i++) {
        bool is_ready = is_ready_as_a_case(targets, &targets->items[i], pilot);
        targets->items[i].was_judged_as_a_case |= is_ready;
        ready |= (uint64_t)is_ready << i;
    }
    AUTO_FREE CaseJudgement *judgement = malloc(sizeof *judgement);
    if (!judgement)
        return fail_no_memory(error);
    judgement->targets = targets;
    judgement->pilot = pilot;
    int rare = 0, common = 0;
    for (const RareEventSearchTarget *once = targets->items;
         once < targets->items + targets->once_count; once++)
        if (may_have_cases(targets, once) &&
            (once->state == TARGET_COMMON ? common++ / 2 : rare++) < MAX_OUTCOMES_WITH_CASES)
            judge_outcome(judgement, once, ready, is_first_pilot);
    return true;
}
