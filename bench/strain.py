"""Times /healthz while the daemon frees and lists much, and a small job beside heavy neighbours.

Usage: python3 -m bench.strain [cpu|cuda]. It takes under two minutes, and 5 GiB of memory.
"""

import contextlib
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from bench.measure import noise, seconds_of
from tests.harness import ENDLESS, Daemon, npy, until
from tests.session import Session

MIB = 1 << 20
SECONDS_TO_START, SECONDS_BESIDE_EACH = 2, 8
NEIGHBOURS = 8
# The product is one task. The estimate is some twenty, each of which needs the report on the last.
SMALL_JOBS = {"matmul": {"a": [[1, 2]], "b": [[3], [4]]}, "montecarlo": "uniform()"}


@contextlib.contextmanager
def repeating(work: Callable[[], object], threads: int = 1) -> Iterator[None]:
    """Does `work` over and over on other threads until the `with` block ends."""
    is_over = Event()

    def repeat() -> None:
        while not is_over.is_set():
            work()

    with ThreadPoolExecutor(threads) as pool:
        runs = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            is_over.set()
        for run in runs:
            run.result()


@contextlib.contextmanager
def watching(kiln: Daemon, title: str) -> Iterator[None]:
    """Prints the worst time of /healthz within the `with` block."""
    probe, times = kiln.on_one_connection(), []

    def ask() -> None:
        times.append(seconds_of(lambda: probe.get("/healthz")))
        time.sleep(0.002)

    with repeating(ask):
        yield
    print(f"{title}: /healthz took at most {1e3 * max(times):.1f} ms", flush=True)


def keep_zeros(kiln: Daemon, name: str, mebibytes: int, is_chunked: bool = False) -> None:
    size = mebibytes * MIB
    head = npy(np.zeros(0, "uint8")).replace(b"(0,), }".ljust(20), (b"(%d,), }" % size).ljust(20))
    length = {} if is_chunked else {"Content-Length": str(len(head) + size)}
    kiln.call("PUT", f"/v1/arrays/{name}", iter([head, *[bytes(MIB)] * mebibytes]), length).ok(201)


def idle_bytes(kiln: Daemon) -> float:
    lines = kiln.call("GET", "/metrics").ok().body.decode().splitlines()
    return next(
        float(line.split()[1]) for line in lines if line.startswith("kiln_host_memory_idle")
    )


def freeing_memory(backend: str) -> None:
    with Daemon("--max-memory", "3G", "--max-body", "3G", backend=backend) as kiln:
        with watching(kiln, "at rest"):
            time.sleep(2)
        with watching(kiln, "a chunked upload of 1 GiB"):
            keep_zeros(kiln, "chunked", 1023, is_chunked=True)
        kiln.call("DELETE", "/v1/arrays/chunked").ok(204)
        with watching(kiln, "an upload of 2 GiB, for which idle memory makes room"):
            keep_zeros(kiln, "large", 2047)
        with watching(kiln, "giving back 2 GiB"):
            kiln.call("DELETE", "/v1/arrays/large").ok(204)
            until(lambda: idle_bytes(kiln) <= MIB)
            time.sleep(1.5)
        with Session(kiln) as session:
            buffers = [session.take(4 * MIB) for _ in range(240)] + [session.take(1024 * MIB)]
            for buffer in buffers:
                buffer.bytes[::4096] = 1
            session.release(*buffers)
            with watching(kiln, "the end of a session with 2 GiB of buffers"):
                session.socket.close()
                time.sleep(2)


def listing_jobs(backend: str) -> None:
    wide = {**ENDLESS, "formula": "[uniform() for i in range(1024)]"}
    with Daemon("--drain-timeout", 0, "--max-memory", "4G", backend=backend) as daemon:
        kiln = daemon.on_one_connection()
        for _ in range(16384):
            kiln.submit("matmul", {"a": [1], "b": [1]})
        with watching(daemon, "listing 16,384 results"):
            kiln.call("GET", "/v1/jobs").ok()
        jobs = [kiln.submit("montecarlo", wide) for _ in range(500)]
        until(lambda: "estimate" in kiln.get(jobs[-1]))
        with watching(daemon, "listing those and 500 estimates of 1,024 outputs"):
            kiln.call("GET", "/v1/jobs").ok()


