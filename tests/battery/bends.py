"""Functions that turn from one level to another with no comparison, far out in a tail."""

import math

import numpy as np
from scipy import special, stats

from tests.battery.problem import Problem, integral, over_normal, tail

SCORE = "s = sum(normal(size=25)) / 5\n"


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

PROBLEMS = SLIGHT + FAR + HARMLESS
