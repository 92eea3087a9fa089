// The normal distribution's quantile function. One uniform number gives one normal one, in order,
// which is what Sobol points and VEGAS grids need. The CPU and the GPU share this text.
//
// The form is that of Giles, "Approximating the erfinv function" (2011): with x = 2u - 1 and
// w = -log(1 - x^2), the quantile over x is smooth in w, and beyond w = 6.25 (one draw in a
// thousand) in sqrt(w). The coefficients are Chebyshev fits by mpmath's chebyfit, about the middle
// of w in [0, 6.25] and of sqrt(w) in [2.5, 6.1]. The relative error is under 1e-13, or 1e-6 for
// floats.
#pragma once

#include "base/portable.h"

#define NORMAL_TAIL 6.25

PORTABLE double normal_depth(double u) {
    return -log(4 * u * (1 - u));
}

PORTABLE double normal_centre(double u, double depth) {
    const double terms[] = {
        -1.1060652177206067e-16, 4.647583647059029e-16,   7.906185331790888e-15,
        -6.392758800676681e-14,  -9.96830584974776e-14,   3.784715127907016e-12,
        -1.8447876374821097e-11, -7.693198654633185e-11,  1.4870138933303154e-09,
        -5.814902037761239e-09,  -4.11125549940372e-08,   5.98886765221747e-07,
        -1.9310640324109817e-06, -1.9632849665575193e-05, 0.0002640820489877921,
        -0.0010475115712202865,  -0.008532899177177325,   0.3396349587014186,
        2.338620710026593};
    double sum = terms[0];
    UNROLLED
    for (unsigned i = 1; i < sizeof terms / sizeof *terms; i++)
        sum = sum * (depth - 3.125) + terms[i];
    return sum * (2 * u - 1);
}

PORTABLE_OUTLINED double normal_tail(double u, double depth) {
    const double terms[] = {
        2.1007242666800081e-13,  -4.4784921309107296e-12, 1.6230451537994836e-11,
        3.4597863571594324e-11,  -3.118417138707409e-10,  5.528614691147618e-10,
        5.309073460595286e-10,   -4.843348648958257e-09,  1.4832904656798237e-08,
        -2.8528901732035025e-08, 1.1999320773910662e-08,  1.4509667631707626e-07,
        -6.451020332873626e-07,  1.7310844421536826e-06,  -3.5834475121908973e-06,
        6.3906868212502855e-06,  -1.1515322874253372e-05, 2.65672087881042e-05,
        -8.248094206377268e-05,  0.00027839330456278064,  -0.0008018822304152637,
        0.0008834167768669237,   1.4284194748830095,      5.858696529213064};
    double sum = terms[0];
    UNROLLED
    for (unsigned i = 1; i < sizeof terms / sizeof *terms; i++)
        sum = sum * (sqrt(depth) - 4.3) + terms[i];
    return sum * (2 * u - 1);
}

// For u from 2^-53 to 1 - 2^-53.
PORTABLE double normal_quantile(double u) {
    double depth = normal_depth(u);
    return depth < NORMAL_TAIL ? normal_centre(u, depth) : normal_tail(u, depth);
}

#ifdef __CUDACC_RTC__
PORTABLE float normal_quantile(float u) {
    const float centre[] = {-6.52433595e-09F, -1.20603384e-08F, 6.02128868e-07F, -2.15968964e-06F,
                            -1.96400378e-05F, 0.000264848967F,  -0.001047505F,   -0.0085338186F,
                            0.339634957F,     2.33862089F};
    const float tail[] = {-5.83004403e-06F, 1.94275123e-05F, -8.7358193e-06F,  -6.24802045e-06F,
                          -8.36210882e-05F, 0.000313320345F, -0.000801817826F, 0.000869905895F,
                          1.42841948F,      5.8586974F};
    float depth = -__logf(4 * u * (1 - u)), sum = 0;
    if (depth < (float)NORMAL_TAIL) {
        for (float term : centre)
            sum = sum * (depth - 3.125F) + term;
    } else {
        for (float term : tail)
            sum = sum * (sqrtf(depth) - 4.3F) + term;
    }
    return sum * (2 * u - 1);
}
#endif
