// Goals for a rare outcome within one case of the formula (cases.h). A case gets a goal of its own
// for any of three reasons.
//
// - It may catch up. In `(a if uniform() < 0.99 else b) > c` the nearest misses may all be of `a`,
//   while `b` starts farther away but spreads more widely, and gets there as often.
// - An outcome that is common over all is rare in it, as a low score is among the sick.
// - The search has lost it. In `choice([a, b, c]) > d` the elites drift to one of the three.
#include <float.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "jobs/montecarlo/learn/case_tails.h"
#include "kernels/montecarlo/samplers/mixture.h"

enum {
    MIN_SAMPLES_OF_A_RARE_CASE = 128,
    MIN_HITS = 3, // with fewer samples, an outcome or a level is rare in a case
    // How many of the formula's last comparisons are judged: so many that have a rare outcome, and
    // as many that do not.
    MAX_JUDGED_COMPARISONS = 4,
    MAX_PAIRED_CONDITIONS = 16,
};

// A case differs from the whole if its tail is WIDER times as wide, or starts FARTHER widths
// farther away. It may have RARER times the whole's rarity and still matter, since the rarities are
// rough.
#define WIDER 1.5
#define FARTHER 2
#define RARER 3
// Among the many pairs of conditions, some seem wider by chance, but not by this many errors.
#define ERRORS_OF_A_PAIR 4
#define MAJOR_SHARE (1.0 / 12)   // of the near misses: a case with less may be lost with no harm
#define COMMON_IN_A_CASE 1e-3    // a likelier outcome needs no steering
#define MAX_RATE_OF_A_CASE 0.995 // the edge of a likelier case is too far out to be seen

// One outcome of a comparison, whose cases are being judged.
typedef struct {
    RareEventSearchTargets *targets;
    const RareEventSearchTarget *once;
    CaseSamples samples;
} CaseJudgement;

// One of the reasons for which a case gets a goal.
typedef bool CaseTest(CaseJudgement *judgement, const SampleCase *within);

static bool differs(CaseTail part, CaseTail whole, bool is_a_pair) {
    double noise = is_a_pair ? ERRORS_OF_A_PAIR / sqrt(part.share * (double)part.count) : 0;
    return part.fit.width > larger(WIDER, 1 + noise) * whole.fit.width ||
           part.fit.level < whole.fit.level - larger(FARTHER, 1 + 2 * noise) * whole.fit.width;
}

static bool may_rival(CaseTail part, CaseTail whole) {
    return whole.fit.width > 0 && part.fit.rarity - log(part.chance) < RARER * whole.fit.rarity;
}

// A pair of conditions must differ from each of them alone too, and both must be jumps. Two kinks
// mostly leave a wedge that only narrows towards the outcome.
static bool may_catch_up(CaseJudgement *judgement, const SampleCase *within) {
    const RareEventComparison *comparisons = judgement->targets->program->comparisons;
    if (is_pair(within) && !(may_jump(comparisons[within->conditions[0].comparison].kind) &&
                             may_jump(comparisons[within->conditions[1].comparison].kind)))
        return false;
    CaseTail own = case_tail(&judgement->samples, within, 0);
    CaseTail whole = whole_tail(&judgement->samples, own.share);
    bool may = differs(own, whole, is_pair(within)) && may_rival(own, whole);
    for (int i = 0; may && is_pair(within) && i < 2; i++) {
        SampleCase wider = case_of(within->conditions[i]);
        may = differs(own, case_tail(&judgement->samples, &wider, own.share), true);
    }
    return may;
}

// Whether a case has a goal, or lies within one whose goal is not reached.
static bool is_covered_by_a_goal(const CaseJudgement *judgement, const SampleCase *within) {
    const RareEventSearchTargets *targets = judgement->targets;
    for (const RareEventSearchTarget *goal = targets->items + targets->once_count;
         goal < targets->items + targets->count; goal++)
        if (goal->goal == GOAL_CASE && goal->comparison == judgement->once->comparison &&
            goal->above == judgement->once->above && lies_within(within, &goal->within) &&
            (goal->state != TARGET_REACHED || lies_within(&goal->within, within)))
            return true;
    return false;
}

// Whether hardly any sample in a case came as close as `level`. The tail component's samples lead
// nowhere, and do not count.
static bool few_come_as_close(const CaseSamples *samples, const SampleCase *within, double level) {
    size_t count = 0;
    for (size_t i = 0; i < samples->pilot->count && count < MIN_HITS; i++) {
        const PilotSampleRecord *record = pilot_record(samples->pilot, i);
        count += samples->closenesses[i] >= level && record->component != COMPONENT_TAIL &&
                 is_in_case(within, samples->pilot, record);
    }
    return count < MIN_HITS;
}

static bool is_rare_in_case(CaseJudgement *judgement, const SampleCase *within) {
    if (!few_come_as_close(&judgement->samples, within, DBL_TRUE_MIN) ||
        is_covered_by_a_goal(judgement, within))
        return false;
    CaseTail own = case_tail(&judgement->samples, within, 0);
    double probability = exp(-own.fit.rarity);
    return own.chance <= MAX_RATE_OF_A_CASE && probability < COMMON_IN_A_CASE &&
           probability * own.chance > NEGLIGIBLE;
}

static bool is_lost(CaseJudgement *judgement, const SampleCase *within) {
    CaseSamples *samples = &judgement->samples;
    if (!few_come_as_close(samples, within, judgement->once->level) ||
        is_covered_by_a_goal(judgement, within))
        return false;
    CaseTail own = case_tail(samples, within, 0);
    return own.chance <= MAX_RATE_OF_A_CASE &&
           share_of_near_misses(samples, within) >= MAJOR_SHARE &&
           may_rival(own, whole_tail(samples, own.share));
}

