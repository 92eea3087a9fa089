"""Rare events within one case of a condition, a choice or a sign."""

import math

import numpy as np
from scipy import stats

from tests.battery.problem import Problem, tail

SUM = "sum(normal(size=25))"
NEAR = "5 + normal() / 6"  # passes 6 as often as 0.2 * SUM does, but comes near it far more often
THREE_SUMS = f"a = {SUM}; b = {SUM}; c = {SUM}\n"
TARGETS = np.random.default_rng(9).integers(100, 4900, (9, 2)).tolist()
SIGNAL = "bit = integers(0, 2); y = mean(normal(bit, 0.75, size=64))\n"

REACHED = [
    Problem("a choice that catches up", f"choice([{NEAR}, 0.2 * {SUM}]) > 6", tail(6)),
    Problem(
        "an index that catches up",
        f"[{NEAR}, 0.2 * {SUM}, 4 + normal() / 3][integers(0, 3)] > 6",
        tail(6),
    ),
    Problem(
        "a case of two conditions that catches up",
        f"p = uniform() < 0.5; q = uniform() < 0.4\n(0.21 * {SUM} if p * q else {NEAR}) > 6",
        0.8 * tail(6) + 0.2 * tail(6 / 1.05),
    ),
    Problem("the greater of two, sorted", f"sort([{NEAR}, 0.2 * {SUM}])[1] > 6", 2 * tail(6)),
    Problem(
        "a test's chance of a miss",
        "h1 = uniform() < 0.5; x = normal(h1, 1, size=50)\nE(mean(x) < 0.28, given=h1)",
        tail(0.72 * math.sqrt(50)),
    ),
    Problem(
        "a bit error or a fault",
        SIGNAL + "(y > 0.5) != bit or uniform() < 1e-8",
        tail(16 / 3) + 1e-8,
    ),
    Problem("a flipped sign", "s = choice([-1, 1]); s * normal(s, 0.18) < 0", tail(1 / 0.18)),
    Problem(
        "a window at three marks",
        "abs(normal() - integers(0, 3)) < 1e-7",
        2e-7 * stats.norm.pdf([0, 1, 2]).mean(),
    ),
    Problem("a shared birthday", "integers(0, 365) == integers(0, 365)", 1 / 365),
    Problem("a class that is bounded", "choice([3 * uniform(), normal()]) > 6", tail(6) / 2),
    Problem("a kink on the way", "x = normal(); x + 0.5 * abs(x - 2) > 8", tail(6)),
    Problem(
        "three classes that fall behind",
        f"{SUM} / 5 - choice([0, 0.5, 1]) > 6",
        tail([6, 6.5, 7]).mean(),
    ),
]

# The search may measure a case poorly, or stall.
HALF_REACHED = [
    Problem(
        "forty low rolls or a fault",
        "max(integers(1, 4, size=40)) < 3 or uniform() < 1e-8",
        (2 / 3) ** 40 + 1e-8,
    ),
    Problem(
        "four replicas in any of 30 shards, or a fault",
        "lost = 0\nfor _ in range(30): lost += prod(uniform(size=4) < 0.01)\n"
        "lost > 0 or uniform() < 3e-7",
        1 - (1 - 1e-8) ** 30 * (1 - 3e-7),
    ),
    Problem(
        "the nearest of 9 small targets",
        "x = uniform(0, 5000); y = uniform(0, 5000)\n"
        f"min(hypot(x - a, y - b) for a, b in {TARGETS}) < 1.5",
        9 * math.pi * (1.5 / 5000) ** 2,
    ),
    Problem(
        "a royal flush",
        "cards = integers(0, 52, size=5)\n"
        "E(all(c // 13 == cards[0] // 13 for c in cards) and all(c % 13 >= 8 for c in cards),\n"
        "  given=all(cards[i] != cards[j] for i in range(5) for j in range(i)))",
        4 / math.comb(52, 5),
    ),
    Problem(
        "the weakest of 20 picks, with noise",
        "min(choice([10, 30], size=20)) + normal() > 15",
        tail(5) + 2**-20,
    ),
    Problem(
        "a middle class that catches up",
        f"choice([{NEAR}, 0.21 * {SUM}, 4 + normal() / 3], p=[0.45, 0.1, 0.45]) > 6",
        0.9 * tail(6) + 0.1 * tail(6 / 1.05),
    ),
    Problem("a choice of three sums", THREE_SUMS + "choice([a, b, c]) > 30", tail(6)),
    Problem("the sizes of two sums", THREE_SUMS + "abs(a) + abs(b) > 42", 4 * tail(42 / 50**0.5)),
    Problem(
        "a missed diagnosis or a fault",
        "sick = uniform() < 0.001; score = mean(normal(10 if sick else 5, 3.5, size=30))\n"
        "(score < 7 and sick) or uniform() < 1e-9",
        1e-3 * tail(3 * math.sqrt(30) / 3.5) + 1e-9,
    ),
]

MANY_OUTPUTS = Problem(
    "a shared fault, or a sum in each of 20 outputs",
    "a = uniform() < 1e-6\n[a or sum(normal(size=4)) > 9.5 for _ in range(20)]",
    [1e-6 + tail(4.75)] * 20,
)

PROBLEMS = [*REACHED, *HALF_REACHED, MANY_OUTPUTS]
