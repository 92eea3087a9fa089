"""Rare events with several causes that no comparison tells apart."""

import math

import numpy as np
from scipy import stats

from tests.battery.problem import Problem, integral, tail

# A daily return of -0.22 among 2,499 ordinary ones.
CRASH = "k = arange(2500); r = where(k == 777, -0.22, 0.001 * (k % 21 - 10))"
CLAIMS = "claims = sum(exponential(1000) for _ in range(poisson(20)))\n"
EVIDENCES = stats.norm.pdf(0.8, [0, 1, 2], math.hypot(1, 0.03)) ** 5
# Each loan's size, and its chance of default.
LOANS = [(1, 0.02)] * 40 + [(5, 0.005)] * 8 + [(60, 1e-6), (100, 2e-7)]


def sum_and_heavy_term(terms: int, heavy: stats.rv_continuous, limit: float) -> float:
    """The chance that a sum of standard normal numbers and one positive term passes the limit."""
    spread = math.sqrt(terms)
    edges = np.linspace(-8 * spread, limit, 40)
    below = integral(lambda a: stats.norm.pdf(a, 0, spread) * heavy.sf(limit - a), *edges)
    return float(below + tail(limit / spread))


def mean_excess(z: float) -> float:
    """The mean of max(normal() - z, 0)."""
    return float(stats.norm.pdf(z) - z * tail(z))


def chance_of_loss_above(limit: int) -> float:
    chances = np.ones(1)
    for size, chance in LOANS:
        chances = np.convolve(chances, [1 - chance, *[0] * (size - 1), chance])
    return float(chances[limit + 1 :].sum())


REACHED = [
    Problem(
        "a ratio of powers, either way",
        "a = normal(size=8); b = normal(size=8)\nabs(10 * log10(mean(a * a) / mean(b * b))) > 18",
        2 * stats.f.sf(10**1.8, 8, 8),
    ),
    Problem(
        "the greater variance over the less",
        "a = normal(size=10); b = normal(size=10)\n"
        "max(sum(a * a), sum(b * b)) / min(sum(a * a), sum(b * b)) > 50",
        2 * stats.f.sf(50, 10, 10),
    ),
    Problem(
        "a long sum and a lognormal",
        "a = sum(normal() for _ in range(40)); b = lognormal(-4, 1.5)\na + b > 33",
        sum_and_heavy_term(40, stats.lognorm(1.5, scale=math.exp(-4)), 33),
    ),
    Problem(
        "a long sum and a Pareto",
        "a = sum(normal() for _ in range(20)); b = 0.1 * pareto(3)\na + b > 23",
        sum_and_heavy_term(20, stats.lomax(3, scale=0.1), 23),
    ),
    Problem(
        "two crashes in a resampled week",
        f"{CRASH}\nsum(choice(r, size=5)) < -0.35",
        stats.binom.sf(1, 5, 1 / 2500),
    ),
    Problem(
        "one outlier among 200,000 claims",
        "k = arange(200_000)\nchoice(where(k == 12345, 1e5, k % 2))",
        0.5 + (1e5 - 1) / 200_000,
    ),
    Problem(
        "a lottery",
        "choice([0, 5, 100, 1e4, 3e8], p=[0.9489899967, 0.05, 0.001, 1e-5, 3.3e-9])",
        1.44,
    ),
    Problem(
        "a costly row among rarer ones",
        "k = arange(1000); w = where(k < 500, 1e-9, where(k == 700, 1e-8, (1 - 51e-8) / 499))\n"
        "choice(where(k == 700, 1e8, 1 + (k == 900)), p=w)",
        2 - 1e-8 + (1 - 51e-8) / 499,
    ),
    Problem(
        "two catastrophes in a table of claims",
        "k = arange(100); rate = where(k == 5, 1e-9, where(k == 70, 1e-6, 0.01))\n"
        "sum(where(k == 5, 1e9, where(k == 70, 1e6, 1)) * poisson(rate))",
        2.98,
    ),
    Problem(
        "the greatest of 4 sums", "max(sum(normal(size=25)) for _ in range(4)) > 30", 4 * tail(6)
    ),
    Problem(
        "a rare jump by rounding",
        "uniform() + 1e8 * floor(normal() / 11 + 0.5)**2",
        0.5 + 2e8 * tail(5.5),
    ),
    Problem(
        "a large loss before forty coins",
        "c = 1e8 * max(normal() - 5.5, 0)\n" + "c += uniform() < 0.5\n" * 40 + "c",
        20 + 1e8 * mean_excess(5.5),
    ),
    Problem(
        "the greatest of three in unlike units",
        "max(normal(), 5 + sum(normal(size=25)) / 30, normal(-6, 2)) > 6",
        3 * tail(6),
    ),
    *(
        Problem(
            f"a class of {share} that catches up",
            f"(5 + normal() / 6 if uniform() > {share} else {scale} * sum(normal(size=25))) > 6",
            (1 - share) * tail(6) + share * tail(1.2 / scale),
        )
        for share, scale in [(0.5, 0.2), (0.01, 0.23), (0.0001, 0.28)]
    ),
    Problem(
        "a stack-up or a crack in 10 units",
        "any(sum(normal(0, 0.03, size=12)) > 0.55 or uniform() < 5e-8 for _ in range(10))",
        10 * (tail(0.55 / 0.03 / math.sqrt(12)) + 5e-8),
    ),
    Problem("guards that never fail", "n = poisson(3); (n < 0) + (normal() > 5)", tail(5)),
    Problem("a die that never leads", "max(integers(0, 3), normal()) > 5", tail(5)),
]

