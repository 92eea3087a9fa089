// Windows that can be applied down the columns first, and then along the rows.
#include "base/size.h"
#include "kernels/filter/planner.h"

static int room_for_weights(const Axis *axis) {
    return 2 * axis->size + 1;
}

// The running sums of the weights follow them, for `renormalize`.
static void weigh_axis(double *weights, int size, Weigh *weigh, double parameter) {
    double total = 0, *sums = weights + size;
    for (int i = 0; i < size; i++)
        total += weights[i] = weigh(i - size / 2, parameter);
    sums[0] = 0;
    for (int i = 0; i < size; i++)
        sums[i + 1] = sums[i] + (weights[i] /= total);
}

static bool add_one_way(Planner *planner, Pass pass, Weigh *weigh, double parameter) {
    const Axis *axis = pass.direction == DOWN ? &pass.y : &pass.x;
    double *weights = add_pass(planner, pass, weigh ? room_for_weights(axis) : 0);
    if (weights && weigh)
        weigh_axis(weights, axis->size, weigh, parameter);
    return weights != NULL;
}

static bool add_both_ways(Planner *planner, Pass pass, Weigh *weigh, const double parameters[2]) {
    int vertical = room_for_weights(&pass.y);
    pass.kind = PASS_SEPARABLE;
    double *weights = add_pass(planner, pass, vertical + room_for_weights(&pass.x));
    if (!weights)
        return false;
    planner->pipeline.passes[planner->pipeline.count - 1].x.weights += vertical;
    weigh_axis(weights, pass.y.size, weigh, parameters[VERTICAL]);
    weigh_axis(weights + vertical, pass.x.size, weigh, parameters[HORIZONTAL]);
    return true;
}

bool add_separable(Planner *planner, Weigh *weigh, const double parameters[2]) {
    if (!add_result(planner))
        return false;
    Pass whole = planner->whole;
    whole.in_double = needs_double(planner, &whole, weigh ? whole.y.size + whole.x.size : 1);
    if (is_one_row(&whole))
        return add_one_way(planner, whole, weigh, parameters[HORIZONTAL]);
    if (weigh && MAX(whole.y.size, whole.x.size) <= LARGEST_BAND)
        return add_both_ways(planner, whole, weigh, parameters);
    Pass down = whole, along = whole;
    down.direction = DOWN;
    down.x = untouched(whole.x.inputs);
    along.direction = ALONG;
    along.y = untouched(whole.y.outputs);
    down.to = along.from = float_for(whole.from, whole.to);
    down.targets[0] = along.source = add_scratch(planner, &down, whole.source, whole.targets[0]);
    return add_one_way(planner, down, weigh, parameters[VERTICAL]) &&
           add_one_way(planner, along, weigh, parameters[HORIZONTAL]);
}
