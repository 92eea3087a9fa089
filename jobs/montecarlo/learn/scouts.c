#include "jobs/montecarlo/learn/scouts.h"

#include "base/size.h"
#include "jobs/montecarlo/learn/fit.h"

// A draw whose proposal depends on an earlier draw (has a slope), and has a standard deviation
// below this limit, follows a thin diagonal band.
#define THIN 0.01
// If a mixture component holds some draws to a narrow window, another draw joins its sliding
// pattern (RandomOffsetProposalPattern) only if that draw's mean is beyond this limit.
#define FAR_MOVED 2.5
#define WHOLE_EVENT 4.5 // a fitted mean beyond this makes one draw a rare event by itself
#define WIDE 1.3        // a fitted scale above this comes from a mix of moved and plain scores

// A draw's proposal with another mean and scale, and the same dependence on an earlier draw.
static DrawProposalDistribution variant_of(DrawProposalDistribution axis, double mean,
                                           double scale) {
    DrawProposalDistribution variant = normal_proposal(mean, scale);
    variant.slope = axis.slope;
    variant.lag = axis.lag;
    memcpy(variant.flares, axis.flares, sizeof axis.flares);
    return variant;
}

void add_scouts(ProposalMixture *mixture, uint32_t model, double share) {
    const DrawProposalDistribution *axes = draw_proposal(mixture, model, 0);
    DrawProposalDistribution *mirror = add_component(mixture, share / SCOUTS);
    DrawProposalDistribution *ball = add_component(mixture, share / SCOUTS);
    DrawProposalDistribution *wider = add_component(mixture, share / SCOUTS);
    uint32_t draws = steered_draws(mixture);
    double squares = 0, narrow_draws = 0;
    for (const DrawProposalDistribution *axis = axes; axis < axes + draws; axis++) {
        squares += pow(proposal_centre(axis), 2) + pow(larger(axis->scale, 1), 2);
        narrow_draws += axis->scale < NARROW;
    }
    double widening = 1 + 2 / sqrt(narrow_draws + 1);
    for (uint32_t draw = 0; draw < draws; draw++) {
        DrawProposalDistribution axis = axes[draw];
        mirror[draw] = variant_of(axis, -axis.mean, axis.scale);
        // A rare event that is a thin diagonal band of constant width in two draws' values grows
        // much wider towards its ends when measured in normal scores.
        double factor = axis.slope != 0 && axis.scale < THIN ? pow(widening, 4) : widening;
        wider[draw] = variant_of(axis, axis.mean, larger(fmin(axis.scale * factor, 1), axis.scale));
        ball[draw] = normal_proposal(0, sqrt(squares / draws));
    }
}

// How rare the event is that a sliding pattern of draw proposals aims at: about -2
// log(probability).
static double rarity_of(const RandomOffsetProposalPattern *pattern) {
    double rarity = 0;
    for (const DrawProposalDistribution *axis = pattern->axes;
         axis < pattern->axes + pattern->count; axis++)
        rarity += pow(axis->mean, 2) - (axis->scale < PINNED ? 2 * axis->log_scale : 0);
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

void offer_pattern(ProposalMixture *mixture, uint32_t model, bool draws_vary, uint32_t usual_draws,
                   uint32_t *start) {
    uint32_t draws = MIN(mixture->tail_draws, KEPT_SCORES), first = 0;
    RandomOffsetProposalPattern pattern =
        pattern_of(draw_proposal(mixture, model, 0), draws, draws_vary, &first);
    if (draws_vary)
        pattern.places = MIN(pattern.places, usual_draws);
    bool is_fit =
        draws_vary ? pattern.places > 1 && !holds_two_events(&pattern) : 3 * pattern.count <= draws;
    if (is_fit && rarity_of(&pattern) > rarity_of(&mixture->pattern)) {
        // Where samples differ in length, a pattern's end may be noise from the longer ones. It may
        // run past the last draw, or it would miss a loop's last iterations.
        pattern.places = draws_vary ? MIN(draws, usual_draws) : pattern.places;
        mixture->pattern = pattern;
        *start = first;
    }
}

bool pattern_has_mirror(const RandomOffsetProposalPattern *pattern) {
    for (uint32_t i = 0; i < pattern->count; i++)
        if (pattern->axes[i].scale < PINNED)
            return false;
    return pattern->count > 1;
}

void add_mirrored_pattern(ProposalMixture *mixture, uint32_t start, double share) {
    const RandomOffsetProposalPattern *pattern = &mixture->pattern;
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
