"""How often `ci95` holds the truth, for each method on ten integrands.

Usage: python3 -m bench.coverage [BACKEND [SEEDS [SAMPLES]]]

A cell gives the share of seeds whose interval held, and the share that carried a warning. It
passes if at most 98% held, and at most 8% missed without a warning.
"""

import math
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tests.harness import Daemon, model

INTEGRANDS: dict[str, tuple[dict[str, Any], float]] = {
    "smooth, 2-d": (
        {"formula": "x = over(0, 2); y = over(0, 1); x * exp(-x * y)"},
        1 + math.exp(-2),
    ),
    "oscillating, 6-d": (
        {"formula": "cos(sum(over(0, 1) for _ in range(6)))"},
        math.cos(3) * (2 * math.sin(0.5)) ** 6,
    ),
    "product, 25-d": (
        {"formula": "prod(1 + (uniform() - 0.5) * 4 / (i + 2) for i in range(25))"},
        1,
    ),
    "Genz peak, 5-d": model("genz_peak"),
    "path integral, 7-d": model("path_integral"),
    "disc": ({"formula": "4 * (uniform()**2 + uniform()**2 < 1)"}, math.pi),
    "rare step": ({"formula": "uniform() < 1e-3"}, 1e-3),
    "singular": ({"formula": "-log(uniform()) / sqrt(sqrt(uniform()))"}, 4 / 3),
    "barrier option, 12-d": model("barrier"),
    "compound Poisson": ({"formula": "sum(exponential(2) for _ in range(poisson(3)))"}, 6),
}


def measure(kiln: Daemon, name: str, method: str, seeds: int, samples: float) -> tuple[str, bool]:
    fields, exact = INTEGRANDS[name]
    with ThreadPoolExecutor(4) as pool:
        answers = list(
            pool.map(
                lambda seed: kiln.estimate(**fields, method=method, seed=seed, samples=samples),
                range(seeds),
            )
        )
    holds = [answer["ci95"][0] <= exact <= answer["ci95"][1] for answer in answers]
    warns = [bool(answer["warnings"]) for answer in answers]
    held, warned = sum(holds) / seeds, sum(warns) / seeds
    unwarned_misses = (
        sum(not (hold or warn) for hold, warn in zip(holds, warns, strict=True)) / seeds
    )
    return f"{held:.1%}" + f" ({warned:.0%} warned)" * (
        warned >= 0.005
    ), held <= 0.98 and unwarned_misses <= 0.08


def main(backend: str = "cpu", seeds: str = "1000", samples: str = "1e5") -> None:
    methods, failed = ["plain", "sobol", "vegas", "auto"], []
    with Daemon(backend=backend) as kiln:
        print(f"{kiln.worker()['device']}, {seeds} seeds of {samples} samples")
        print("| | " + " | ".join(methods) + " |")
        for name in INTEGRANDS:
            cells = [measure(kiln, name, method, int(seeds), float(samples)) for method in methods]
            print(f"| {name} | " + " | ".join(text for text, _ in cells) + " |", flush=True)
            failed += [
                (name, method)
                for method, (_, passes) in zip(methods, cells, strict=True)
                if not passes
            ]
    sys.exit(f"outside the band: {failed}" if failed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
