"""Whether `auto` is right or says so, on the battery of tests/battery.

Usage: python3 -m bench.trust [BACKEND [SEEDS [SAMPLES [PATTERN]]]]

Each output of each answer counts once. `plain` runs on the same seeds, and is called sound on an
output if its intervals hold the truth for 92% of them and none is over 4.5 standard errors out.
PATTERN picks problems by name. The exit status says whether every target was met.
"""

import math
import os
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.battery import PROBLEMS
from tests.battery.problem import Problem, Verdict
from tests.harness import Daemon


@dataclass
class Result:
    name: str
    methods: Counter[str]
    auto: list[tuple[Verdict, ...]]  # for each output, a verdict for each seed
    plain: list[tuple[Verdict, ...]]

    def verdicts(self) -> list[Verdict]:
        return [verdict for output in self.auto for verdict in output]

    def where_plain_is_sound(self) -> list[Verdict]:
        return [
            verdict
            for ours, plain in zip(self.auto, self.plain, strict=True)
            if share([v.covered for v in plain]) >= 0.92 and not any(v.wrong for v in plain)
            for verdict in ours
        ]

    def error_over_plains(self) -> float:
        """The largest ratio of root mean square errors among the outputs; NaN if there is none."""
        errors = [
            [math.hypot(*(v.error for v in output)) for output in pair]
            for pair in zip(self.auto, self.plain, strict=True)
        ]
        return max((a / p for a, p in errors if 0 < p < math.inf), default=math.nan)


def share(flags: list[bool]) -> float:
    return sum(flags) / len(flags) if flags else math.nan


def silently_wrong(verdicts: list[Verdict]) -> float:
    return share([v.wrong and not v.warned for v in verdicts])


def coverage(verdicts: list[Verdict]) -> float:
    return share([v.covered for v in verdicts if not v.warned])


def measure(problem: Problem, backend: str, seeds: int, samples: float) -> Result:
    with Daemon(backend=backend) as kiln:
        auto, plain = (
            [
                kiln.estimate(problem.formula, method=method, seed=seed, samples=samples)
                for seed in range(seeds)
            ]
            for method in ("auto", "plain")
        )
    return Result(
        problem.name,
        Counter(answer["method"] for answer in auto),
        list(zip(*map(problem.judge, auto), strict=True)),
        list(zip(*map(problem.judge, plain), strict=True)),
    )


def print_row(result: Result) -> None:
    verdicts = result.verdicts()
    cells = [
        result.name,
        ", ".join(f"{method} {count}" for method, count in result.methods.most_common()),
        f"{share([v.warned for v in verdicts]):.1%}",
        f"{coverage(verdicts):.1%}",
        f"{silently_wrong(verdicts):.1%}",
        f"{result.error_over_plains():.2g}",
    ]
    print("| " + " | ".join(re.sub("^nan%?$", "-", cell) for cell in cells) + " |", flush=True)


def report(title: str, figure: float, is_met: bool, where: str = "") -> bool:
    print(f"{title}: {figure:.4g} {where}{'' if is_met else ' MISSED'}")
    return is_met


def summarize(results: list[Result]) -> bool:
    every = [verdict for result in results for verdict in result.verdicts()]
    sound = [verdict for result in results for verdict in result.where_plain_is_sound()]
    wrong, wrongest = max((silently_wrong(r.verdicts()), r.name) for r in results)
    judged = [r for r in results if not math.isnan(coverage(r.verdicts()))]
    held, least_held = min(
        ((coverage(r.verdicts()), r.name) for r in judged), default=(math.nan, "")
    )
    ratio, worst = max(
        (r.error_over_plains(), r.name) for r in results if r.error_over_plains() > 0
    )
    warned = share([verdict.warned for verdict in sound])
    print(f"{len(results)} problems, {len(every)} verdicts, {len(sound)} where plain is sound")
    return all(
        [
            report("wrong with no warning", silently_wrong(every), silently_wrong(every) <= 1e-3),
            report("the same, worst problem", wrong, wrong <= 0.02, wrongest),
            report("ci95 held, with no warning", coverage(every), not coverage(every) < 0.94),
            report("the same, worst problem", held, not held < 0.88, least_held),
            report("warned where plain is sound", warned, not warned > 0.02),
            report("error over plain's, worst output", ratio, ratio <= 2, worst),
        ]
    )


def main(backend: str = "cpu", seeds: str = "200", samples: str = "1e6", pattern: str = "") -> None:
    problems = [problem for name, problem in PROBLEMS.items() if re.search(pattern, name)]
    print(f"{seeds} seeds of {samples} samples on {backend}")
    print("| Problem | Method | Warned | ci95 held | Wrong, no warning | Error over plain's |")
    results = []
    with ThreadPoolExecutor(max((os.cpu_count() or 1) // 4, 1)) as pool:
        for result in pool.map(lambda p: measure(p, backend, int(seeds), float(samples)), problems):
            print_row(result)
            results.append(result)
    sys.exit(not summarize(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
