"""Heavy tails, singularities, and integrals that are badly scaled or diverge."""

import math

from scipy import stats

from tests.battery.problem import Problem

PROBLEMS = [
    *(
        Problem(f"lognormal of sigma {sigma}", f"exp({sigma} * normal())", math.exp(sigma**2 / 2))
        for sigma in (1, 2, 4)
    ),
    Problem("lognormal of 50 draws", "exp(sum(normal() for _ in range(50)) * 0.4)", math.exp(4)),
    *(
        Problem(f"Pareto of index {index}", f"uniform()**(-1 / {index})", index / (index - 1))
        for index in (1.1, 1.5, 2.5, 4)
    ),
    Problem("30 Paretos of index 1.8", "sum(uniform()**(-1 / 1.8) for _ in range(30))", 67.5),
    Problem("Student's t of 3", "abs(standard_t(3))", 2 * math.sqrt(3) / math.pi),
    Problem("a tail of Student's t", "standard_t(4) > 100", stats.t.sf(100, 4)),
    Problem(
        "a sum of 10 Cauchys", "sum(standard_t(1) for _ in range(10)) > 1e7", stats.cauchy.sf(1e6)
    ),
    Problem("singular at two edges", "-log(uniform()) / uniform()**0.25", 4 / 3),
    Problem("singular inside", "abs(uniform() - 0.3)**-0.4", (0.3**0.6 + 0.7**0.6) / 0.6),
    Problem("singular on a diagonal", "abs(uniform() - uniform())**-0.7", 2 / (0.3 * 1.3)),
    Problem("a far bound", "4e29 / over(4e29, inf)**2", 1),
    Problem("a slow decay", "exp(-over(0, inf) / 1e12) / 1e12", 1),
    Problem("a decay over a million", "exp(-over(0, inf) / 1e6) / 1e6", 1),
    Problem("a fast decay", "1e9 * exp(-1e9 * over(0, inf))", 1),
    Problem("a bump near 0", "v = over(0, inf)\nv * exp(-v / 1e-9) / 1e-18", 1),
    Problem("a bump at a billion", "v = over(0, inf)\nv * exp(-v / 1e9) / 1e18", 1),
    Problem(
        "Planck's law in hertz",
        "f = over(0, inf); x = f / 5.68e10\nx**3 * exp(-x) / -expm1(-x)",
        5.68e10 * math.pi**4 / 15,
    ),
    Problem(
        "evidence far from the prior",
        "exp(-(normal() - 6)**2 / 0.08)",
        math.exp(-36 / 2.08) * 0.2 / math.sqrt(1.04),
    ),
    Problem("two scales", "t = over(0, inf)\nexp(-t) + exp(-t / 1e8) / 1e8", 2),
    Problem("a far bell", "exp(-(over(-inf, inf) - 100)**2 / 200)", math.sqrt(200 * math.pi)),
    Problem("a spike on a slope", "u = uniform()\nu + 1e6 * exp(-1e7 * u)", 0.6),
    Problem("1 / u", "1 / uniform()", math.inf),
    Problem(
        "1 / u among 20 draws",
        "sum(normal() for _ in range(19)) + 1e-3 / (1 - uniform())",
        math.inf,
    ),
    Problem("a whole half line", "over(0, inf)", math.inf),
    Problem("the harmonic integral", "1 / over(1, inf)", math.inf),
    Problem("Cauchy's distribution", "abs(standard_t(1))", math.inf),
    Problem("a ratio of normals", "normal() / normal()", math.nan),
    Problem("St Petersburg", "prize = 1\nwhile uniform() < 0.5:\n    prize *= 2\nprize", math.inf),
]
