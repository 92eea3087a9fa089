"""Times /v1/compute on the CPU beside NumPy, and the compiling of long formulas.

Usage: python3 -m bench.compute_cpu [cpu|cuda]   With `cuda`, only the compiling is timed.
"""

import sys

import numpy as np

from bench.measure import FUSED_SUM, median_of, memory_of, noise, report, seconds_of
from tests.harness import Daemon


def peak_memory(kiln: Daemon) -> int:
    """The bytes that the worker has touched at its peak, in shared memory and its own."""
    return memory_of(kiln.worker()["pid"], "VmHWM")


def fused(kiln: Daemon) -> None:
    x = noise((8192, 8192), "float32")
    inputs = {"x": x, "y": x[::-1].copy()}
    request = {"formula": FUSED_SUM, **{name: kiln.keep(name, inputs[name]) for name in inputs}}
    before = peak_memory(kiln)
    ours = median_of(7, lambda: seconds_of(lambda: kiln.post("compute", request).ok()))
    theirs = median_of(3, lambda: seconds_of(lambda: eval(FUSED_SUM, {"np": np, **inputs})))
    exact = eval(FUSED_SUM, {"np": np, **inputs})
    np.testing.assert_allclose(kiln.post("compute", request).array(), exact, rtol=1e-5)
    report("a sum of item-by-item work, 8192^2", "ms", 1e3 * ours, NumPy=1e3 * theirs)
    print(f"  memory beyond the inputs: {(peak_memory(kiln) - before - 2 * x.nbytes) >> 20} MiB")


def first_answer(kiln: Daemon, lines: int) -> float:
    """Seconds to answer a formula of so many lines, no part of which is like another."""
    rng = np.random.default_rng(lines)
    steps = ["x = np.sin(x) + y", "x = x * y - 1", "y = np.abs(y - x) / 3", "y = np.tanh(x * y)"]
    formula = "\n".join([*rng.choice(steps, lines), "(x + y).sum()"])
    x = noise((100,), "float32")
    return seconds_of(lambda: kiln.form("compute", formula=formula, x=x, y=x).ok())


def main(backend: str = "cpu") -> None:
    with Daemon(backend=backend) as kiln:
        print(kiln.worker()["device"])
        if backend == "cpu":
            fused(kiln)
        first_answer(kiln, 1)
        for lines in (30, 300, 3000):
            print(f"the first answer for {lines} lines: {1e3 * first_answer(kiln, lines):.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
