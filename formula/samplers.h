// Samplers for the distributions that need more than one uniform number. Each starts from the
// draw's own uniform number `u`, and takes any further numbers from a separate Philox stream for
// that draw. A rejection therefore never changes the numbers of later draws. This file is compiled
// for both the CPU and the GPU.
#pragma once

#include "formula/normal.h"
#include "formula/philox.h"

// A rejection sampler's stream of extra uniform numbers for one draw. `made` counts the numbers
// taken so far.
typedef struct {
    uint64_t seed, sample;
    uint32_t draw, made;
} RejectionSamplingStream;

PORTABLE_OUTLINED double attempt(RejectionSamplingStream *attempts) {
    PhiloxBits bits = philox(attempts->seed, attempts->sample, attempts->draw, ++attempts->made);
    return unit_double(bits.word[0], bits.word[1]);
}

// Samples the logarithm of a gamma variate, since the variate itself would underflow for a small
// shape. The method is Marsaglia and Tsang's, from "A simple method for generating gamma variables"
// (2000).
PORTABLE_OUTLINED double log_of_gamma(RejectionSamplingStream *attempts, double u, double shape) {
    double boost = shape < 1 ? log(attempt(attempts)) / shape : 0;
    double d = shape + (shape < 1) - 1.0 / 3, c = 1 / sqrt(9 * d);
    for (;; u = attempt(attempts)) {
        double z = normal_quantile(u), y = c * z;
        if (y <= -1)
            continue;
        double log_v = 3 * log1p(y), v_less_one = y * (3 + y * (3 + y));
        if (log(attempt(attempts)) < z * z / 2 + d * (log_v - v_less_one))
            return log(d) + log_v + boost;
    }
}

PORTABLE_OUTLINED double sample_gamma(RejectionSamplingStream *attempts, double u, double shape,
                                      double scale) {
    return scale * exp(log_of_gamma(attempts, u, shape));
}

PORTABLE_OUTLINED double sample_beta(RejectionSamplingStream *attempts, double u, double a,
                                     double b) {
    double first = log_of_gamma(attempts, u, a);
    return 1 / (1 + exp(log_of_gamma(attempts, attempt(attempts), b) - first));
}

PORTABLE_OUTLINED double sample_student(RejectionSamplingStream *attempts, double u, double df,
                                        double unused) {
    (void)unused;
    double chi = log_of_gamma(attempts, attempt(attempts), df / 2);
    return normal_quantile(u) * sqrt(df / 2) * exp(-chi / 2);
}

// The log of the Poisson probability, log(mean^k e^-mean / k!), in a form that avoids cancellation
// when k and the mean are both large.
PORTABLE double log_poisson(double k, double mean) {
    if (k < 100)
        return k * log(mean) - mean - lgamma(k + 1);
    double stirling = log(6.283185307179586 * k) / 2 + (1.0 / 12 - 1 / (360 * k * k)) / k;
    return k * log1p((mean - k) / k) + (k - mean) - stirling;
}

// Samples a Poisson count. A small mean uses inversion by sequential search. A large mean uses
// Hormann's PTRS, from "The transformed rejection method for generating Poisson random variables"
// (1993).
PORTABLE_OUTLINED double sample_poisson(RejectionSamplingStream *attempts, double u, double mean,
                                        double unused) {
    (void)unused;
    if (mean < 30) {
        double k = 0;
        for (double mass = exp(-mean); u > mass && (k < mean || mass > 0x1p-60); mass *= mean / ++k)
            u -= mass;
        return k;
    }
    double b = 0.931 + 2.53 * sqrt(mean), a = 0.02483 * b - 0.059;
    double hat = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);
    for (;; u = attempt(attempts)) {
        double v = attempt(attempts), edge = 0.5 - fabs(u - 0.5);
        double k = floor((2 * a / edge + b) * (u - 0.5) + mean + 0.43);
        if ((edge >= 0.07 && v <= squeeze) ||
            (k >= 0 && log(v * hat / (a / (edge * edge) + b)) <= log_poisson(k, mean)))
            return k;
    }
}

// Samples a binomial count for p of at most 1/2. A small mean uses inversion. A large mean uses
// Hormann's BTRS, from "The generation of binomial random variates" (1993).
PORTABLE double sample_rarer_outcome(RejectionSamplingStream *attempts, double u, double n,
                                     double p) {
    double mean = n * p, rest = n * (1 - p);
    if (mean < 30) {
        double k = 0;
        for (double mass = exp(n * log1p(-p)); u > mass && k < n && (k < mean || mass > 0x1p-60);
             k++) {
            u -= mass;
            mass *= (n - k) / (k + 1) * p / (1 - p);
        }
        return k;
    }
    double spread = sqrt(mean * (1 - p)), b = 1.15 + 2.53 * spread;
    double a = 0.0248 * b + 0.01 * p - 0.0873, hat = (2.83 + 5.1 / b) * spread;
    double mode = floor((n + 1) * p), peak = log_poisson(mode, mean) + log_poisson(n - mode, rest);
    for (;; u = attempt(attempts)) {
        double v = attempt(attempts), edge = 0.5 - fabs(u - 0.5);
        double k = floor((2 * a / edge + b) * (u - 0.5) + mean + 0.5);
        if (k < 0 || k > n)
            continue;
        if ((edge >= 0.07 && v <= 0.92 - 4.2 / b) ||
            log(v * hat / (a / (edge * edge) + b)) <=
                log_poisson(k, mean) + log_poisson(n - k, rest) - peak)
            return k;
    }
}

PORTABLE_OUTLINED double sample_binomial(RejectionSamplingStream *attempts, double u, double n,
                                         double p) {
    double count = sample_rarer_outcome(attempts, p > 0.5 ? 1 - u : u, n, p > 0.5 ? 1 - p : p);
    return p > 0.5 ? n - count : count;
}

// Samples an integer from 0 to count - 1 in a float32 program, where `u` has too few bits. `u`
// supplies the leading 12 bits, and an extra uniform number supplies the rest.
PORTABLE_OUTLINED double sample_below(RejectionSamplingStream *attempts, double u, double count,
                                      double unused) {
    (void)unused;
    return fmin(floor((floor(u * 4096) + attempt(attempts)) / 4096 * count), count - 1);
}
