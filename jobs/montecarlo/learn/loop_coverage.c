// Evidence that a rare outcome recurs in more iterations of a loop than the mixture covers.
//
// Sliding patterns (patterns.h) reach only a sample's first KEPT_SCORES draws, and a stretch's
// copies (stretches.h) need room in the mixture. If the outcome still happens in the last
// iterations that they cover, it probably happens in those that follow too.
#include "jobs/montecarlo/learn/search.h"

enum { MIN_HITS = 3 }; // fewer may be chance

// A pattern's place is early before the first of these shares of its places, and late from the
// second on.
#define EARLY 0.5
#define LATE 0.75

// What a sample would add to the evidence for each outcome that it has.
static LoopHitCounts evidence_of(const RareEventSearch *search, size_t sample) {
    const PilotRunSampleRecords *pilot = &search->pilot;
    int component = pilot_record(pilot, sample)->component;
    if (component != COMPONENT_SLIDING)
        return (LoopHitCounts){.in_last_copy =
                                   search->last_copy && component == (int)search->last_copy};
    const ProposalMixture *mixture = search_mixture(search);
    MixtureComponentChoice origin =
        origin_of(mixture, pilot->slice.seed, sample_number(&pilot->slice, sample, 0));
    const RandomOffsetProposalPattern *pattern = &mixture->patterns[origin.pattern];
    if (!pattern->needs_several_draws)
        return (LoopHitCounts){0};
    return (LoopHitCounts){.early = origin.place < EARLY * pattern->places,
                           .late = origin.place >= LATE * pattern->places};
}

void loop_coverage_update(RareEventSearch *search, const double *rarities) {
    if (!search->last_copy && search->draws.most_at_first <= KEPT_SCORES)
        return;
    RareEventSearchTargets *targets = &search->targets;
    for (size_t i = 0; i < search->pilot.count; i++) {
        if (!(rarities[i] < RARE_OUTCOME))
            continue;
        LoopHitCounts evidence = evidence_of(search, i);
        for (RareEventSearchTarget *once = targets->items;
             once < targets->items + targets->once_count; once++) {
            if (once->state == TARGET_COMMON || !target_is_hit(targets, once, &search->pilot, i))
                continue;
            once->loop_hits.early += evidence.early;
            once->loop_hits.late += evidence.late;
            once->loop_hits.in_last_copy += evidence.in_last_copy;
        }
    }
}

// An outcome that happens only late among the kept draws lies in one place, and not in a loop.
bool recurs_beyond_coverage(const RareEventSearch *search, const RareEventSearchTarget *target) {
    LoopHitCounts hits = target->loop_hits;
    return (search->draws.most_at_first > KEPT_SCORES && hits.early >= MIN_HITS &&
            hits.late >= MIN_HITS) ||
           (search->last_copy && hits.in_last_copy >= MIN_HITS);
}
