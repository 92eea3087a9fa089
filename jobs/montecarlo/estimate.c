#include "jobs/montecarlo/estimate.h"

#include "base/size.h"

#define NORMAL_975 1.959963984540054
// A power tail has at least this Hill estimate over the larger half of the maxima.
#define MIN_WIDE_HILL 0.4
// The maxima of a short run show this much skewness even if its samples are symmetric.
#define MIN_SKEWNESS 0.02
// Summing the samples leaves a mean with about this relative error.
#define ROUNDING_OF_A_MEAN 5e-16

enum { MIN_EFFECTIVE_SAMPLES = 30 };

// The maxima of smaller groups of samples say nothing about a tail.
enum { MIN_SAMPLES_PER_STRIPE = 15 };

// Fisher's expansion (Abramowitz and Stegun 26.7.5) is good to 1% from 2 degrees of freedom up, and
// to six digits from 15.
double student_975(double df) {
    if (df < 2)
        return tan(0.475 * M_PI);
    const double z = NORMAL_975, s = z * z;
    double terms[] = {(s + 1) / 4, ((5 * s + 16) * s + 3) / 96,
                      (((3 * s + 19) * s + 17) * s - 15) / 384,
                      ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160};
    return z * (1 + (terms[0] + (terms[1] + (terms[2] + terms[3] / df) / df) / df) / df);
}

static int list_extremes(const SampleGroupMaxima *extremes, double maxima[STRIPES]) {
    int count = 0;
    for (int stripe = 0; stripe < STRIPES; stripe++)
        if (extremes->keys[stripe])
            maxima[count++] = value_of_key(extremes->keys[stripe]);
    return count;
}

// A sort by insertion is faster than qsort for so few numbers.
static void sort_falling(double *values, int count) {
    for (int i = 1; i < count; i++) {
        double value = values[i];
        int place = i;
        for (; place > 0 && values[place - 1] < value; place--)
            values[place] = values[place - 1];
        values[place] = value;
    }
}

int sort_extremes(const SampleGroupMaxima *extremes, double sorted[STRIPES]) {
    int count = list_extremes(extremes, sorted);
    sort_falling(sorted, count);
    return count;
}

// Whether a few samples dominate the variance. Its effective sample size is about 1 / sum(share^2),
// where `share` is each sample's part of the variance. The maxima of the stripes (independent
// groups of samples) stand in for the largest samples; with too few stripes, only the single
// largest share is tested. That share must also be far above the average, since in a short run even
// normally distributed samples have large shares.
static bool has_outliers(Moments all, const double *maxima, int stripes) {
    double largest_share = all.range / all.spread * (all.range / all.spread), squared_shares = 0;
    for (int i = 0; i < stripes; i++) {
        double size = maxima[i] / all.spread, share = size * size;
        squared_shares += share * share;
    }
    double few = stripes < STRIPES / 2 ? largest_share : squared_shares;
    return all.count < MIN_EFFECTIVE_SAMPLES ||
           (few > 1.0 / MIN_EFFECTIVE_SAMPLES && largest_share * all.count > 50);
}

// How much farther the 95% interval must reach on the side of a long tail, in standard errors, by
// the first term of the Cornish-Fisher expansion (Hall 1992). The maxima stand in for the samples
// that make the skewness. Their signs are not known, so both sides get this.
static double reach_for_skewness(Moments all, const double *maxima, int stripes) {
    double skewness = 0;
    for (int i = 0; i < stripes; i++)
        skewness += pow(larger(maxima[i], 0) / all.spread, 3);
    if (skewness < MIN_SKEWNESS)
        return 0;
    return fmin(skewness, 1) * (2 * NORMAL_975 * NORMAL_975 + 1) / 6;
}

// Hill's estimator of 1 / a, for a tail that falls as x^-a, from the `top` largest of the sample
// groups' maxima.
static double hill_estimate(const double *maxima, int top) {
    double sum = 0;
    for (int i = 0; i < top; i++)
        sum += log(maxima[i] / maxima[top]);
    return sum / top;
}

// Estimates 1 / a, for a tail that falls as x^-a, from all the sample groups' maxima, and so with
// half the noise of Hill's estimator. Their logarithms have a Gumbel distribution with scale 1 / a,
// which is found from their second L-moment (Hosking 1990).
static double gumbel_estimate(const double *maxima, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += (count - 1 - 2 * i) * log(maxima[i] / maxima[count / 2]);
    return sum / (count * (count - 1)) / M_LN2;
}

// Whether an output's tail falls as x^-a with a at most about 2, which makes the variance infinite.
// A rare jump of fixed size would pass the Gumbel test, but it leaves the largest of the sample
// groups' maxima alike, so it fails the Hill tests. The maxima may get sorted.
static bool has_power_tail(double *maxima, int stripes) {
    for (int i = 0; i < stripes; i++)
        if (!(maxima[i] > 0))
            return false;
    sort_falling(maxima, stripes);
    return stripes >= STRIPES / 4 && hill_estimate(maxima, stripes / 8) > 0.15 &&
           hill_estimate(maxima, stripes / 2) > MIN_WIDE_HILL &&
           gumbel_estimate(maxima, stripes) > 0.48;
}

