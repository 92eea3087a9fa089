#include "jobs/montecarlo/learn/patterns.h"

#include "base/size.h"
#include "jobs/montecarlo/learn/fit.h"

// If a mixture component holds some draws to a narrow window, another draw joins its sliding
// pattern (RandomOffsetProposalPattern) only if that draw's mean is beyond this limit.
#define FAR_MOVED 2.5
#define WHOLE_EVENT 4.5 // a fitted mean beyond this makes one draw a rare event by itself
#define WIDE 1.3        // a fitted scale above this comes from a mix of moved and plain scores
// A further pattern aims at a rare event from this rarity on, which is that of 3 standard
// deviations.
#define MIN_RARITY 9
// Two patterns are alike if their squared distance is at most this share of one's rarity.
#define ALIKE 0.3

static double rarity_of_draw(const DrawProposalDistribution *axis) {
    return pow(axis->mean, 2) - (axis->scale < PINNED ? 2 * axis->log_scale : 0);
}

// How rare the event is that a sliding pattern of draw proposals aims at: about -2
// log(probability).
static double rarity_of(const RandomOffsetProposalPattern *pattern) {
    double rarity = 0;
    for (const DrawProposalDistribution *axis = pattern->axes;
         axis < pattern->axes + pattern->count; axis++)
        rarity += rarity_of_draw(axis);
    return rarity;
}

static bool is_pinned(const DrawProposalDistribution *axes, uint32_t draw, uint32_t draws) {
    return draw < draws && axes[draw].scale < PINNED;
}

// Whether a later draw is confined to a narrow window whose place depends on this draw.
static bool leads_a_pin(const DrawProposalDistribution *axes, uint32_t draw, uint32_t draws) {
    for (uint32_t later = draw + 1; later < SLOPED_DRAWS; later++)
        if (is_pinned(axes, later, draws) && axes[later].lag == later - draw)
            return true;
    return false;
}

// Makes a sliding pattern (proposals applied from a random starting draw) of the draws that a
// mixture component shifts or pins (confines to a narrow window), or an empty pattern if they are
// too many. If any draw is pinned, draws that are shifted only a little are left out: they mostly
// decide how many draws come before the pinned ones, and would tie the pattern to one place.
static RandomOffsetProposalPattern pattern_of(const DrawProposalDistribution *axes, uint32_t draws,
                                              bool draws_vary, uint32_t *first) {
    RandomOffsetProposalPattern pattern = {0};
    bool pins = false;
    for (uint32_t draw = 0; draw < draws; draw++)
        pins |= is_pinned(axes, draw, draws);
    for (uint32_t draw = 0; draw < draws; draw++) {
        DrawProposalDistribution axis = axes[draw];
        double mean = proposal_centre(&axes[draw]);
        if (!is_pinned(axes, draw, draws) && !leads_a_pin(axes, draw, draws) &&
            fabs(mean) < (pins ? FAR_MOVED : MOVED))
            continue;
        if (draws_vary && axis.scale > WIDE) // only some elite samples had the event at this draw
            continue;
        if (pattern.count == MAX_PATTERN)
            return (RandomOffsetProposalPattern){0};
        *first = pattern.count ? *first : draw;
        pattern.offsets[pattern.count] = draw - *first;
        axis.profile = NO_PROFILE;
        pattern.axes[pattern.count++] =
            axis.scale < PINNED ? axis
                                : normal_proposal(mean, larger(axis.scale, MIN_COPIED_SCALE));
        pattern.places = draws - (draw - *first);
    }
    return pattern;
}

// Whether two of the pattern's draws are each rare enough to be the whole event. Such a pattern was
// fitted to samples that had the event in different iterations of a loop.
static bool holds_two_events(const RandomOffsetProposalPattern *pattern) {
    int events = 0;
    for (uint32_t i = 0; i < pattern->count; i++)
        events += fabs(pattern->axes[i].mean) > WHOLE_EVENT;
    return events > 1;
}

static bool needs_several_draws(const RandomOffsetProposalPattern *pattern) {
    double greatest = 0;
    for (uint32_t i = 0; i < pattern->count; i++)
        greatest = larger(greatest, rarity_of_draw(&pattern->axes[i]));
    return rarity_of(pattern) - greatest > MIN_RARITY / 2.0;
}

