#include "jobs/montecarlo/learn/scouts.h"

#include "base/size.h"
#include "jobs/montecarlo/learn/fit.h"

// A draw whose proposal depends on an earlier draw (has a slope), and has a standard deviation
// below this limit, follows a thin diagonal band.
#define THIN 0.01
// Corner scouts send up to so many draws far out. More are sent only past their medians, or the
// weights would say nothing.
enum { MAX_DRAWS_OF_A_FAR_CORNER = 10 };
#define FAR_SHIFT 2.5
#define FAR_SCALE 1.3
#define NEAR_SHIFT 1.1
#define NEAR_SCALE 0.72 // just over sqrt(1/2), below which the weights have no variance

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

uint32_t add_corner_scouts(ProposalMixture *mixture, double share) {
    bool is_far = mixture->tail_draws <= MAX_DRAWS_OF_A_FAR_CORNER;
    double shift = is_far ? FAR_SHIFT : NEAR_SHIFT, scale = is_far ? FAR_SCALE : NEAR_SCALE;
    uint32_t count = 0;
    for (; count < 2 && mixture->count < MAX_COMPONENTS; count++) {
        DrawProposalDistribution *axes = add_component(mixture, share);
        for (uint32_t draw = 0; draw < steered_draws(mixture); draw++)
            axes[draw] = normal_proposal(count ? -shift : shift, scale);
    }
    return count;
}
