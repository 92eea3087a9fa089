"""Rare events: structural reliability, queues, and counts.

The limit states are the usual benchmarks of reliability analysis. See Engelund and Rackwitz, "A
benchmark study on importance sampling techniques in structural reliability" (1993), Der
Kiureghian and Dakessian, "Multiple design points in first and second-order reliability" (1998),
and Schueremans and Van Gemert (2005) for the four branches. Ruin and queues follow Asmussen and
Glynn, "Stochastic Simulation" (2007).
"""

import itertools
import math
from collections.abc import Callable

import numpy as np
from scipy import special, stats

from tests.battery.problem import Problem, integral, over_normal, tail


def linear(d: int, beta: float) -> Problem:
    return Problem(
        f"linear limit state at {beta}, {d} draws",
        f"sum(normal() for _ in range({d})) > {beta} * sqrt({d})",
        tail(beta),
    )


def four_branches(beta: float) -> Problem:
    """In axes turned by 45 degrees, two branches bound each coordinate."""
    side = beta + 0.5
    return Problem(
        f"four branches at {beta}",
        f"x = normal(); y = normal(); bend = {beta} + 0.1 * (x - y)**2\n"
        f"min(bend - (x + y) / sqrt(2), bend + (x + y) / sqrt(2),\n"
        f"    x - y + {side} * sqrt(2), y - x + {side} * sqrt(2)) < 0",
        2 * tail(side)
        + integral(lambda v: stats.norm.pdf(v) * 2 * tail(beta + 0.2 * v * v), -side, 0, side),
    )


def walk_reaches(height: int, steps: int, up: float) -> float:
    """The chance that a walk of steps of 1 or -1 gets to `height`."""
    chances, reached = np.zeros(steps + height + 1), 0.0
    chances[steps] = 1
    for _ in range(steps):
        chances = up * np.roll(chances, 1) + (1 - up) * np.roll(chances, -1)
        reached, chances[-1] = reached + chances[-1], 0
    return reached


def compound_poisson_tail(rate: float, shape: float, level: float) -> float:
    counts = np.arange(1, 200)
    return float(stats.poisson.pmf(counts, rate) @ stats.gamma.sf(level, shape * counts))


def waits_longer(customers: int, load: float, time: float) -> float:
    """The last customer of an M/M/1 queue that starts empty, where a service takes 1 on average."""
    ahead = np.eye(customers + 1)[0]
    for _ in range(customers):
        present, ahead = np.roll(ahead, 1), np.zeros(customers + 1)
        for count, chance in enumerate(present):  # each is served before the next arrival, or not
            served = np.arange(count)
            ahead[count - served] += chance * load / (1 + load) ** (served + 1)
            ahead[0] += chance / (1 + load) ** count
    return float(ahead[1:] @ stats.gamma.sf(time, np.arange(1, customers + 1)))


def fault_tree(
    name: str, fault: Callable[[float], str], chances: list[float], cut_sets: list[tuple[int, ...]]
) -> Problem:
    """The system fails if all the faults of any cut set occur. They are kept in names."""
    lines = [f"f{i} = {fault(chance)}" for i, chance in enumerate(chances)]
    lines.append(" or ".join(" and ".join(f"f{i}" for i in cut) for cut in cut_sets))
    exact = -sum(
        (-1) ** size * math.prod(chances[i] for i in set().union(*chosen))
        for size in range(1, len(cut_sets) + 1)
        for chosen in itertools.combinations(cut_sets, size)
    )
    return Problem(name, "\n".join(lines), exact)


def by_one_draw(chance: float) -> str:
    return f"uniform() < {chance}"


def by_overload(chance: float) -> str:
    return f"normal() > normal({stats.norm.isf(chance) * math.sqrt(2)}, 1)"


QUEUE = """wait = 0
for _ in range(40):
    wait = max(wait + exponential() - exponential(2), 0)
[wait > 0, wait > 8, wait > 25]"""

