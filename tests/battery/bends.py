"""Functions that turn from one level to another with no comparison, far out or narrowly."""

import math

import numpy as np
from scipy import special, stats

from tests.battery.problem import Problem, integral, over_normal, tail

SCORE = "s = sum(normal(size=25)) / 5\n"


def resonant_failure(stiffness: float) -> float:
    amplitude = 0.1 / math.hypot(1 - 0.88 / stiffness, 1e-3)
    return float(stats.norm.pdf(stiffness, 1, 0.025) * tail((52 - amplitude) / 10))


def flood_damage(depth: float) -> float:
    damage = np.interp(depth, [1, 4.9, 5, 7, 10], [0, 2e4, 1e9, 3e9, 4e9])
    return float(stats.norm.pdf(depth, 2, 0.6) * damage)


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
]

# The search finds the step, and warns that there may be others like it.
STEP = Problem(
    "a sum that rarely rounds away from 0",
    "normal() + 1e6 * round(sum(normal(0, 0.025, size=16)))**2",
    2e6 * tail(5),
)

PROBLEMS = [*SLIGHT, *FAR, *HARMLESS, *PEAKS, STEP]