def small_job_beside(light: Daemon, title: str, seconds: float = SECONDS_BESIDE_EACH) -> None:
    times: dict[str, list[float]] = {kind: [] for kind in SMALL_JOBS}
    rng, end = np.random.default_rng(1), time.monotonic() + seconds
    with watching(light, title):
        while time.monotonic() < end:
            for kind, request in SMALL_JOBS.items():
                time.sleep(rng.uniform(0, 0.02))
                start = time.perf_counter()
                light.post(kind, request).ok()
                times[kind].append(1e3 * (time.perf_counter() - start))
    for kind, taken in times.items():
        print(
            f"  {len(taken)} small {kind} jobs: median {np.median(taken):.1f} ms,",
            f"p99 {np.percentile(taken, 99):.1f}",
        )


def heavy_jobs(heavy: Daemon, side: int) -> dict[str, tuple[str, dict[str, Any]]]:
    matrix = heavy.keep("matrix", np.ones((side, side)))
    image = heavy.keep("image", noise((side, side), "float32"))
    return {
        "large products": ("matmul", {"a": matrix, "b": matrix, "store": "out"}),
        "wide medians": ("filter", {"input": image, "op": "median", "size": 101, "store": "out"}),
        "endless estimates": ("montecarlo", ENDLESS),
    }


@contextlib.contextmanager
def keeping_busy(heavy: Daemon, kind: str, request: dict[str, Any]) -> Iterator[None]:
    def fill_queue() -> None:
        jobs = heavy.get("/v1/jobs")["jobs"]
        for _ in range(NEIGHBOURS - sum(job["state"] in ("queued", "running") for job in jobs)):
            heavy.submit(kind, request)
        time.sleep(0.1)

    with repeating(fill_queue):
        yield
    for job in heavy.get("/v1/jobs")["jobs"]:
        heavy.call("DELETE", f"/v1/jobs/{job['job']}").ok(204)


def send_images(heavy: Daemon, png: bytes) -> None:
    """Runs in a process of its own, so that the timed calls do not wait for Python's lock."""
    with repeating(lambda: heavy.post("filter", png, op="box", size=3).ok(), 2 * NEIGHBOURS):
        time.sleep(SECONDS_BESIDE_EACH)


def taking_turns(backend: str, tokens: Path) -> None:
    tokens.write_text("heavy:h\nlight:l\n")
    with Daemon("--tokens", tokens, "--max-memory", "8G", backend=backend) as kiln:
        heavy, light = kiln.with_token("h"), kiln.with_token("l").on_one_connection()
        light.post("montecarlo", "uniform()").ok()
        small_job_beside(light, "alone", 1)
        for title, job in heavy_jobs(heavy, 4000 if backend == "cpu" else 8000).items():
            with keeping_busy(heavy, *job):
                small_job_beside(light, f"as another name's {title} start", SECONDS_TO_START)
                small_job_beside(light, f"beside another name's {title}")
        heavy.keep("picture", noise((3000, 3000), "uint8"))
        png = heavy.call("GET", "/v1/arrays/picture?format=png").ok().body
        flood = multiprocessing.get_context("fork").Process(target=send_images, args=(heavy, png))
        flood.start()
        small_job_beside(light, "beside another name's flood of images")
        flood.join()
        assert flood.exitcode == 0


def main(backend: str = "cpu") -> None:
    with tempfile.TemporaryDirectory() as folder:
        taking_turns(backend, Path(folder) / "tokens")
    freeing_memory(backend)
    listing_jobs(backend)


if __name__ == "__main__":
    main(*sys.argv[1:])
