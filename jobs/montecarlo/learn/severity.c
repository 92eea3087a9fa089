#include "jobs/montecarlo/learn/severity.h"

#include <string.h>

#include "jobs/montecarlo/learn/fit.h"
#include "jobs/montecarlo/learn/profiles.h"

// A component leaves a draw plain if the draw's scale is above PLAIN_SCALE, and its mean is below
// MOVED and below this share of the component's farthest mean.
#define PLAIN_SHARE_OF_SHIFT 0.25
#define PLAIN_SCALE 0.5

// Lists the draws that a component leaves plain, and returns their count.
static uint32_t list_plain_draws(const ProposalMixture *mixture, uint32_t component,
                                 uint32_t draws[RARE_DIMENSIONS]) {
    const DrawProposalDistribution *axes = draw_proposal(mixture, component, 0);
    double farthest = 0;
    for (uint32_t draw = 0; draw < steered_draws(mixture); draw++)
        farthest =
            larger(farthest, axes[draw].scale > PLAIN_SCALE ? fabs(axes[draw].mean) : INFINITY);
    double limit = fmin(PLAIN_SHARE_OF_SHIFT * farthest, MOVED);
    uint32_t count = 0;
    for (uint32_t draw = 0; draw < steered_draws(mixture); draw++)
        if (axes[draw].profile == NO_PROFILE && !axes[draw].lag && axes[draw].scale > PLAIN_SCALE &&
            fabs(axes[draw].mean) <= limit)
            draws[count++] = draw;
    return count;
}

// The first profile that none of a component's draws uses, or MAX_PROFILES.
static int free_profile(const ProposalMixture *mixture, uint32_t component) {
    unsigned used = 0;
    for (uint32_t draw = 0; draw < mixture->dimensions; draw++) {
        int profile = draw_proposal(mixture, component, draw)->profile;
        used |= profile == NO_PROFILE ? 0 : 1U << profile;
    }
    return __builtin_ctz(~used);
}

// The standard normal distribution, with the share `spread` of it laid evenly out to `reach`.
static void write_spread_normal(MixtureZScoreDensityHistogram *profile, double spread,
                                double reach) {
    double chances[PROFILE_BINS], total = 0;
    for (int bin = 0; bin < PROFILE_BINS; bin++) {
        double z = profile_left(bin) + PROFILE_WIDTH / 2;
        total += chances[bin] = (1 - spread) * exp(-z * z / 2 - LOG_ROOT_TWO_PI) +
                                (fabs(z) < reach ? spread / (2 * reach) : 0);
    }
    for (int bin = 0; bin < PROFILE_BINS; bin++)
        chances[bin] /= total;
    write_profile(profile, chances);
}

bool add_severity_scout(ProposalMixture *mixture, uint32_t model, double share) {
    uint32_t draws[RARE_DIMENSIONS], count = list_plain_draws(mixture, model, draws);
    int profile = free_profile(mixture, model);
    if (!count || profile == MAX_PROFILES || mixture->count == MAX_COMPONENTS)
        return false;
    uint32_t scout = mixture->count++;
    mixture->shares[scout] = share;
    memcpy(profiles_of(mixture, scout), profiles_of(mixture, model),
           component_bytes(mixture->dimensions));
    write_spread_normal(&profiles_of(mixture, scout)[profile], 1.0 / count, mixture->reach);
    for (uint32_t i = 0; i < count; i++)
        draw_proposal(mixture, scout, draws[i])->profile = profile;
    return true;
}
