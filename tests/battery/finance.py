"""Options and credit.

The options have the closed forms of Black and Scholes (1973), Kemna and Vorst (1990) and Margrabe
(1978). Defaults follow Vasicek's one-factor model, as in Glasserman and Li, "Importance sampling
for portfolio credit risk" (2005).
"""

import math

from scipy import stats

from tests.battery.problem import Problem, over_normal, tail
from tests.harness import model


def call(mean: float, deviation: float, strike: float) -> float:
    """The mean of max(exp(normal(mean, deviation)) - strike, 0)."""
    d = (math.log(strike) - mean) / deviation
    return float(math.exp(mean + deviation**2 / 2) * tail(d - deviation) - strike * tail(d))


def asian(steps: int, strike: float) -> Problem:
    return Problem(
        f"Asian call at {strike}, {steps} draws",
        f"x = log(100); total = 0\nfor _ in range({steps}):\n"
        f"    x += normal(0.03 / {steps}, 0.2 / sqrt({steps}))\n    total += x\n"
        f"max(exp(total / {steps}) - {strike}, 0)",
        call(
            math.log(100) + 0.03 * (steps + 1) / (2 * steps),
            0.2 * math.sqrt((steps + 1) * (2 * steps + 1) / 6) / steps,
            strike,
        ),
    )


def portfolio(names: int, correlation: float, defaults: int) -> Problem:
    shared, own = math.sqrt(correlation), math.sqrt(1 - correlation)
    return Problem(
        f"{defaults} defaults of {names}",
        f"market = normal()\n"
        f"k = sum({shared} * market + {own} * normal() > 2.5 for _ in range({names}))\n"
        f"[k, k >= {defaults}]",
        [
            names * tail(2.5),
            over_normal(
                lambda z: stats.binom.sf(defaults - 1, names, tail((2.5 - shared * z) / own))
            ),
        ],
    )


def barrier() -> Problem:
    fields, exact = model("barrier")
    constants = "".join(f"{name} = {value}\n" for name, value in fields["constants"].items())
    return Problem("down-and-out call", constants + fields["formula"], exact)


STRIKES = [80, 100, 150, 250, 350]

PROBLEMS = [
    Problem("European call", "max(lognormal(4.6, 0.2) - 105, 0)", call(4.6, 0.2, 105)),
    Problem(
        "calls at five strikes",
        f"S = lognormal(4.6, 0.2)\n[max(S - K, 0) for K in {STRIKES}]",
        [call(4.6, 0.2, strike) for strike in STRIKES],
    ),
    Problem(
        "a put far out of the money",
        "S = lognormal(4.6, 0.2)\n35 - S if S < 35 else 0",
        over_normal(lambda z: max(35 - math.exp(4.6 + 0.2 * z), 0)),
    ),
    Problem(
        "exchange option",
        "max(lognormal(0, 0.2) - lognormal(1.5, 0.25), 0)",
        over_normal(lambda z: call(0, 0.2, math.exp(1.5 + 0.25 * z))),
    ),
    Problem(
        "a digital's delta by bumping",
        "g = lognormal(0, 0.2)\n((g * 100.0001 > 100) - (g * 100 > 100)) / 1e-4 + g",
        (0.5 - tail(math.log(1.000001) / 0.2)) / 1e-4 + math.exp(0.02),
    ),
    Problem(
        "a claim thinned twice",
        "n = poisson(0.1); k = binomial(binomial(n, 1e-3), 1e-3)\n1000 * n + 1e9 * k",
        200,
    ),
    Problem(
        "two Bernoulli draws together",
        "normal(100, 10) + 1e9 * binomial(1, 1e-4) * binomial(1, 1e-3)",
        200,
    ),
    asian(16, 100),
    asian(64, 130),
    asian(64, 190),
    asian(250, 100),
    asian(250, 170),
    barrier(),
    portfolio(100, 0.2, 40),
    portfolio(249, 0.05, 25),
    Problem(
        "independent defaults",
        "k = sum(uniform() < 0.005 for _ in range(100))\n[k == 0, k >= 4]",
        [0.995**100, stats.binom.sf(3, 100, 0.005)],
    ),
    Problem(
        "many independent defaults",
        "sum(uniform() < 0.01 for _ in range(100)) >= 9",
        stats.binom.sf(8, 100, 0.01),
    ),
    Problem(
        "a guarded variance",
        "v = 0.04 + 0.001 * normal()\nsqrt(v if v > 0 else 0)",
        over_normal(lambda z: math.sqrt(0.04 + 0.001 * z)),
    ),
]
