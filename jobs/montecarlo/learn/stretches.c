#include "jobs/montecarlo/learn/stretches.h"

#include "base/size.h"
#include "jobs/montecarlo/learn/fit.h"

// A stretch aims at a rare event from this squared shift on, which is that of 3 standard
// deviations.
#define MIN_SQUARED_SHIFT 9
// The least share of a component's squared shift that its stretch must hold.
#define MIN_HELD_SHARE 0.8

// Among the draws that `run` starts and steps through, finds the stretch whose shifts exceed
// `level` by the most in all (Kadane's algorithm). A few noisy draws do not change that.
static ShiftedStretch stretch_above(const ProposalMixture *mixture, ShiftedStretch run,
                                    double level) {
    const DrawProposalDistribution *axes = draw_proposal(mixture, run.component, 0);
    ShiftedStretch best = run;
    for (uint32_t draw = run.first; draw < steered_draws(mixture); draw += run.stride) {
        if (run.excess <= 0)
            run = (ShiftedStretch){run.component, draw, run.stride};
        run.length++;
        run.excess += fabs(axes[draw].mean) - level;
        run.squared_shift += axes[draw].mean * axes[draw].mean;
        best = run.excess > best.excess ? run : best;
    }
    return best;
}

static ShiftedStretch stretch_of(const ProposalMixture *mixture, uint32_t component, double level) {
    ShiftedStretch best = {0};
    for (uint32_t stride = 1; stride * (MAX_PATTERN + 1) <= steered_draws(mixture); stride++) {
        for (uint32_t first = 0; first < stride; first++) {
            ShiftedStretch found =
                stretch_above(mixture, (ShiftedStretch){component, first, stride}, level);
            best = found.excess > best.excess ? found : best;
        }
    }
    return best;
}

void offer_stretch(ShiftedStretch *best, const ProposalMixture *mixture, uint32_t component) {
    double sizes = 0, squares = 0;
    for (uint32_t draw = 0; draw < steered_draws(mixture); draw++) {
        double shift = draw_proposal(mixture, component, draw)->mean;
        sizes += fabs(shift);
        squares += shift * shift;
    }
    if (squares < MIN_SQUARED_SHIFT)
        return;
    double typical_shift = squares / sizes;
    ShiftedStretch own = stretch_of(mixture, component, typical_shift / 2);
    if (own.length > MAX_PATTERN && 2 * own.length <= steered_draws(mixture) &&
        own.squared_shift > larger(MIN_HELD_SHARE * squares, best->squared_shift))
        *best = own;
}

// Lists the first draws of the other stretches: those end to end with this one, or interleaved with
// it.
static uint32_t list_places(const ProposalMixture *mixture, ShiftedStretch stretch,
                            uint32_t *firsts) {
    bool is_interleaved = stretch.stride > 1;
    uint32_t step = is_interleaved ? 1 : stretch.length, count = 0;
    uint32_t first = is_interleaved ? stretch.first - MIN(stretch.first, stretch.stride - 1)
                                    : stretch.first % step;
    uint32_t end = steered_draws(mixture) - (stretch.length - 1) * stretch.stride;
    if (is_interleaved)
        end = MIN(end, stretch.first + stretch.stride);
    for (; first < end && count < MAX_COMPONENTS; first += step)
        if (first != stretch.first)
            firsts[count++] = first;
    return count;
}

static void add_copy(ProposalMixture *mixture, ShiftedStretch stretch, uint32_t first, double share,
                     double sign) {
    const DrawProposalDistribution *model =
        draw_proposal(mixture, stretch.component, stretch.first);
    DrawProposalDistribution *copy = add_component(mixture, share) + first;
    for (uint32_t at = 0; at < stretch.length * stretch.stride; at += stretch.stride)
        copy[at] = normal_proposal(sign * model[at].mean, 1);
}

void add_mirrored_stretch(ProposalMixture *mixture, ShiftedStretch stretch, double share) {
    add_copy(mixture, stretch, stretch.first, share, -1);
}

bool add_stretch_copies(ProposalMixture *mixture, ShiftedStretch stretch, double share,
                        bool is_two_sided) {
    uint32_t firsts[MAX_COMPONENTS],
        copies = stretch.length ? list_places(mixture, stretch, firsts) : 0;
    uint32_t room = MAX_COMPONENTS - mixture->count;
    bool is_whole = copies * (is_two_sided ? 2 : 1) <= room;
    copies = MIN(copies, room);
    for (uint32_t i = 0; i < copies; i++)
        add_copy(mixture, stretch, firsts[i], share / copies, 1);
    for (uint32_t i = 0; is_two_sided && i < copies && mixture->count < MAX_COMPONENTS; i++)
        add_copy(mixture, stretch, firsts[i], share / copies, -1);
    return is_whole;
}