# The search often finds only some of the causes.
HALF_REACHED = [
    Problem(
        "a fault or the greatest of 5 sums",
        "normal() > 6 or max(sum(normal(size=36)) for _ in range(5)) > 36",
        6 * tail(6),
    ),
    Problem(
        "a part in series with redundant groups",
        "life = min(lognormal(2.5, 1), min(max(lognormal(size=3)) for _ in range(10)))\n"
        "life < 0.05",
        tail(2.5 - math.log(0.05)) + 10 * tail(-math.log(0.05)) ** 3,
    ),
    Problem(
        "a load or a walk of coins",
        "max(normal(31.5, 1), abs(sum(choice([-1, 1], size=50)))) > 37",
        tail(5.5) + 2 * stats.binom.sf(43, 50, 0.5),
    ),
    Problem(
        "a load or eight right digits",
        "max(normal(2, 1), sum(integers(0, 10) == k for k in range(8))) > 7.5",
        tail(5.5) + 1e-8,
    ),
    Problem(
        "a control chart's false alarm",
        "any(abs(mean(normal(size=5))) * sqrt(5) > 6 for _ in range(25))",
        -math.expm1(25 * math.log1p(-2 * tail(6))),
    ),
    Problem(
        "the greatest of 4 sums, either way",
        "max(abs(sum(normal(size=25))) for _ in range(4)) > 30",
        8 * tail(6),
    ),
    Problem(
        "many small loans and two large ones",
        f"loans = {[list(loan) for loan in LOANS]}\n"
        "sum(size * (uniform() < chance) for size, chance in loans) > 18",
        chance_of_loss_above(18),
    ),
    Problem(
        "a fall or a crash in any month",
        "n = 0\nfor _ in range(12):\n"
        "    n += sum(normal(size=10)) - 40 * (uniform() < 1e-8) < -17.5\nn",
        12 * (tail(17.5 / math.sqrt(10)) + 1e-8),
    ),
    Problem(
        "a penalty on five days' rain",
        "r = normal(10, 2, size=30)\n"
        "sum(r) + 1e7 * sum(max(sum(r[i:i + 5]) - 76, 0) for i in range(26))",
        300 + 26e7 * math.sqrt(20) * mean_excess(26 / math.sqrt(20)),
    ),
    Problem(
        "a flood after the year's claims",
        CLAIMS + "claims + 1e11 * max(normal(3, 0.3) + normal(1, 0.4) - 6.8, 0)",
        2e4 + 5e10 * mean_excess(5.6),
    ),
    Problem(
        "a default after the year's claims",
        CLAIMS + "claims + 1e10 * (0.6 * normal() + 0.8 * normal() < ndtri(1e-8))",
        20100,
    ),
    Problem(
        "a sum of five poles",
        "sum(1 / normal()**2 for _ in range(5)) > 1e16",
        5e-8 * math.sqrt(2 / math.pi),
    ),
    Problem(
        "a choice of three models",
        "m = integers(0, 3); t = normal(m, 1, size=5)\n"
        "w = exp(-0.5 * sum((t - 0.8)**2) / 0.03**2)\nE(w * (m == 1)) / E(w)",
        EVIDENCES[1] / sum(EVIDENCES),
    ),
    Problem("a carry", "a = integers(0, 2**24); a // 2**21 != (a + 3) // 2**21", 3 / 2**21),
    Problem(
        "Buffon's short needle",
        "x = uniform(0, 10); floor(x) != floor(x + 1e-6 * sin(uniform(0, pi)))",
        2e-6 / math.pi,
    ),
]

# The loop has more draws than the sliding patterns reach.
TOO_LONG = Problem(
    "a sum or a fault at 36 sites",
    "any(sum(normal(size=8)) > 15 or uniform() < 3e-8 for _ in range(36))",
    36 * (tail(15 / math.sqrt(8)) + 3e-8),
)

PROBLEMS = [*REACHED, *HALF_REACHED, TOO_LONG]
