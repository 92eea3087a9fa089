"""Times the CPU worker on the path integral against NumPy and `vegas`, all on one core.

Usage: python3 -m bench.cpu
"""

import math
import os
import statistics
from typing import Any

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # the daemon inherits this affinity

import numpy as np  # noqa: E402
import vegas  # noqa: E402

from bench.measure import median_of, report, seconds_of  # noqa: E402
from tests.harness import Daemon, model  # noqa: E402

FIELDS, EXACT = model("path_integral")
SAMPLES = 2**23
REL_ERROR = 1e-3


def integrand(x: Any) -> Any:
    """The path integral's integrand. `x` has a row for each of the path's seven free points."""
    steps = x[1:] - x[:-1]
    action = (steps * steps).sum(0) + x[0] * x[0] + x[-1] * x[-1] + (x * x).sum(0) / 4
    return np.exp(-action) / math.pi**4


def with_numpy(block: int) -> None:
    rng, total, squares = np.random.default_rng(1), 0.0, 0.0
    for _ in range(SAMPLES // block):
        values = integrand(rng.uniform(-5, 5, (7, block)))
        total, squares = total + values.sum(), squares + values @ values
    assert abs(1e7 * total / SAMPLES - EXACT) < 6e7 * math.sqrt(squares) / SAMPLES


def numpy_seconds(block: int) -> float:
    return median_of(3, lambda: seconds_of(lambda: with_numpy(block)))


def with_vegas() -> None:
    function, integrator = vegas.rbatchintegrand(integrand), vegas.Integrator(7 * [[-5, 5]])
    integrator(function, nitn=10, neval=5e4)
    result = integrator(function, nitn=1000, neval=2e5, rtol=REL_ERROR)
    assert abs(result.mean - EXACT) < 6 * result.sdev


def main() -> None:
    with Daemon() as kiln:
        print(kiln.worker()["device"])
        ours = median_of(5, lambda: seconds_of(lambda: kiln.estimate(**FIELDS, samples=SAMPLES)))
        numpy = min(numpy_seconds(2**power) for power in range(10, 15))
        report("plain sampling", "M samples/s", SAMPLES / ours / 1e6, NumPy=SAMPLES / numpy / 1e6)

        request = {**FIELDS, "rel_error": REL_ERROR}
        ours = statistics.median(
            seconds_of(lambda: kiln.post("montecarlo", request).ok()) for _ in range(9)
        )
        report(
            f"time to rel_error {REL_ERROR}",
            "s",
            ours,
            vegas=median_of(5, lambda: seconds_of(with_vegas)),
        )


if __name__ == "__main__":
    main()
