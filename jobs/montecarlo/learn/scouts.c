#include "jobs/montecarlo/learn/scouts.h"

#include "base/size.h"
#include "jobs/montecarlo/learn/fit.h"

#define THIN 0.01 // a scale

void add_scouts(Mixture *mixture, uint32_t model, double share) {
    const Axis *axes = axis_of(mixture, model, 0);
    Axis *mirror = add_component(mixture, share / SCOUTS);
    Axis *ball = add_component(mixture, share / SCOUTS);
    Axis *wider = add_component(mixture, share / SCOUTS);
    uint32_t draws = mixture->tail_draws;
    double squares = 0, narrow_draws = 0, mean = 0;
    for (const Axis *axis = axes; axis < axes + draws; axis++) {
        mean = axis->mean + axis->slope * mean;
        squares += pow(mean, 2) + pow(larger(axis->scale, 1), 2);
        narrow_draws += axis->scale < NARROW;
    }
    double widening = 1 + 2 / sqrt(narrow_draws + 1);
    for (uint32_t draw = 0; draw < draws; draw++) {
        Axis axis = axes[draw];
        mirror[draw] = axis_with(-axis.mean, axis.scale);
        // A thin band of even width grows much wider in the scores, towards its ends.
        double factor = axis.slope != 0 && axis.scale < THIN ? pow(widening, 4) : widening;
        wider[draw] = axis_with(axis.mean, larger(fmin(axis.scale * factor, 1), axis.scale));
        mirror[draw].slope = wider[draw].slope = axis.slope;
        ball[draw] = axis_with(0, sqrt(squares / draws));
    }
}

static double squared_length(const Pattern *pattern) {
    double squares = 0;
    for (uint32_t i = 0; i < pattern->count; i++)
        squares += pow(pattern->axes[i].mean, 2);
    return squares;
}

void offer_pattern(Mixture *mixture, uint32_t model) {
    Pattern pattern = {0};
    uint32_t draws = MIN(mixture->tail_draws, KEPT_SCORES), first = 0;
    double mean = 0;
    for (uint32_t draw = 0; draw < draws; draw++) {
        const Axis *axis = axis_of(mixture, model, draw);
        mean = axis->mean + axis->slope * mean;
        if (fabs(mean) < MOVED)
            continue;
        if (pattern.count == MAX_PATTERN)
            return;
        first = pattern.count ? first : draw;
        pattern.offsets[pattern.count] = draw - first;
        pattern.axes[pattern.count++] = axis_with(mean, larger(axis->scale, MIN_KEPT_SCALE));
        pattern.places = draws - (draw - first);
    }
    if (3 * pattern.count <= draws && squared_length(&pattern) > squared_length(&mixture->pattern))
        mixture->pattern = pattern;
}