WALK = """height = 0; reached = 0
for _ in range(100):
    height += 1 if uniform() < 0.4 else -1
    if height >= 25:
        reached = 1
        break
reached"""

REJECTION = """x = y = 1
while x * x + y * y > 1:
    x = uniform(-1, 1); y = uniform(-1, 1)
hypot(x - 0.3, y - 0.2) < 0.001"""

UNITS = """a = sum(normal() for _ in range(9)) / 3
b = sum(normal() for _ in range(9)) / 3
min(1e6 * (4.5 - a), 5.5 - b) < 0"""

NINE_DRAWS = "sum(normal() for _ in range(9)) / 3"  # a standard normal number

CLASSES = """old = uniform() < 0.1; x = {}
limit = 1 if old else 5.6; cost = 1 if old else 1e8
cost if x > limit else 0"""
MEAN_OF_CLASSES = 0.1 * tail(1) + 0.9e8 * tail(5.6)
SCALED = (
    f"old = uniform() < 0.1; x = {NINE_DRAWS}; scale = 5.6 if old else 1\n"
    "(1 if old else 1e8) * ({})"
)

LOANS = """limits = [5.6 if i == 17 else 1.5 for i in range({0})]
costs = [1e8 if i == 17 else 1 for i in range({0})]
sum(costs[i] * ((normal() + normal() + normal() + normal()) / 2 > limits[i]) for i in range({0}))"""

STEEP_LOAD_FAILS = over_normal(lambda y: tail((1 - 0.001 * math.exp(1.3 * y)) / 0.1))
STEEP = (
    f"strength = normal(1, 0.1); load = 0.001 * exp(1.3 * {NINE_DRAWS})\n"
    "exponential(1) + 1e8 * ({})"
)
MEAN_OF_STEEP = 1 + 1e8 * STEEP_LOAD_FAILS

BRIDGE = [(0, 1), (2, 3), (0, 4, 3), (1, 4, 2)]

ARRIVAL = "uniform(0, 86400)"
ARRIVALS = (
    f"t = [{ARRIVAL} for _ in range({{1}})]\n"
    "{0}(abs(t[i] - t[j]) < 0.001 for i in range({1}) for j in range(i))"
)


def any_coincide(arrivals: int, window: float) -> float:
    """The chance that two of a day's arrivals come within `window` seconds of each other."""
    return -math.expm1(arrivals * math.log1p(-(arrivals - 1) * window / 86400))


