// A gradient's arithmetic, for both back ends.
#pragma once

#include "kernels/filter/values.h"

// Of the 3 by 3 window at `corner`, whose values are `forward` and `across` apart. With no weight
// at the sides it reads only two neighbours; else it reads all nine, so that any NaN shows.
GENERIC Real slope(const Real *corner, int forward, int across, Real side, Real middle) {
    const Real *near = corner, *centre = near + forward, *far = centre + forward;
    Real central = middle * (far[across] - near[across]);
    Real sides = side * (far[0] - near[0]) + side * (far[across + across] - near[across + across]);
    Real unweighted = 0 * centre[0] + 0 * centre[across] + 0 * centre[across + across];
    return central + (side == 0 ? 0 : sides + unweighted);
}

// A folded angle stays below pi after rounding too.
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
