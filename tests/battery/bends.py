"""Functions that turn from one level to another with no comparison, far out or narrowly."""

import math

import numpy as np
from scipy import special, stats

from tests.battery.problem import Problem, integral, over_normal, tail

SCORE = "s = sum(normal(size=25)) / 5\n"
ARRIVAL = "t = normal(22, 0.4) + normal(0, 0.15)\n"
LATE = tail(2 / math.hypot(0.4, 0.15))
FAR_DATA = [13.0, 13.1, 12.9, 13.05, 12.95, 13.02]


def resonant_failure(stiffness: float) -> float:
    amplitude = 0.1 / math.hypot(1 - 0.88 / stiffness, 1e-3)
    return float(stats.norm.pdf(stiffness, 1, 0.025) * tail((52 - amplitude) / 10))


def flood_damage(depth: float) -> float:
    damage = np.interp(depth, [1, 4.9, 5, 7, 10], [0, 2e4, 1e9, 3e9, 4e9])
    return float(stats.norm.pdf(depth, 2, 0.6) * damage)


def students_posterior(data: list[float], likelihood: str, name: str) -> Problem:
    """A standard normal prior, and data with Student's errors of 3 degrees and scale 0.1."""
    grid = np.linspace(-10, 20, 300_001)
    logs = stats.norm.logpdf(grid) + sum(stats.t.logpdf(y, 3, grid, 0.1) for y in data)
    return Problem(
        name,
        f"m = normal(); z = (array({data}) - m) / 0.1\nw = {likelihood}\nE(w * m) / E(w)",
        float(special.softmax(logs) @ grid),
    )


def lennard_jones_excess(r: float) -> float:
    return 4 * math.pi * r * r * math.expm1(-56 * ((0.3 / r) ** 12 - (0.3 / r) ** 6))


def wind_power(scale: float, cut_out: float) -> Problem:
    speeds, powers = [3, 12, 25, cut_out], [0, 2000, 2000, 0]
    wind = stats.weibull_min(2, scale=scale)
    return Problem(
        f"a turbine that cuts out at {cut_out}",
        f"interp({scale} * weibull(2), {speeds}, {powers})",
        integral(lambda v: np.interp(v, speeds, powers) * wind.pdf(v), *speeds),
    )


# The bend moves the mean by a few millionths, which is many of Sobol's errors.
SLIGHT = [
    wind_power(6.8, 26),
    wind_power(6.5, 25.001),
    Problem(
        "a logistic cut-off",
        "z = normal(); 1 / (1 + exp(-z)) / (1 + exp(15 * (z - 5)))",
        over_normal(lambda z: special.expit(z) * special.expit(15 * (5 - z)), 4, 6),
    ),
    Problem(
        "a sign that rarely flips, by tanh",
        "z = normal(); tanh(20 * (4.9 - z)) + ndtr(z)",
        0.5 + over_normal(lambda z: math.tanh(20 * (4.9 - z)), 4.4, 5.4),
    ),
    Problem(
        "a bearing that rarely wraps around",
        "atan2(1 - 0.21 * normal(), -1)",
        over_normal(lambda z: math.atan2(1 - 0.21 * z, -1), 1 / 0.21),
    ),
    Problem("a clock that rarely wraps around", ARRIVAL + "t % 24", 22 - 24 * LATE),
    Problem("a fee for each full day", ARRIVAL + "10 * t + 150 * (t // 24)", 220 + 150 * LATE),
    Problem("a fee for each day begun", ARRIVAL + "10 * t + 150 * ceil(t / 24)", 370 + 150 * LATE),
]

FAR = [
    Problem(
        "a steep piece inside a damage curve",
        "interp(normal(2, 0.6), [0, 1, 4.9, 5, 7, 10], [0, 0, 2e4, 1e9, 3e9, 4e9])",
        integral(flood_damage, 1, 4.9, 5, 7, 10),
    ),
    Problem(
        "a hinge made by abs",
        SCORE + "y = s + 4.5; (abs(y) - y) * 1e5 + y",
        4.5 + 2e5 * (stats.norm.pdf(4.5) - 4.5 * tail(4.5)),
    ),
    Problem(
        "a fragility curve far out",
        SCORE + "normal(1000, 200) + 1e10 * ndtr((s - 6) / 0.2)",
        1000 + 1e10 * tail(6 / math.hypot(1, 0.2)),
    ),
    Problem(
        "a far bend among common ones",
        SCORE + "tanh(normal()) + tanh(normal()) + tanh(normal()) + tanh(normal())"
        " + 1e10 * ndtr((s - 6) / 0.2)",
        1e10 * tail(6 / math.hypot(1, 0.2)),
    ),
    Problem(
        "a hinge made by interp",
        SCORE + "s + interp(s, [5.5, 15.5], [0, 1e10])",
        1e9 * (stats.norm.pdf(5.5) - 5.5 * tail(5.5)),
    ),
    Problem(
        "a hinge made by softplus",
        SCORE + "normal() + 1e8 * log1p(exp(10 * (s - 5.5)))",
        1e8 * over_normal(lambda z: np.logaddexp(0, 10 * (z - 5.5)), 4, 7),
    ),
    Problem(
        "a far softmax",
        SCORE + "a = exp(20 * s); normal() + 1e8 * a / (a + exp(110))",
        1e8 * over_normal(lambda z: special.expit(20 * z - 110), 4, 7),
    ),
    Problem(
        "a far Gompertz curve",
        SCORE + "normal() + 1e8 * (1 - exp(-exp(20 * (s - 5.5))))",
        1e8 * over_normal(lambda z: -math.expm1(-math.exp(min(20 * (z - 5.5), 9))), 4, 7),
    ),
    Problem(
        "a far Hill curve",
        SCORE + "normal() + 1e8 / (1 + (16 / exp(s / 2))**40.5)",
        1e8 * over_normal(lambda z: special.expit(40.5 * (z / 2 - math.log(16))), 4, 7),
    ),
]