PROBLEMS = [
    linear(2, 5),
    linear(50, 6),
    linear(64, 3),
    linear(250, 4.5),
    four_branches(3),
    four_branches(5),
    Problem(
        "resistance and load", "lognormal(5, 0.1) < lognormal(4, 0.2)", tail(1 / math.sqrt(0.05))
    ),
    Problem(
        "two design points",
        "x = normal()\n5 - normal() - 0.5 * (x - 0.1)**2 < 0",
        over_normal(lambda x: tail(5 - 0.5 * (x - 0.1) ** 2)),
    ),
    Problem(
        "convex limit state, 100 draws",
        "x = normal(); y = normal()\n"
        "(x + y + sum(normal() for _ in range(98))) / 10 > 4 + 2.5 * (x - y)**2",
        over_normal(lambda v: tail(4 + 5 * v * v)),
    ),
    Problem(
        "product of two normals",
        "normal() * normal() > 12",
        integral(special.k0, 12, 60) / math.pi,
    ),
    Problem(
        "twenty exponentials, short",
        "sum(exponential() for _ in range(20)) < 5",
        stats.gamma.cdf(5, 20),
    ),
    Problem(
        "ten exponentials, long",
        "sum(exponential() for _ in range(10)) > 40",
        stats.gamma.sf(40, 10),
    ),
    Problem("outside a sphere", "sum(normal()**2 for _ in range(20)) > 75", stats.chi2.sf(75, 20)),
    Problem("either side of a sum", "abs(sum(normal() for _ in range(36))) > 30", 2 * tail(5)),
    Problem("two causes", "normal() > 4.9 or normal() > 4.9", 1 - (1 - tail(4.9)) ** 2),
    Problem("two causes in unlike units", UNITS, 1 - (1 - tail(4.5)) * (1 - tail(5.5))),
    Problem(
        "series of 200 parts",
        "any(normal() > 5.5 for _ in range(200))",
        -math.expm1(200 * math.log1p(-tail(5.5))),
    ),
    Problem(
        "series of 8 sums",
        "any(sum(normal() for _ in range(4)) > 10 for _ in range(8))",
        -math.expm1(8 * math.log1p(-tail(5))),
    ),
    Problem(
        "series of 40 sums",
        "any(sum(normal() for _ in range(4)) > 11 for _ in range(40))",
        -math.expm1(40 * math.log1p(-tail(5.5))),
    ),
    Problem(
        "30 loads and their resistances",
        "loads = [normal(4, 1) for _ in range(30)]\n"
        "min(normal(11, 1) - load for load in loads) < 0",
        -math.expm1(30 * math.log1p(-tail(7 / math.sqrt(2)))),
    ),
    Problem(
        "one load on 20 resistances",
        "load = normal()\nany(load > normal(7, 1) for _ in range(20))",
        over_normal(lambda z: -math.expm1(20 * stats.norm.logsf(z - 7))),
    ),
    Problem(
        "two failures at nearly one time",
        "a = uniform(); b = uniform()\na + 1e7 * (a < b < a + 1e-7)",
        1.5 - 5e-8,
    ),
    Problem(
        "a jackpot on five reels",
        "a, b, c, d, e = [integers(0, 64) for _ in range(5)]\n"
        "1e7 * (a == b == c == d == e) + 10 * (a == b)",
        1e7 / 64**4 + 10 / 64,
    ),
    Problem("parallel of 12 parts", "all(normal() > 1 for _ in range(12))", tail(1) ** 12),
    Problem(
        "parallel of 4 parts, and a mean",
        "a, b, c, d = [normal() for _ in range(4)]\n"
        "a + 1e8 * (a > 2 and b > 2 and c > 2 and d > 2)",
        1e8 * tail(2) ** 4,
    ),
    Problem(
        "3 out of 10", "sum(normal() > 3 for _ in range(10)) >= 3", stats.binom.sf(2, 10, tail(3))
    ),
    Problem(
        "2 out of 30",
        "sum(uniform() < 1e-6 for _ in range(30)) >= 2",
        stats.binom.sf(1, 30, 1e-6),
    ),
    fault_tree("a bridge network", by_one_draw, [1e-6] * 5, BRIDGE),
    fault_tree("a bridge of loaded parts", by_overload, [1e-5] * 5, BRIDGE),
    fault_tree(
        "a fault tree of unlike parts",
        by_one_draw,
        [1e-7, 1e-3, 1e-5, 1e-5, 2e-2, 1e-4, 5e-5],
        [(0, 1), (2, 3), (4, 5, 6)],
    ),
    Problem(
        "a thin band", "u = uniform()\n1 if u < 0.5 else 1e8 if u < 0.5000001 else 2", 11.4999998
    ),
    Problem(
        "two common outcomes that seldom meet",
        "x = normal()\nx + 1e7 * (1 < x < 1.000001)",
        1e7 * (tail(1) - tail(1.000001)),
    ),
    Problem(
        "a Poisson number of shots at a small target",
        "sum(hypot(normal(), normal()) < 0.0005 for _ in range(poisson(3)))",
        -3 * math.expm1(-(0.0005**2) / 2),
    ),
    Problem(
        "a few draws at a narrow window",
        "sum(abs(uniform(0, 1000) - 400) < 1e-4 for _ in range(binomial(10, 0.3)))",
        6e-7,
    ),
    Problem(
        "the tail of a truncated normal",
        "x = 0\nwhile x < 1:\n    x = normal()\nx > 6",
        tail(6) / tail(1),
    ),
    Problem("a small target after rejection sampling", REJECTION, 0.001**2),
    Problem(
        "a small target after a random drift",
        "drift = sum(normal(0, 5) for _ in range(poisson(1)))\n"
        "hypot(normal(drift, 100), normal(0, 100)) < 0.05",
        sum(stats.poisson.pmf(n, 1) * 0.05**2 / 200 / math.sqrt(1e4 + 25 * n) for n in range(30)),
    ),
    Problem("a narrow window", "abs(normal() - 3) < 1e-5", tail(3 - 1e-5) - tail(3 + 1e-5)),
    Problem(
        "an exceedance curve",
        "x = sum(normal() for _ in range(16)) / 4\n[x > k for k in range(7)]",
        tail(np.arange(7)).tolist(),
    ),
    Problem("a constant beside a tail", "[1, sum(normal() for _ in range(49)) > 21]", [1, tail(3)]),
    Problem(
        "a mean beside a tail",
        "z = [normal() for _ in range(25)]\n[sum(v * v for v in z), sum(z) > 25]",
        [25, tail(5)],
    ),
    Problem("waiting in a queue", QUEUE, [waits_longer(40, 0.5, time) for time in (0, 8, 25)]),
    Problem("a walk against its drift", WALK, walk_reaches(25, 100, 0.4)),
    Problem(
        "renewals",
        "s = 0; k = 0\nwhile s < 1:\n    s += uniform(); k += 1\n[k, k > 10]",
        [math.e, 1 / math.factorial(10)],
    ),
    Problem(
        "a year's claims",
        "total = sum(gamma(2, 1) for _ in range(poisson(3)))\n[total, total > 45]",
        [6, compound_poisson_tail(3, 2, 45)],
    ),
    Problem(
        "two rare counts at once",
        "a = poisson(1e-4); b = poisson(1e-4)\nnormal(10, 1) + 1e8 * a * b",
        11,
    ),
    Problem(
        "a population that seldom survives",
        "n = 100; total = 0\nfor _ in range(30):\n    total += n; n = binomial(n, 0.5)\n"
        "total + 1e8 * (n > 0)",
        200 * (1 - 0.5**30) - 1e8 * math.expm1(100 * math.log1p(-(0.5**30))),
    ),
    Problem(
        "the nearest of five lines",
        "f = uniform(0, 10)\nmin(abs(f - m) for m in [0.37, 1.5, 2.63, 3.76, 4.89]) < 1e-7",
        1e-7,
    ),
    Problem("a window in every period", "uniform(0, 10) % 1 < 1e-7", 1e-7),
    Problem("a large Poisson count", "poisson(200) > 280", stats.poisson.sf(280, 200)),
    Problem("a binomial count", "binomial(1000, 0.001) >= 12", stats.binom.sf(11, 1000, 0.001)),
    Problem(
        "gamma and beta tails",
        "[gamma(1.5, 1) > 20, beta(2, 5) > 0.98]",
        [stats.gamma.sf(20, 1.5), stats.beta.sf(0.98, 2, 5)],
    ),
    Problem("ten dice", "sum(integers(1, 7) for _ in range(10)) >= 59", 11 / 6**10),
    Problem(
        "a near blast on a random strength",
        "d = hypot(normal(0, 1000), normal(0, 1000))\n0.2 / d**2 > normal(1, 0.1)",
        integral(lambda s: stats.norm.pdf(s, 1, 0.1) * -math.expm1(-1e-7 / s), 0.1, 1, 2),
    ),
    Problem(
        "a steep load on a random strength",
        f"y = {NINE_DRAWS}\nexponential(1) + 1e8 * (0.001 * exp(1.3 * y) > normal(1, 0.1))",
        1 + 1e8 * STEEP_LOAD_FAILS,
    ),
    Problem(
        "a steep load in a limit state",
        f"y = {NINE_DRAWS}; g = normal(1, 0.1) - 0.001 * exp(1.3 * y)\n"
        "exponential(1) + 1e8 * (g < 0)",
        1 + 1e8 * STEEP_LOAD_FAILS,
    ),
    Problem("a steep load, scaled", STEEP.format("(strength - load) / 2 < 0"), MEAN_OF_STEEP),
    Problem("a steep load in a ratio", STEEP.format("1 - load / strength < 0"), MEAN_OF_STEEP),
    Problem("a steep load, safety factor", STEEP.format("2 * strength / load < 2"), MEAN_OF_STEEP),
    Problem(
        "a steep load with noise",
        STEEP.format("load + normal(0, 0.05) > strength"),
        1 + 1e8 * over_normal(lambda y: tail((1 - 0.001 * math.exp(1.3 * y)) / math.sqrt(0.0125))),
    ),
    Problem(
        "a fragility curve",
        "h = sum(normal(1, 0.2) for _ in range(6))\n"
        "normal(100, 10) + 1e9 * (uniform() < 0.5 * erfc((8.5 - h) / 0.05 / sqrt(2)))",
        100 + 1e9 * tail(2.5 / math.sqrt(6 * 0.2**2 + 0.05**2)),
    ),
    Problem(
        "two parts that nearly always work",
        "b = binomial(1, 0.9999); c = binomial(1, 0.9999)\n"
        "exponential(1) + 1e8 * (1 - b) * (1 - c)",
        2,
    ),
    Problem(
        "two banks of parts that nearly always work",
        "b = binomial(4, 0.99999); c = binomial(4, 0.99999)\n"
        "exponential(1) + 1e9 * (4 - b) * (4 - c)",
        2.6,
    ),
    Problem(
        "two counts that are rarely 0",
        "b = poisson(9); c = poisson(9)\nexponential(1) + 1e8 * (not b) * (not c)",
        1 + 1e8 * math.exp(-18),
    ),
    Problem(
        "a count that is very rarely 0",
        "exponential(1) + 1e9 * (not poisson(20))",
        1 + 1e9 * math.exp(-20),
    ),
    Problem("a costly class", CLASSES.format("normal()"), MEAN_OF_CLASSES),
    Problem("a costly class, 9 draws", CLASSES.format(NINE_DRAWS), MEAN_OF_CLASSES),
    Problem(
        "a costly class with a lower mean",
        f"old = uniform() < 0.1; x = {NINE_DRAWS} + (4.6 if old else 0)\n"
        "(1 if old else 1e8) * (x > 5.6)",
        MEAN_OF_CLASSES,
    ),
    Problem(
        "a costly class with a random limit",
        f"old = uniform() < 0.1; x = {NINE_DRAWS}\n"
        "(1 if old else 1e8) * (x > normal(1 if old else 5.6, 0.2))",
        0.1 * tail(1 / math.sqrt(1.04)) + 0.9e8 * tail(5.6 / math.sqrt(1.04)),
    ),
    Problem(
        "a costly class with a smaller scale", SCALED.format("scale * x > 5.6"), MEAN_OF_CLASSES
    ),
    Problem(
        "a costly class, scaled and low", SCALED.format("9 + x * scale / 2 < 6.2"), MEAN_OF_CLASSES
    ),
    Problem(
        "a costly class, scaled and shifted", SCALED.format("9 + x * scale > 14.6"), MEAN_OF_CLASSES
    ),
    Problem(
        "a costly class with a larger divisor",
        SCALED.format("x / (1 / scale) > 5.6"),
        MEAN_OF_CLASSES,
    ),
    Problem("one costly loan of 20", LOANS.format(20), 19 * tail(1.5) + 1e8 * tail(5.6)),
    Problem("one costly loan of 40", LOANS.format(40), 39 * tail(1.5) + 1e8 * tail(5.6)),
    Problem(
        "a beta of a tiny shape",
        "exponential(1) + 1e8 * (beta(1e-8, 1) > 0.5)",
        1 - 1e8 * math.expm1(1e-8 * math.log(0.5)),
    ),
    Problem(
        "a gamma of a tiny shape",
        "exponential(1) + 1e12 * (gamma(1e-12, 1) > 0.5)",
        1 + special.exp1(0.5),
    ),
    Problem("two of 4 arrivals coincide", ARRIVALS.format("any", 4), any_coincide(4, 1e-3)),
    Problem("two of 5 arrivals coincide", ARRIVALS.format("any", 5), any_coincide(5, 1e-3)),
    Problem("two of 8 arrivals coincide", ARRIVALS.format("any", 8), any_coincide(8, 1e-3)),
    Problem("coinciding pairs of 4 arrivals", ARRIVALS.format("sum", 4), 6 * any_coincide(2, 1e-3)),
    Problem(
        "three named arrivals",
        f"a = {ARRIVAL}; b = {ARRIVAL}; c = {ARRIVAL}\n"
        "abs(a - b) < 0.005 or abs(a - c) < 0.005 or abs(b - c) < 0.005",
        any_coincide(3, 0.005),
    ),
    Problem(
        "either of two normals meets a third",
        "a = normal(); b = normal(); c = normal()\nabs(a - c) < 1e-7 or abs(b - c) < 1e-7",
        2e-7 / math.sqrt(math.pi),
    ),
    Problem(
        "a coincidence or a fault",
        f"a = {ARRIVAL}; b = {ARRIVAL}\nabs(a - b) < 0.005 or uniform() < 1e-7",
        any_coincide(2, 0.005) + 1e-7,
    ),
    Problem(
        "a coincidence or an overload",
        "a = uniform(0, 3600); b = uniform(0, 3600)\nabs(a - b) < 1e-4 or normal(100, 10) > 158",
        2e-4 / 3600 + tail(5.8),
    ),
    Problem(
        "two waits coincide, or a fault",
        "a = exponential(1); b = exponential(1)\nabs(a - b) < 1e-7 or uniform() < 1e-7",
        2e-7,
    ),
    Problem(
        "a curved window or a fault",
        "a = uniform(); b = normal()\nabs(a - b) < 1e-7 or uniform() < 1e-7",
        2e-7 * (0.5 - tail(1)) + 1e-7,
    ),
    Problem(
        "a window in three draws, or a fault",
        "a = normal(); b = normal(); c = normal()\nabs(a + b - c) < 1e-7 or uniform() < 1e-7",
        2e-7 / math.sqrt(6 * math.pi) + 1e-7,
    ),
    Problem(
        "a costly window in three draws",
        "exponential(1) + 1e7 * (abs(normal() + normal() - normal()) < 1e-7)",
        1 + 2 / math.sqrt(6 * math.pi),
    ),
    Problem("a lognormal near 0", "exp(2 * normal()) < 1e-4", tail(math.log(1e4) / 2)),
    Problem("a product near 0", "uniform() * uniform() < 1e-9", 1e-9 * (1 + math.log(1e9))),
    Problem(
        "two of 4 arrivals come close",
        ARRIVALS.format("any", 4).replace("0.001", "10"),
        any_coincide(4, 10),
    ),
    Problem(
        "two of 8 arrivals come close",
        ARRIVALS.format("any", 8).replace("0.001", "1"),
        any_coincide(8, 1),
    ),
    Problem(
        "a one-sided window or a fault",
        "a = uniform(); b = uniform()\n(a < b and b < a + 1e-7) or uniform() < 1e-7",
        2e-7,
    ),
    Problem(
        "two points meet, or a fault",
        "x = normal(); y = normal(); u = normal(); v = normal()\n"
        "(x - u)**2 + (y - v)**2 < 4e-7 or uniform() < 1e-7",
        -math.expm1(-1e-7) + 1e-7,
    ),
]
