"""Large prizes and skewed losses that few samples meet, beside an output's everyday variation."""

import math

import numpy as np
from scipy import stats

from tests.battery.problem import Problem, tail

NOISE = "normal(100, 10) + "
DAMAGE = "1e9 * ndtr(log(lognormal() / 100) / 0.3)"
MEAN_DAMAGE = 1e9 * tail(math.log(100) / math.sqrt(1.09))


def mean_of_fastest(count: int, down: float, penalty: float) -> float:
    """Of replicas that take 1 to 2 seconds unless they are down."""
    working = range(1, count + 1)
    times = sum(stats.binom.pmf(k, count, 1 - down) * (1 + 1 / (k + 1)) for k in working)
    return float(times + penalty * down**count)


def risk_table(rows: int, last_chance: float, last_cost: float) -> tuple[str, float]:
    """A formula's first line, with everyday risks and one remote one; and the mean cost."""
    chances = ([0.03, 0.1, 0.02, 0.05, 0.15] * rows)[: rows - 1] + [last_chance]
    costs = ([2e4, 5e4, 3e4, 1e5] * rows)[: rows - 1] + [last_cost]
    mean = sum(chance * cost for chance, cost in zip(chances, costs, strict=True))
    return f"chances = array({chances}); costs = array({costs})\n", mean


DECAY = np.array(
    [
        [0.995, 0.005, 0, 0, 0],
        [0.8, 0.195, 0.005, 0, 0],
        [0, 0.8, 0.195, 0.005, 0],
        [0, 0, 0.8, 0.195, 0.005],
        [0, 0, 0, 0.1, 0.9],
    ]
)
STATE_COSTS = [100, 200, 500, 2000, 1e9]
RISKS, MEAN_COST = risk_table(60, 1e-7, 2e10)

REACHED = [
    Problem(
        "twenty bets that must all win",
        "w = 1\nfor _ in range(20): w *= 1.9 * binomial(1, 0.5)\nnormal() + w",
        0.95**20,
    ),
    Problem("a product of 25 choices", "normal() + prod(choice([0, 2]) for _ in range(25))", 1),
    Problem(
        "a huge stake on a remote sum",
        "normal() + (1e35 if sum(normal(size=16)) > 48 else 0)",
        1e35 * tail(12),
    ),
    Problem("six lucky draws", NOISE + "1e8 * (min(uniform(size=6)) > 0.9)", 200),
    Problem(
        "the least of three picks, with an outlier",
        "data = array([1, 2] * 250 + [1e7])\nmin(choice(data, size=3))",
        1 + (251**3 + 1e7 - 2) / 501**3,
    ),
    Problem(
        "the median of five picks, with an outlier",
        "data = array([1] * 500 + [1e7])\nsort(choice(data, size=5))[2] + uniform()",
        1.5 + (1e7 - 1) * stats.binom.sf(2, 5, 1 / 501),
    ),
    Problem("a rare and skewed loss", NOISE + "(gamma(1e-4, 1e8) if uniform() < 1e-4 else 0)", 101),
    Problem(
        "a skewed loss times a flag", NOISE + "1e8 * beta(1e-4, 0.9999) * (uniform() < 1e-4)", 101
    ),
    Problem(
        "earthquakes on a fragility curve",
        NOISE + f"sum({DAMAGE} for _ in range(poisson(1e-3)))",
        100 + 1e-3 * MEAN_DAMAGE,
    ),
    Problem(
        "a rare loss that fails far out",
        NOISE + "(1e4 * sqrt(1 + 0.15 * normal())**2 if uniform() < 1e-4 else 0)",
        101,
    ),
]

