"""Integrals over a cube or over all space.

The six families are Genz's ("Testing multidimensional integration routines", 1984). The peaks on a
diagonal are Lepage's ("Adaptive multidimensional integration: VEGAS enhanced", 2021). Keister's
integral is from "Multidimensional quadrature algorithms" (1996), and the g function is Sobol's.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from tests.battery.problem import Problem, integral


def genz(d: int, difficulty: float) -> list[Problem]:
    """The weights rise evenly, and sum to a multiple of `difficulty` that suits each family."""
    weights = np.arange(1, d + 1) / (d * (d + 1) / 2) * difficulty
    centres = np.round(0.2 + 0.6 * (np.arange(d) * 0.618 % 1), 3)

    def problem(family: str, a: NDArray[Any], text: str, exact: float) -> Problem:
        terms = f"for a, c in zip({a.tolist()}, {centres.tolist()})"
        return Problem(f"Genz {family}, {d} draws", text.replace("...", terms), float(exact))

    wave, peak, corner, bell, cusp, step = (np.round(weights * k, 4) for k in (9, 14, 2, 14, 20, 4))
    c = centres
    bells = math.sqrt(math.pi) / 2 / bell * (special.erf(bell * c) + special.erf(bell * (1 - c)))
    corners = integral(
        lambda t: stats.gamma.pdf(t, d + 1) * np.prod(-np.expm1(-corner * t) / (corner * t)),
        0,
        d,
        20 * d,
    )
    return [
        problem(
            "oscillatory",
            wave,
            "cos(1 + sum(a * uniform() ...))",
            math.cos(1 + wave.sum() / 2) * np.prod(2 * np.sin(wave / 2) / wave),
        ),
        problem(
            "product peak",
            peak,
            "prod(1 / (a**-2 + (uniform() - c)**2) ...)",
            np.prod(peak * (np.arctan(peak * c) + np.arctan(peak * (1 - c)))),
        ),
        problem("corner peak", corner, f"(1 + sum(a * uniform() ...))**-{d + 1}", corners),
        problem("Gaussian", bell, "exp(-sum((a * (uniform() - c))**2 ...))", np.prod(bells)),
        problem(
            "continuous",
            cusp,
            "exp(-sum(a * abs(uniform() - c) ...))",
            np.prod((2 - np.exp(-cusp * c) - np.exp(-cusp * (1 - c))) / cusp),
        ),
        problem(
            "discontinuous",
            step,
            f"x = [uniform() for _ in range({d})]\n"
            f"exp(sum(a * v for a, v in zip({step.tolist()}, x)))"
            " if x[0] < 0.3 and x[1] < 0.7 else 0",
            np.prod(np.expm1(step * np.array([0.3, 0.7] + [1] * (d - 2))) / step),
        ),
    ]


def peaks(d: int, centres: list[float]) -> Problem:
    return Problem(
        f"{len(centres)} peaks on a diagonal, {d} draws",
        f"x = [uniform() for _ in range({d})]\n"
        f"sum(exp(-100 * sum((v - c)**2 for v in x)) for c in {centres})",
        sum(
            (math.sqrt(math.pi) / 20 * (math.erf(10 * c) + math.erf(10 * (1 - c)))) ** d
            for c in centres
        ),
    )


def keister(d: int) -> Problem:
    return Problem(
        f"Keister, {d} draws",
        f"cos(sqrt(sum(normal()**2 for _ in range({d})) / 2))",
        float(special.hyp1f1(d / 2, 0.5, -0.25)),
    )


def double_well(sites: int) -> Problem:
    """A ring of a field with two ground states. Its transfer matrix gives the integral."""
    nodes, weights = special.roots_legendre(200)
    x, own = 3 * nodes, 3 * weights * np.exp(-3 * (9 * nodes**2 - 1) ** 2)
    transfer = own * np.exp(-5 * np.subtract.outer(x, x) ** 2)
    return Problem(
        f"double well, {sites} draws",
        f"x = [over(-3, 3) for _ in range({sites})]\n"
        f"exp(-sum(5 * (x[i] - x[i - 1])**2 + 3 * (x[i]**2 - 1)**2 for i in range({sites})))",
        float(np.trace(np.linalg.matrix_power(transfer, sites))),
    )


PATH_INTEGRAL = """x = [0] + [over(-5, 5) for _ in range(7)] + [0]
exp(-sum((x[t + 1] - x[t])**2 + x[t]**2 / 4 for t in range(8))) / pi**4"""
ACTION = 2.25 * np.eye(7) - np.eye(7, k=1) - np.eye(7, k=-1)

PROBLEMS = [
    *genz(2, 1),
    *genz(8, 1.5),
    *genz(30, 2)[:1],
    *genz(30, 2)[3:5],
    peaks(4, [0.23, 0.39, 0.74]),
    peaks(6, [1 / 3, 2 / 3]),
    Problem(
        "two mirrored peaks, 16 draws",
        "x = [over(-3, 3) for _ in range(16)]\n"
        "exp(-3 * sum((v - 1)**2 for v in x)) + exp(-3 * sum((v + 1)**2 for v in x))",
        2 * (math.sqrt(math.pi / 12) * (math.erf(2 * 3**0.5) + math.erf(4 * 3**0.5))) ** 16,
    ),
    double_well(8),
    keister(25),
    Problem(
        "g function, 100 draws",
        "prod((abs(4 * uniform() - 2) + i) / (1 + i) for i in range(100))",
        1,
    ),
    Problem(
        "path integral, 7 draws", PATH_INTEGRAL, 1 / math.sqrt(math.pi * np.linalg.det(ACTION))
    ),
    Problem("disc", "4 * (uniform()**2 + uniform()**2 < 1)", math.pi),
    Problem(
        "ball, 20 draws",
        "sum(over(-1, 1)**2 for _ in range(20)) < 1",
        math.pi**10 / math.factorial(10),
    ),
    Problem("simplex, 12 draws", "sum(uniform() for _ in range(12)) < 1", 1 / math.factorial(12)),
    Problem("a step beside a half", "u = uniform()\nu + (u < 0.500001)", 1.000001),
    Problem("a rare step on a slope", "u = uniform()\nu + (u < 1e-6)", 0.500001),
    Problem("Planck's integral", "x = over(0, inf)\nx**3 * exp(-x) / -expm1(-x)", math.pi**4 / 15),
    Problem(
        "moments on a large offset", "u = uniform()\n[1e9 + u, u * u, 7]", [1e9 + 0.5, 1 / 3, 7]
    ),
]
