"""Quantiles that lie at or near a gap in the values, so that a run may land on either side."""

from scipy import optimize, stats

from tests.battery.problem import Problem, tail

BETWEEN_TWO_HUMPS = optimize.brentq(lambda x: 0.99 * tail(x) - 0.01 * stats.norm.cdf(x - 10), 0, 10)

PROBLEMS = [
    Problem(
        "a quantile on a step of resampled data",
        "Quantile(choice(1000 / (1000 - arange(1000))), 0.99)",
        1000 / 11,
    ),
    Problem(
        "a quantile on a step before a thin value",
        "Quantile(choice([0, 100, 101], p=[0.99, 0.0001, 0.0099]), 0.99)",
        0,
    ),
    Problem(
        "a quantile just below a gap",
        "Quantile(uniform() + 10 * (uniform() < 0.009999), 0.99)",
        0.99 / 0.990001,
    ),
    Problem(
        "a quantile between two humps",
        "Quantile(normal() + 10 * (uniform() < 0.01), 0.99)",
        BETWEEN_TWO_HUMPS,
    ),
    Problem("a median between two humps", "Quantile(normal() + choice([-6, 6]), 0.5)", 0),
]