# The search may not reach the stake, or may measure it poorly.
HALF_REACHED = [
    Problem(
        "a prize for survival, beside a large constant",
        "alive = True\nfor year in range(50):\n"
        "    alive = alive and uniform() > 0.012 * (year + 1)\n"
        "1e6 + normal() + (1e8 if alive else 0)",
        1e6 + 1e8 * math.prod(1 - 0.012 * (year + 1) for year in range(50)),
    ),
    Problem(
        "14 single bets and their accumulator",
        "odds = array([1.9, 2.1, 3, 2.5, 4, 1.8, 3.5, 5, 2.2, 6, 3, 4.5, 2, 3.2])\n"
        "paid = odds * binomial(1, 0.95 / odds)\nsum(paid) + prod(paid)",
        14 * 0.95 + 0.95**14,
    ),
    Problem(
        "a risk register with one remote row",
        RISKS + "sum(c * lognormal(0, 0.5) for p, c in zip(chances, costs) if uniform() < p)",
        MEAN_COST * math.exp(0.125),
    ),
    Problem(
        "an event loss table with one remote row", RISKS + "poisson(chances) @ costs", MEAN_COST
    ),
    Problem(
        "a remote class of operational losses",
        "total = 0\nfor rate, size in zip([40, 12, 3, 1e-6], [8, 9, 9.5, 23]):\n"
        "    total += sum(lognormal(size, 0.6) for _ in range(poisson(rate)))\ntotal",
        math.exp(0.18)
        * (40 * math.exp(8) + 12 * math.exp(9) + 3 * math.exp(9.5) + 1e-6 * math.exp(23)),
    ),
    Problem(
        "a remote class of losses, last of 22",
        "total = 0\nfor rate, size in zip([4] * 21 + [1e-6], [9] * 21 + [23]):\n"
        "    total += sum(lognormal(size, 0.6) for _ in range(poisson(rate)))\ntotal",
        math.exp(0.18) * (84 * math.exp(9) + 1e-6 * math.exp(23)),
    ),
    Problem(
        "a plant that decays through four states",
        f"steps = array({DECAY.tolist()}); costs = array({STATE_COSTS})\nstate = 0; total = 0\n"
        "for _ in range(24):\n    state = choice([0, 1, 2, 3, 4], p=steps[state])\n"
        "    total += costs[state]\ntotal",
        sum(np.linalg.matrix_power(DECAY, month)[0] @ STATE_COSTS for month in range(1, 25)),
    ),
    Problem(
        "five layers of protection at 20 sites",
        "cost = 0\nfor _ in range(20):\n"
        "    failed = binomial(1, array([0.1, 0.05, 0.02, 0.02, 0.01]))\n"
        "    cost += 1000 * failed[0] + prod(failed) * lognormal(20, 1)\ncost",
        20 * (100 + 2e-8 * math.exp(20.5)),
    ),
    Problem(
        "a Galton board with a prize at each end",
        "pay = [1e8] + [1] * 29 + [1e8]\nnormal() + pay[sum(integers(0, 2) for _ in range(30))]",
        1 + 2 * (1e8 - 1) / 2**30,
    ),
    Problem(
        "the fastest of 4 replicas",
        "min(1e7 if uniform() < 0.01 else 1 + uniform() for _ in range(4))",
        mean_of_fastest(4, 0.01, 1e7),
    ),
    Problem(
        "the fastest of 7 replicas, or a default",
        "min((1 + uniform() for _ in range(7) if uniform() > 0.1), default=86400)",
        mean_of_fastest(7, 0.1, 86400),
    ),
    Problem(
        "a rare loss of index 1.1", NOISE + "(pareto(1.1) if uniform() < 1e-4 else 0)", 100.001
    ),
    Problem(
        "a rare loss with no mean", NOISE + "(pareto(0.9) if uniform() < 1e-4 else 0)", math.inf
    ),
    Problem(
        "an earthquake in any of ten years",
        NOISE + f"sum({DAMAGE} if uniform() < 1e-4 else 0 for _ in range(10))",
        100 + 1e-3 * MEAN_DAMAGE,
    ),
]

PROBLEMS = [*REACHED, *HALF_REACHED]
