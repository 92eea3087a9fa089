// The arithmetic of the gradient filter, shared by the CPU and the GPU.
#pragma once

#include "kernels/filter/values.h"

// The derivative in one direction of the 3 by 3 window at `corner`. `forward` is the stride in that
// direction, and `across` the stride at right angles to it. If the `side` weight is 0, only two
// neighbours count. Otherwise all nine values count, so that any NaN among them reaches the result.
GENERIC Real slope(const Real *corner, int forward, int across, Real side, Real middle) {
    const Real *near = corner, *centre = near + forward, *far = centre + forward;
    Real central = middle * (far[across] - near[across]);
    Real sides = side * (far[0] - near[0]) + side * (far[across + across] - near[across + across]);
    Real unweighted = 0 * centre[0] + 0 * centre[across] + 0 * centre[across + across];
    return central + (side == 0 ? 0 : sides + unweighted);
}

// The gradient's angle. An unsigned angle is folded into [0, pi), and stays below pi even after
// rounding to the output's type.
GENERIC Real orientation_of(const FilterPass *pass, Real gx, Real gy) {
    Real angle = gx == 0 && gy == 0 ? 0 : atan2(gy + 0, gx);
    if (pass->is_signed)
        return angle;
    angle += angle < 0 ? (Real)M_PI : 0;
    return (pass->to == DTYPE_FLOAT32 ? (float)angle : angle) >= (Real)M_PI ? 0 : angle;
}

GENERIC Real magnitude_of(Real gx, Real gy) {
    return gx != gx || gy != gy ? NAN : hypot(gx, gy);
}
