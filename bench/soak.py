"""Runs mixed jobs from 32 connections while the worker keeps failing, and checks every answer.

Usage: python3 -m bench.soak cpu [JOBS [KILLS]]   kills the CPU worker
       python3 -m bench.soak cuda [JOBS]          causes illegal addresses and exhaustion
"""

import itertools
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bench.measure import memory_of
from tests.harness import Daemon, npy, until

CONNECTIONS = 32
WEIGHTS = np.arange(64 * 64.0).reshape(64, 64) % 17
ESTIMATE = json.dumps({"formula": "exp(normal())", "samples": 3000, "seed": 1, "method": "plain"})


def run_job(kiln: Daemon, number: int, estimate: float) -> None:
    own, vector = f"own-{id(kiln)}", np.full(64, float(number))
    product = {"a": {"ref": "weights"}, "b": vector.tolist()}
    expected = WEIGHTS @ vector
    if number % 8 == 0:
        result, expected = kiln.post("montecarlo", ESTIMATE).ok().json()["mean"], np.array(estimate)
    elif number % 8 == 1:
        expected = np.full((90, 90), number % 256, "uint8")
        result = kiln.post("filter", npy(expected), op="gaussian", sigma=2).array()
    elif number % 8 == 2:
        kiln.post("matmul", {**product, "store": own}).ok()
        result = kiln.kept(own)
    elif number % 8 == 3:
        job = kiln.submit("matmul", product)
        kiln.finished(job)
        result = kiln.call("GET", job + "/result").array()
        kiln.call("DELETE", job).ok(204)
    else:
        result = kiln.post("matmul", product).array()
    assert np.array_equal(result, expected), number


def kill(kiln: Daemon) -> None:
    os.kill(pid := until(lambda: kiln.worker()["pid"]), signal.SIGKILL)
    until(lambda: kiln.worker()["pid"] != pid)


def illegal_address(kiln: Daemon) -> None:
    kiln.post("faults", {"kind": "illegal_address"}).problem(500, "cuda_error")


def exhaustion(kiln: Daemon) -> None:
    kiln.post("faults", {"kind": "out_of_memory"}).problem(507, "out_of_memory")


def levels(kiln: Daemon) -> str:
    descriptors = len(os.listdir(f"/proc/{kiln.process.pid}/fd"))
    memory = memory_of(kiln.process.pid, "VmRSS")
    return f"{memory / 1e6:.1f} MB and {descriptors} descriptors in the front"


def soak(kiln: Daemon, jobs: int, faults: list[Any]) -> None:
    kiln.keep("weights", WEIGHTS)
    estimate = kiln.post("montecarlo", ESTIMATE).json()["mean"]
    numbers, begun, recoveries = itertools.count(), [0], []

    def call(caller: Daemon) -> None:
        while (number := next(numbers)) < jobs:
            begun[0] = number
            run_job(caller, number, estimate)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        callers = [pool.submit(call, kiln.on_one_connection()) for _ in range(CONNECTIONS)]
        for done, fault in enumerate(faults, 1):
            while begun[0] < jobs * done / (len(faults) + 1) and not all(
                each.done() for each in callers
            ):
                time.sleep(0.005)
            if done in (len(faults) // 4, len(faults) // 2, len(faults)):
                print(f"after {begun[0]} jobs: {levels(kiln)}")
            start = time.perf_counter()
            fault(kiln)
            assert kiln.works()
            recoveries.append(time.perf_counter() - start)
        for caller in callers:
            caller.result()
    assert np.array_equal(kiln.kept("weights"), WEIGHTS)
    print(
        f"{jobs} right answers, {kiln.worker()['restarts']} restarts,",
        f"longest recovery {max(recoveries):.2f} s",
    )


def main(backend: str, jobs: str = "100000", kills: str = "200") -> None:
    faults = [kill] * int(kills) if backend == "cpu" else [illegal_address] * 10 + [exhaustion] * 3
    with Daemon("--allow-faults", backend=backend) as kiln:
        soak(kiln, int(jobs), faults)


if __name__ == "__main__":
    main(*sys.argv[1:])
