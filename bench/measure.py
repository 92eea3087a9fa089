"""What the benchmarks share."""

import statistics
import time
from collections.abc import Callable


def median_of(count: int, measure: Callable[[], float]) -> float:
    """After one run to warm up."""
    measure()
    return statistics.median(measure() for _ in range(count))


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(title: str, unit: str, kiln: float, **peers: float) -> None:
    beside = (
        f"{name} {value:.4g} (Kiln is {kiln / value:.2f} times that)"
        for name, value in peers.items()
    )
    print(f"{title}: {', '.join([f'{kiln:.4g} {unit}', *beside])}", flush=True)