// The pattern of a component, or an empty one if it is not fit to slide.
static RandomOffsetProposalPattern sliding_pattern_of(const ProposalMixture *mixture,
                                                      uint32_t model, DrawsPerSample per_sample,
                                                      uint32_t *first) {
    uint32_t draws = MIN(mixture->tail_draws, KEPT_SCORES);
    RandomOffsetProposalPattern pattern =
        pattern_of(draw_proposal(mixture, model, 0), draws, per_sample.varies, first);
    bool is_fit = per_sample.varies ? MIN(pattern.places, per_sample.most_at_first) > 1 &&
                                          !holds_two_events(&pattern)
                                    : 3 * pattern.count <= draws;
    if (!is_fit || !pattern.count)
        return (RandomOffsetProposalPattern){0};
    pattern.needs_several_draws = needs_several_draws(&pattern);
    // Where samples differ in length, a pattern's end may be noise from the longer ones. It may run
    // past the last draw, or it would miss a loop's last iterations; but not past the kept scores.
    if (per_sample.varies)
        pattern.places = MIN(MIN(draws, per_sample.most_at_first),
                             KEPT_SCORES - pattern.offsets[pattern.count - 1]);
    return pattern;
}

void offer_pattern(ProposalMixture *mixture, uint32_t model, DrawsPerSample draws,
                   uint32_t *start) {
    uint32_t first = 0;
    RandomOffsetProposalPattern pattern = sliding_pattern_of(mixture, model, draws, &first);
    if (rarity_of(&pattern) > rarity_of(&mixture->patterns[0])) {
        mixture->patterns[0] = pattern;
        mixture->pattern_count = 1;
        *start = first;
    }
}

// Whether two patterns shift the draws alike, when they are aligned at their best.
static bool are_alike(const RandomOffsetProposalPattern *a, const RandomOffsetProposalPattern *b) {
    double products[2 * KEPT_SCORES] = {0}, best = 0; // indexed by the alignment
    for (uint32_t i = 0; i < a->count; i++)
        for (uint32_t j = 0; j < b->count; j++)
            products[KEPT_SCORES + a->offsets[i] - b->offsets[j]] +=
                a->axes[i].mean * b->axes[j].mean;
    for (size_t i = 0; i < LENGTH(products); i++)
        best = larger(best, products[i]);
    return rarity_of(a) + rarity_of(b) - 2 * best <= ALIKE * rarity_of(b);
}

// Whether a pattern blends samples that had the event in different iterations.
static bool is_blend(const RandomOffsetProposalPattern *pattern) {
    for (uint32_t i = 0; i < pattern->count; i++)
        if (pattern->axes[i].scale > WIDE)
            return true;
    return holds_two_events(pattern);
}

void add_pattern_of_cause(ProposalMixture *mixture, uint32_t first, uint32_t end,
                          DrawsPerSample draws, uint32_t *start) {
    RandomOffsetProposalPattern best = {0};
    uint32_t best_model = 0;
    for (uint32_t model = first, own_start = 0; model < end; model++) {
        RandomOffsetProposalPattern pattern = sliding_pattern_of(mixture, model, draws, &own_start);
        if (pattern_shifts_several_draws(&pattern) && !is_blend(&pattern) &&
            rarity_of(&pattern) > rarity_of(&best)) {
            best = pattern;
            best_model = model;
        }
    }
    if (rarity_of(&best) < MIN_RARITY || mixture->pattern_count + 2 > MAX_PATTERNS)
        return;
    if (!mixture->pattern_count)
        offer_pattern(mixture, best_model, draws, start);
    for (uint32_t i = 0; i < mixture->pattern_count; i++)
        if (are_alike(&mixture->patterns[i], &best))
            return;
    mixture->patterns[mixture->pattern_count++] = best;
    for (uint32_t i = 0; i < best.count; i++)
        best.axes[i].mean = -best.axes[i].mean;
    mixture->patterns[mixture->pattern_count++] = best;
}

bool pattern_shifts_several_draws(const RandomOffsetProposalPattern *pattern) {
    for (uint32_t i = 0; i < pattern->count; i++)
        if (pattern->axes[i].scale < PINNED)
            return false;
    return pattern->count > 1;
}

void add_mirrored_pattern(ProposalMixture *mixture, uint32_t start, double share) {
    const RandomOffsetProposalPattern *pattern = &mixture->patterns[0];
    DrawProposalDistribution *axes = add_component(mixture, share) + start;
    for (uint32_t i = 0; i < pattern->count; i++)
        axes[pattern->offsets[i]] = normal_proposal(-pattern->axes[i].mean, pattern->axes[i].scale);
}

// Each draw gets its regression on the one before, in an even mixture of the pattern and its mirror
// image.
void make_two_sided(RandomOffsetProposalPattern *pattern) {
    for (uint32_t i = pattern->count - 1; i > 0; i--) {
        DrawProposalDistribution *axis = &pattern->axes[i], *leader = axis - 1;
        double shift = axis->mean, spread = hypot(leader->mean, leader->scale);
        *axis = normal_proposal(0, hypot(axis->scale, shift * leader->scale / spread));
        axis->slope = shift * leader->mean / (spread * spread);
        axis->lag = (uint16_t)(pattern->offsets[i] - pattern->offsets[i - 1]);
    }
    pattern->axes[0] = normal_proposal(0, hypot(pattern->axes[0].mean, pattern->axes[0].scale));
}
