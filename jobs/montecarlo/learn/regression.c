#include "jobs/montecarlo/learn/regression.h"

// How many elite samples are read to choose a draw's leader.
enum { SCREENED_ELITES = 32 };

// The share of a draw's variance that a line must explain for the elites to count as a thin band.
#define THIN_BAND 0.9
// The share of variance that a draw farther back must explain to replace the previous draw as
// leader.
#define STRONG_CORRELATION 0.8
// The advantage in log variance that each flared end of a line is given. A needless flare wastes a
// few samples, while a missing flare loses the band's end.
#define FLARE_BONUS 0.15

// The distance back to the draw that is most correlated with `draw`. So few elites show only a
// strong correlation, and the previous draw is taken if there is none.
static uint16_t likeliest_lag(const EliteSampleCluster *cluster, uint32_t draw) {
    double products[SLOPED_DRAWS] = {0}, squares[SLOPED_DRAWS] = {0}, best = STRONG_CORRELATION;
    size_t step = cluster->count / SCREENED_ELITES + 1;
    for (size_t i = 0; i < cluster->count; i += step) {
        const EliteSample *elite = &cluster->items[i];
        if (draw >= elite->draws)
            continue;
        double own = elite->weight * (elite->scores[draw] - cluster->marginals[draw].mean);
        for (uint32_t other = 0; other <= draw; other++) {
            double offset = elite->scores[other] - cluster->marginals[other].mean;
            products[other] += own * offset;
            squares[other] += elite->weight * offset * offset;
        }
    }
    uint32_t leader = draw - 1;
    for (uint32_t other = 0; other < draw; other++) {
        double explained = products[other] * products[other] / (squares[other] * squares[draw]);
        if (explained > best) {
            best = explained;
            leader = other;
        }
    }
    return (uint16_t)(draw - leader);
}

// The logarithm of the factor by which a line's residual variance grows at this score of the
// leader.
static double log_growth(const ConsecutiveDrawRegression *line, double leader) {
    return line->flares[leader > 0] ? leader * leader : 0;
}

// An elite sample's weight in a least-squares fit, which is less where the line flares.
static double precision_of(const ConsecutiveDrawRegression *line, const EliteSample *elite,
                           double leader) {
    return line->flares[leader > 0] ? elite->weight * exp(-log_growth(line, leader))
                                    : elite->weight;
}

// Fits the mean and the slope of a line whose `lag` and `flares` are set.
static void fit_line(ConsecutiveDrawRegression *line, const EliteSampleCluster *cluster,
                     uint32_t draw) {
    double x_mean = cluster->marginals[draw - line->lag].mean,
           y_mean = cluster->marginals[draw].mean;
    double total = 0, xs = 0, ys = 0, squares = 0, products = 0;
    for (const EliteSample *elite = cluster->items; elite < cluster->items + cluster->count;
         elite++) {
        if (draw >= elite->draws)
            continue;
        double leader = elite->scores[draw - line->lag], weight = precision_of(line, elite, leader);
        double x = leader - x_mean, y = elite->scores[draw] - y_mean;
        total += weight;
        xs += weight * x;
        ys += weight * y;
        squares += weight * x * x;
        products += weight * x * y;
    }
    line->slope = (products - xs * ys / total) / larger(squares - xs * xs / total, MIN_VARIANCE);
    line->mean = y_mean + ys / total - line->slope * (x_mean + xs / total);
}

// Sets a fitted line's `variance`, and returns the mean logarithm of its variance at the elites.
// The line with the least such mean has the greatest likelihood.
static double measure_residuals(ConsecutiveDrawRegression *line, const EliteSampleCluster *cluster,
                                uint32_t draw) {
    double squares = 0, growths = 0, total = cluster->marginals[draw].weight;
    for (const EliteSample *elite = cluster->items; elite < cluster->items + cluster->count;
         elite++) {
        if (draw >= elite->draws)
            continue;
        double leader = elite->scores[draw - line->lag];
        double residual = elite->scores[draw] - line->mean - line->slope * leader;
        squares += precision_of(line, elite, leader) * residual * residual;
        growths += elite->weight * log_growth(line, leader);
    }
    line->variance = MIN_VARIANCE + squares / total;
    return log(line->variance) + growths / total;
}

// Returns the likeliest of the lines that flare at neither end, at one end or at both. A band that
// lies far out in the leader's tail has no ends, and a flare would only misstate its scale.
static ConsecutiveDrawRegression with_flares(ConsecutiveDrawRegression best,
                                             const EliteSampleCluster *cluster, uint32_t draw) {
    double least = log(best.variance);
    bool has_ends = fabs(cluster->marginals[draw - best.lag].mean) < 1.5;
    for (int ends = 1; has_ends && ends < 4; ends++) {
        ConsecutiveDrawRegression line = {.lag = best.lag, .flares = {ends & 1, ends & 2}};
        fit_line(&line, cluster, draw);
        double log_variance = measure_residuals(&line, cluster, draw) -
                              FLARE_BONUS * (line.flares[0] + line.flares[1]);
        if (log_variance < least) {
            least = log_variance;
            best = line;
        }
    }
    return best;
}

ConsecutiveDrawRegression regress_on_earlier_draw(const EliteSampleCluster *cluster,
                                                  uint32_t draw) {
    const DrawZScoreStatistics *own = &cluster->marginals[draw];
    ConsecutiveDrawRegression line = {.lag = likeliest_lag(cluster, draw)};
    fit_line(&line, cluster, draw);
    // A slope this slight cannot explain enough, so the residuals need not be measured.
    if (line.slope * line.slope * cluster->marginals[draw - line.lag].variance <
        0.1 * own->variance)
        return (ConsecutiveDrawRegression){0};
    measure_residuals(&line, cluster, draw);
    double explained = 1 - line.variance / own->variance;
    if (!(explained > 0.25 && explained * own->effective > 12 && fabs(line.slope) < 30))
        return (ConsecutiveDrawRegression){0};
    return explained > THIN_BAND ? with_flares(line, cluster, draw) : line;
}
