// The quantile function (inverse CDF) of the normal distribution. It maps one uniform number to one
// normal number and preserves their order, as Sobol points and VEGAS grids require. This file is
// compiled for both the CPU and the GPU.
//
// The form is that of Giles, "Approximating the erfinv function" (2011): with x = 2u - 1 and
// w = -log(1 - x^2), the quantile over x is smooth in w, and beyond w = 6.25 (one draw in a
// thousand) in sqrt(w). The coefficients are Chebyshev fits by mpmath's chebyfit, about the middle
// of w in [0, 6.25] and of sqrt(w) in [2.5, 6.1]. The relative error is under 1e-13, or 2e-6 for
// floats.
#pragma once

#include "base/portable.h"

#define NORMAL_TAIL 6.25

CONSTANT double centre_terms[] = {
    -1.1060652177206067e-16, 4.647583647059029e-16,   7.906185331790888e-15,
    -6.392758800676681e-14,  -9.96830584974776e-14,   3.784715127907016e-12,
    -1.8447876374821097e-11, -7.693198654633185e-11,  1.4870138933303154e-09,
    -5.814902037761239e-09,  -4.11125549940372e-08,   5.98886765221747e-07,
    -1.9310640324109817e-06, -1.9632849665575193e-05, 0.0002640820489877921,
    -0.0010475115712202865,  -0.008532899177177325,   0.3396349587014186,
    2.338620710026593};

#ifdef __CUDACC_RTC__
// log(m) = 2 atanh(s) with s = (m - 1) / (m + 1), as a polynomial in s^2 for m within sqrt(2) of 1.
CONSTANT double atanh_terms[] = {0.1683832517550956, 0.18121880601878923, 0.22223436167305083,
                                 0.2857141599887074, 0.4000000006187787,  0.6666666666655262,
                                 2.0000000000000004};

// Computes -log(4u(1 - u)) with a polynomial. CUDA's own log takes twice as many instructions, for
// special cases and final bits that the normal quantile does not need.
PORTABLE double normal_depth(double u) {
    double product = u - u * u, reciprocal;
    int high = __double2hiint(product), exponent = (high - 0x3FE6A09E) >> 20;
    double m = __hiloint2double(high - (exponent << 20), __double2loint(product));
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(reciprocal) : "d"(m + 1));
    double miss = 1 - (m + 1) * reciprocal;
    double s = (m - 1) * (reciprocal + reciprocal * (miss + miss * miss)), sum = atanh_terms[0];
    UNROLLED
    for (unsigned i = 1; i < sizeof atanh_terms / sizeof *atanh_terms; i++)
        sum = sum * (s * s) + atanh_terms[i];
    return (-2 - exponent) * 0.6931471805599453 - s * sum;
}
#else
PORTABLE double normal_depth(double u) {
    return -log(4 * u * (1 - u));
}
#endif

PORTABLE double normal_centre(double u, double depth) {
    double sum = centre_terms[0];
    UNROLLED
    for (unsigned i = 1; i < sizeof centre_terms / sizeof *centre_terms; i++)
        sum = sum * (depth - 3.125) + centre_terms[i];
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

// The standard normal quantile in float64, for u from 2^-53 to 1 - 2^-53.
PORTABLE double normal_quantile(double u) {
    double depth = normal_depth(u);
    return depth < NORMAL_TAIL ? normal_centre(u, depth) : normal_tail(u, depth);
}

#ifdef __CUDACC_RTC__
PORTABLE float quick_log2(float x) {
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// The standard normal quantile in float32, for u of at least 2^-33. At this precision the tail
// needs no branch: one polynomial in log2(6 + w / log(2)) covers the whole range.
PORTABLE float normal_quantile(float u) {
    const float terms[] = {-8.32374841e-05F, 0.00244667762F, 5.39496674e-05F, -0.0095406265F,
                           0.00366588729F,   0.0218535056F,  -0.0232694751F,  -0.0229022607F,
                           0.0750391336F,    -0.0295085161F, 0.220516784F,    2.00075637F,
                           3.28648453F};
    float t = quick_log2(4 - quick_log2(u - u * u)) - 3.9F, sum = -0.000287099585F;
    for (float term : terms)
        sum = sum * t + term;
    return sum * (2 * u - 1);
}
#endif