// A later condition cannot change how an outcome comes about.
static bool precedes_outcome(const CaseJudgement *judgement, const SampleCase *within) {
    const RareEventComparison *comparisons = judgement->targets->program->comparisons;
    return MAX(comparisons[within->conditions[0].comparison].position,
               comparisons[within->conditions[1].comparison].position) <
           comparisons[judgement->once->comparison].position;
}

static void judge_case(CaseJudgement *judgement, SampleCase within, CaseTest *wants_goal) {
    RareEventSearchTargets *targets = judgement->targets;
    const RareEventSearchTarget *once = judgement->once;
    if (targets->case_count == MAX_CASE_GOALS || !precedes_outcome(judgement, &within) ||
        !wants_goal(judgement, &within) || is_held_back(&judgement->samples, &within))
        return;
    targets->case_count++;
    targets_append(targets,
                   (RareEventSearchTarget){GOAL_CASE, once->comparison, once->above,
                                           .within = within, .typical_gap = once->typical_gap});
}

static void judge_common_cases(CaseJudgement *judgement, CaseTest *wants_goal) {
    const CommonConditions *common = &judgement->targets->conditions;
    for (int i = 0; i < common->count; i++)
        judge_case(judgement, case_of(common->items[i]), wants_goal);
    for (int i = 0; i < MIN(common->count, MAX_PAIRED_CONDITIONS); i++)
        for (int j = 0; j < i; j++)
            if (common->items[j].comparison != common->items[i].comparison)
                judge_case(judgement, (SampleCase){{common->items[j], common->items[i]}},
                           wants_goal);
}

// `ready` has a bit for each rare outcome that is to be judged as a case. The first pilot run
// judges the common cases, since it has the most plain samples.
static void judge_outcome(CaseJudgement *judgement, const RareEventSearchTarget *once,
                          uint64_t ready, bool is_first_pilot) {
    RareEventSearchTargets *targets = judgement->targets;
    CaseTest *is_overlooked = once->state == TARGET_COMMON ? is_rare_in_case : may_catch_up;
    if (!is_first_pilot && !once->is_followed && !ready)
        return;
    judgement->once = once;
    case_samples_start(&judgement->samples, targets, once);
    if (is_first_pilot || once->is_followed)
        judge_common_cases(judgement, is_first_pilot ? is_overlooked : is_lost);
    for (int i = 0; i < targets->once_count; i++) {
        const RareEventSearchTarget *rare = &targets->items[i];
        if (!(ready >> i & 1))
            continue;
        judgement->samples.rare_case = rare;
        judge_case(judgement, case_of(condition_of(rare->comparison, rare->above)), is_overlooked);
    }
}

// Whether a rare outcome is a case yet to be judged, of which this pilot run has enough samples.
static bool is_ready_as_a_case(const RareEventSearchTargets *targets,
                               const RareEventSearchTarget *rare,
                               const PilotRunSampleRecords *pilot) {
    if (rare->was_judged_as_a_case || rare->probability == 0 || rare->is_progress ||
        targets->program->comparisons[rare->comparison].repeats)
        return false;
    size_t hits = 0;
    for (size_t i = 0; i < pilot->count && hits < MIN_SAMPLES_OF_A_RARE_CASE; i++)
        hits += target_owns(rare, pilot_record(pilot, i)->component) &&
                target_is_hit(targets, rare, pilot, i);
    return hits == MIN_SAMPLES_OF_A_RARE_CASE;
}

static uint64_t take_ready_cases(RareEventSearchTargets *targets,
                                 const PilotRunSampleRecords *pilot) {
    uint64_t ready = 0;
    for (int i = 0; i < targets->once_count; i++) {
        bool is_ready = is_ready_as_a_case(targets, &targets->items[i], pilot);
        targets->items[i].was_judged_as_a_case |= is_ready;
        ready |= (uint64_t)is_ready << i;
    }
    return ready;
}

static bool may_have_cases(const RareEventSearchTargets *targets,
                           const RareEventSearchTarget *once) {
    RareEventComparisonKind kind = targets->program->comparisons[once->comparison].kind;
    if (once->state == TARGET_COMMON)
        return kind == COMPARISON_ORDER;
    return once->state != TARGET_ABANDONED &&
           (kind == COMPARISON_ORDER || kind == COMPARISON_MIN_MAX);
}

bool targets_add_cases(RareEventSearchTargets *targets, const PilotRunSampleRecords *pilot,
                       bool is_first_pilot, Error *error) {
    uint64_t ready = take_ready_cases(targets, pilot);
    if (targets->case_count == MAX_CASE_GOALS || (!targets->conditions.count && !ready))
        return true;
    AUTO_FREE CaseJudgement *judgement = malloc(sizeof *judgement);
    if (!judgement)
        return fail_no_memory(error);
    judgement->targets = targets;
    judgement->samples.pilot = pilot;
    int rare = 0, common = 0;
    for (int i = 0; i < targets->program->comparison_count; i++) {
        const RareEventSearchTarget *outcomes = target_once(targets, i, true);
        if (!may_have_cases(targets, &outcomes[0]) && !may_have_cases(targets, &outcomes[1]))
            continue;
        if ((goes_both_ways(targets, i) ? common++ : rare++) >= MAX_JUDGED_COMPARISONS)
            continue;
        for (const RareEventSearchTarget *once = outcomes; once < outcomes + 2; once++)
            if (may_have_cases(targets, once))
                judge_outcome(judgement, once, ready, is_first_pilot);
    }
    return true;
}