bool has_power_tail_beyond(const SamplingRunProgress *run, uint32_t output, double offset) {
    double maxima[STRIPES];
    int stripes = list_extremes(&run->extremes[output], maxima);
    for (int i = 0; i < stripes; i++)
        maxima[i] += offset;
    return has_power_tail(maxima, stripes);
}

double widening_for_outlier(double farthest, double spread, double count) {
    double share = spread > 0 ? pow(farthest / spread, 2) : 0;
    return sqrt(1 + 2 * larger(share - 8 / count, 0));
}

// Sets the standard error of a Sobol run, from the spread of the means of its replicas (independent
// scrambles). That spread is too small in two cases, which are corrected here. If a few means lie
// far to one side, more such means are to be expected than came. And if the formula is
// discontinuous, every replica may have put equally many points on each side of a jump, though one
// more or fewer was nearly as likely. The samples' range is approximate and differs between back
// ends, so it serves as the jump's size only if the jump is rare.
static void set_error_of_replicas(Estimate *estimate, const SamplingRunProgress *run,
                                  uint32_t output, Moments all, Moments means) {
    double farthest = 0;
    for (size_t replica = 0; replica < run->slice.replicas; replica++)
        farthest =
            larger(farthest,
                   fabs(run_column(run, replica * run->slice.outputs + output).mean - means.mean));
    double widening = widening_for_outlier(farthest, means.spread, means.count);
    double error = widening * means.spread / sqrt(means.count * (means.count - 1));
    double deviation = all.spread / sqrt(all.count);
    double jump = all.range > 16 * deviation ? all.range : 2 * deviation;
    double least = run->program->has_jumps || means.range == 0 ? 2 * jump / all.count : 0;
    estimate->std_error = larger(error, least);
    estimate->unmeasured_error = least > error ? least * sqrt(1 - pow(error / least, 2)) : 0;
    estimate->critical_value = student_975(means.count - 1);
}

// Whether the sample groups' maxima lie too close together for a power tail, and no sample has a
// share of the variance that could count as an outlier. That spares most outputs the full tests.
static bool is_tame(Moments all, const SampleGroupMaxima *extremes) {
    uint32_t least = UINT32_MAX, greatest = 0;
    for (int stripe = 0; stripe < STRIPES; stripe++) {
        least = MIN(least, extremes->keys[stripe] ? extremes->keys[stripe] : UINT32_MAX);
        greatest = MAX(greatest, extremes->keys[stripe]);
    }
    double share = all.range / all.spread * (all.range / all.spread);
    return all.count >= MIN_EFFECTIVE_SAMPLES &&
           STRIPES * share * share < 1.0 / MIN_EFFECTIVE_SAMPLES &&
           (value_of_key(least) <= 0 ||
            value_of_key(greatest) < exp(MIN_WIDE_HILL) * value_of_key(least));
}

Estimate estimate_output(const SamplingRunProgress *run, uint32_t output) {
    Moments all = {0}, means = {0};
    for (size_t replica = 0; replica < run->slice.replicas; replica++) {
        Moments own = run_column(run, replica * run->slice.outputs + output);
        all = merge_moments(all, own);
        means = merge_moments(means, (Moments){.count = 1, .mean = own.mean});
    }
    Estimate estimate = {.mean = all.mean,
                         .std_error = all.spread / sqrt(all.count * (all.count - 1)),
                         .critical_value = NORMAL_975,
                         .deviation = all.spread / sqrt(all.count - 1),
                         .range = all.range,
                         .varied = all.range > 0};
    if (run->slice.method == METHOD_SOBOL)
        set_error_of_replicas(&estimate, run, output, all, means);
    if (estimate.varied)
        estimate.std_error = larger(estimate.std_error, ROUNDING_OF_A_MEAN * fabs(all.mean));
    // A smaller standard deviation means that the samples differ only by rounding.
    if (estimate.deviation > 1e-14 * fabs(all.mean) && !is_tame(all, &run->extremes[output])) {
        double maxima[STRIPES];
        int stripes = list_extremes(&run->extremes[output], maxima);
        estimate.has_outliers = has_outliers(all, maxima, stripes);
        estimate.critical_value += reach_for_skewness(all, maxima, stripes);
        estimate.has_power_tail =
            all.count >= MIN_SAMPLES_PER_STRIPE * stripes && has_power_tail(maxima, stripes);
    }
    return estimate;
}

bool is_erratic(const SamplingRunProgress *run) {
    for (uint32_t output = 0; output < run->slice.outputs; output++) {
        Estimate estimate = estimate_output(run, output);
        if (estimate.has_outliers || estimate.has_power_tail)
            return true;
    }
    return false;
}
