"""Posterior means under a sharp likelihood with two modes."""

import numpy as np
from scipy import stats

from tests.battery.problem import Problem

TIMES = np.array([0.5, 1, 2, 4, 6, 8, 12, 24])
CONCENTRATIONS = 100 * (np.exp(-0.1 * TIMES) - np.exp(-1.5 * TIMES)) / 1.4


def two_modes(
    name: str, width: float, first: list[float], second: list[float], ratio: float = 1
) -> Problem:
    """The first of some standard normal parameters. The second mode is `ratio` times as high."""
    centres = np.array([first, second])
    masses = stats.norm.pdf(centres, scale=np.hypot(1, width)).prod(axis=1) * [1, ratio]
    return Problem(
        name,
        f"t = normal(size={len(first)})\n"
        f"def peak(centre): return exp(-0.5 * sum((t - array(centre))**2) / {width}**2)\n"
        f"w = peak({first}) + {ratio} * peak({second})\nE(w * t[0]) / E(w)",
        np.average(centres[:, 0], weights=masses) / (1 + width**2),
    )


PROBLEMS = [
    two_modes("two sharp modes in 5 draws", 0.015, [0.5, 1, 0, -1, 0.3], [1.2, -0.3, 0.4, 0, 1]),
    two_modes("a high mode far from the prior", 0.03, [0.5, 0, 0, 0], [2, 1, 1.5, -1], ratio=30),
    Problem(
        "a drug's two rates, which may be swapped",
        f"a = lognormal(-1, 1.5); b = lognormal(-1, 1.5); t = array({TIMES.tolist()})\n"
        f"miss = 100 * (exp(-a * t) - exp(-b * t)) / (b - a) - array({CONCENTRATIONS.tolist()})\n"
        "w = exp(-0.5 * sum(miss**2) / 0.1**2)\nE(w * (a > b)) / E(w)",
        0.5,
    ),
]
