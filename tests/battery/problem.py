"""One problem of the battery, and how an answer to it is judged."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import integrate, stats

WRONG = 4.5  # standard errors


@dataclass(frozen=True)
class Verdict:
    """On one output of one answer."""

    warned: bool
    covered: bool  # ci95 holds the truth
    wrong: bool  # over WRONG standard errors out
    error: float


@dataclass(frozen=True)
class Problem:
    name: str
    formula: str
    exact: Any  # a number, infinite or NaN where there is no mean; or a list of them

    def judge(self, answer: dict[str, Any]) -> list[Verdict]:
        figures = self.exact, answer["mean"], answer["std_error"]
        exacts, means, errors = (np.array(each, float, ndmin=1) for each in figures)
        intervals = np.array(answer["ci95"], float, ndmin=2)
        verdicts = []
        for output, exact in enumerate(exacts):
            miss, (low, high) = abs(means[output] - exact), intervals[output]
            slack = 1e-9 * abs(exact) if math.isfinite(exact) else 0  # the exact value's own error
            codes = {w["code"] for w in answer["warnings"] if w.get("output", output) == output}
            is_constant = miss == 0 and codes == {"no_variation"}
            verdicts.append(
                Verdict(
                    warned=bool(codes) and not is_constant,
                    covered=bool(low - slack <= exact <= high + slack),
                    wrong=not miss <= WRONG * errors[output] + slack,
                    error=miss,
                )
            )
        return verdicts


def tail(z: Any) -> Any:
    """Of the standard normal distribution."""
    return stats.norm.sf(z)


def integral(function: Callable[[float], Any], *edges: float) -> float:
    """Piece by piece, so that a narrow peak between two edges is found."""
    pieces = zip(edges, edges[1:], strict=False)
    return sum(
        integrate.quad(function, a, b, epsabs=0, epsrel=1e-10, limit=200)[0] for a, b in pieces
    )


def over_normal(function: Callable[[float], Any], *bends: float) -> float:
    """The mean of a function of a standard normal number, which may turn sharply at `bends`."""
    edges = sorted({*range(-12, 13, 2), *bends})
    return integral(lambda z: function(z) * math.exp(-z * z / 2), *edges) / math.sqrt(2 * math.pi)