HARMLESS = [
    Problem(
        "a large portfolio's loss", "ndtr((ndtri(0.001) - sqrt(0.2) * normal()) / sqrt(0.8))", 1e-3
    ),
    Problem(
        "a logistic regression's mean chance",
        "1 / (1 + exp(6 - sum(normal(size=4)) / 2))",
        over_normal(lambda z: special.expit(z - 6)),
    ),
    Problem(
        "a smooth step's slope by a tiny bump",
        "z = normal(); (ndtr(z + 1e-5) - ndtr(z - 1e-5)) / 2e-5",
        0.5 / math.sqrt(math.pi),
    ),
]

PEAKS = [
    Problem(
        "a hot spot with its height in the exponent",
        "x = uniform(-1, 1); y = uniform(-1, 1)\n"
        "1 + 0.2 * x + exp(15 - 0.5 * ((x - 0.3)**2 + (y + 0.2)**2) / 2e-4**2)",
        1 + math.exp(15) * 2 * math.pi * 2e-4**2 / 4,
    ),
    Problem(
        "a tilted hot spot, as a power of e",
        "a = uniform(-1, 1) / 2e-4 - 1500; b = uniform(-1, 1) / 2e-4 + 1000\n"
        "uniform() + 1e6 * e**(-(a**2 - 1.2 * a * b + b**2) / (2 * 0.64))",
        0.5 + 1e6 * 2 * math.pi * 0.8 * 2e-4**2 / 4,
    ),
    Problem(
        "three plumes of unlike widths",
        "x = over(0, 10000); y = over(0, 10000)\n"
        "plumes = [[5, 3000, 4000, 500], [2, 7000, 1500, 50], [1, 8200, 8800, 5]]\n"
        "sum(q * exp(-((x - a)**2 + (y - b)**2) / (2 * s * s)) / (2 * pi * s * s)\n"
        "    for q, a, b, s in plumes)",
        8,
    ),
    Problem(
        "a needle on a slope",
        "u = uniform(); u + 1e9 * exp(-1e18 * (u - 0.3)**2)",
        0.5 + math.sqrt(math.pi),
    ),
    Problem(
        "a needle over a resonance",
        "u = uniform(); u + 1e8 * exp(-((u - 0.3) * 1e8)**2) / (1 + uniform()**2)",
        0.5 + math.sqrt(math.pi) * math.pi / 4,
    ),
    Problem(
        "a product of two needles on a slope",
        "x = uniform(); y = uniform()\n"
        "x + 1e7 * exp(-((x - 0.3) / 1e-4)**2) * exp(-abs(y - 0.7) / 1e-4)",
        0.5 + 0.2 * math.sqrt(math.pi),
    ),
    Problem(
        "a static load and a far resonance",
        "k = mean(normal(1, 0.1, size=16))\n"
        "normal(100, 10) + 0.1 / sqrt((1 - 0.88 / k)**2 + 1e-6) > 152",
        integral(resonant_failure, 0.8, 0.87, 0.878, 0.88, 0.882, 0.89, 1, 1.2),
    ),
    Problem(
        "a beam in decibels",
        "az = uniform(-180, 180); el = uniform(-90, 90)\n"
        "gain = 60 - 12 * ((az - 40)**2 + (el - 20)**2) / 0.06**2\n"
        "1 + el / 500 + 10**(gain / 10)",
        1 + 1e6 * math.pi * 0.06**2 / (1.2 * math.log(10)) / (360 * 180),
    ),
    Problem(
        "a soliton on a slope",
        "u = uniform(); u + 1e8 / cosh((u - 0.3) * 1e8)**2",
        2.5,
    ),
    Problem(
        "a Lennard-Jones well in a large box",
        "r = sqrt(sum(uniform(-40, 40, size=3)**2))\n"
        "uniform() + exp(-56 * ((0.3 / r)**12 - (0.3 / r)**6))",
        1.5 + integral(lennard_jones_excess, 1e-3, 0.3, 0.34, 0.4, 0.6, 1.5, 40) / 80**3,
    ),
    students_posterior(FAR_DATA, "prod((1 + z**2 / 3)**-2)", "robust data far from the prior"),
    students_posterior(FAR_DATA, "exp(-2 * sum(log1p(z**2 / 3)))", "the same data, by logarithms"),
]

STEP = Problem(
    "a sum that rarely rounds away from 0",
    "normal() + 1e6 * round(sum(normal(0, 0.025, size=16)))**2",
    2e6 * tail(5),
)

# The search finds the lobe, and warns that its periodic angle may repeat it.
LOBE = Problem(
    "a glossy lobe beside a diffuse term",
    "z = uniform(); c = max(0.6 * sqrt(1 - z * z) * cos(uniform(0, 2 * pi)) + 0.8 * z, 0)\n"
    "z * (1 + 0.5 * (1e6 + 2) * c**1e6)",
    0.9,
)

PROBLEMS = [*SLIGHT, *FAR, *HARMLESS, *PEAKS, STEP, LOBE]
