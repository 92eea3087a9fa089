// Each pass as plain code for one output value, in float64. It serves every shape and type on both
// back ends, where no faster kernel applies.
#pragma once

#include "kernels/filter/pass.h"

typedef struct {
    int64_t index, image, y, x;
    int channel;
} Spot;

enum { GRADIENT_X, GRADIENT_Y, GRADIENT_MAGNITUDE, GRADIENT_ORIENTATION };

PORTABLE Spot spot_of(const Pass *pass, size_t index) {
    int64_t pixel = (int64_t)index / pass->channels, row = pixel / pass->x.outputs;
    Spot spot = {(int64_t)index, row / pass->y.outputs, row % pass->y.outputs,
                 pixel % pass->x.outputs, (int)((int64_t)index % pass->channels)};
    return spot;
}

PORTABLE double window_at(const Stencil *stencil, Spot spot, int row, int column) {
    return input_at(stencil, spot.image, window_start(&stencil->pass.y, spot.y) + row,
                    window_start(&stencil->pass.x, spot.x) + column, spot.channel);
}

PORTABLE void correlate_at(const Stencil *stencil, Spot spot) {
    const Pass *pass = &stencil->pass;
    double sum = 0;
    for (int row = 0; row < pass->y.size; row++)
        for (int column = 0; column < pass->x.size; column++)
            sum += stencil->weights[row * pass->x.size + column] *
                   window_at(stencil, spot, row, column);
    if (pass->border == BORDER_RENORMALIZE)
        sum /= weight_inside(stencil, spot.y, spot.x);
    store_value(pass->to, stencil->targets[0], spot.index, sum);
}

// Folded angles stay below pi after rounding too.
PORTABLE double orientation_of(const Pass *pass, double gx, double gy) {
    double angle = gx == 0 && gy == 0 ? 0 : atan2(gy + 0, gx);
    if (pass->is_signed)
        return angle;
    angle += angle < 0 ? M_PI : 0;
    return (pass->to == DTYPE_FLOAT32 ? (float)angle : angle) >= M_PI ? 0 : angle;
}

// The three weights go across the difference. With none at the sides it reads only two neighbours;
// else it reads the whole window, so that a NaN anywhere in that shows.
PORTABLE void gradient_at(const Stencil *stencil, Spot spot) {
    const double *across = stencil->weights;
    double gx = 0, gy = 0;
    for (int i = 0; i < 3; i++) {
        if (across[i] == 0)
            continue;
        gx += across[i] * (window_at(stencil, spot, i, 2) - window_at(stencil, spot, i, 0));
        gy += across[i] * (window_at(stencil, spot, 2, i) - window_at(stencil, spot, 0, i));
        if (across[0] != 0) {
            gx += 0 * window_at(stencil, spot, i, 1);
            gy += 0 * window_at(stencil, spot, 1, i);
        }
    }
    void *const *targets = stencil->targets;
    Dtype to = stencil->pass.to;
    if (targets[GRADIENT_X])
        store_value(to, targets[GRADIENT_X], spot.index, gx);
    if (targets[GRADIENT_Y])
        store_value(to, targets[GRADIENT_Y], spot.index, gy);
    if (targets[GRADIENT_MAGNITUDE])
        store_value(to, targets[GRADIENT_MAGNITUDE], spot.index,
                    gx != gx || gy != gy ? NAN : hypot(gx, gy));
    if (targets[GRADIENT_ORIENTATION])
        store_value(to, targets[GRADIENT_ORIENTATION], spot.index,
                    orientation_of(&stencil->pass, gx, gy));
}

// The least value in the window for `sign` 1, and minus the greatest for -1. A NaN stays.
PORTABLE double least_in_window(const Stencil *stencil, Spot spot, double sign) {
    double least = INFINITY;
    for (int row = 0; row < stencil->pass.y.size; row++) {
        for (int column = 0; column < stencil->pass.x.size; column++) {
            double value = sign * window_at(stencil, spot, row, column);
            least = value < least || value != value ? value : least;
        }
    }
    return least;
}

PORTABLE void minimum_at(const Stencil *stencil, Spot spot) {
    store_value(stencil->pass.to, stencil->targets[0], spot.index,
                least_in_window(stencil, spot, 1));
}

PORTABLE void maximum_at(const Stencil *stencil, Spot spot) {
    store_value(stencil->pass.to, stencil->targets[0], spot.index,
                -least_in_window(stencil, spot, -1));
}

// From `low` up to below `high`, halfway through the doubles between them: 64 halvings will do.
PORTABLE double halfway(double low, double high) {
    if (low < 0 && high >= 0)
        return high > 0 ? 0 : -0x1p-1074;
    double sizes[] = {fabs(low), fabs(high)}, middle;
    uint64_t bits[2];
    memcpy(bits, sizes, sizeof bits);
    bits[0] = (bits[0] + bits[1] + (low < 0)) / 2;
    memcpy(&middle, bits, sizeof middle);
    return low < 0 ? -middle : middle;
}

// Narrows in on the middle value by counting, which needs no room for the window.
PORTABLE void median_at(const Stencil *stencil, Spot spot) {
    const Pass *pass = &stencil->pass;
    double low = least_in_window(stencil, spot, 1), high = -least_in_window(stencil, spot, -1);
    while (low < high) {
        double pivot = halfway(low, high), below = low, above = high;
        int balance = 0;
        for (int i = 0; i < pass->y.size * pass->x.size; i++) {
            double value = window_at(stencil, spot, i / pass->x.size, i % pass->x.size);
            balance += value <= pivot ? 1 : -1;
            below = value <= pivot && value > below ? value : below;
            above = value > pivot && value < above ? value : above;
        }
        *(balance > 0 ? &high : &low) = balance > 0 ? below : above;
    }
    store_value(pass->to, stencil->targets[0], spot.index, low);
}

// Writes the last channel again, unfiltered. Its window is the one place at the filter's centre.
PORTABLE void alpha_at(const Stencil *stencil, Spot spot) {
    for (int i = 0; i < MAX_OUTPUTS && spot.channel == stencil->pass.channels - 1; i++)
        if (stencil->targets[i])
            store_value(stencil->pass.to, stencil->targets[i], spot.index,
                        window_at(stencil, spot, 0, 0));
}
