"""Times whole requests against a bare socket and aiohttp with CuPy. Needs a GPU and wrk.

Usage: python3 -m bench.service
"""

import contextlib
import ctypes
import json
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

import cupy
import numpy as np
from safetensors.numpy import load, save

from bench.measure import (
    median_of,
    memory_of,
    noise,
    report,
    request_of,
    round_trip,
    wrk,
)
from bench.peers.library import library, milliseconds
from tests.harness import Daemon, free_port, until

TENSORS = "application/x-safetensors"
SMALL = json.dumps(
    {"a": (m := np.arange(16).reshape(4, 4) / 7).round(6).tolist(), "b": m.round(6).tolist()}
)


def bare_tcp(request: bytes, body: bytes) -> float:
    answer = f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
    buffer, serve = ctypes.create_string_buffer(len(request)), library("wire.c").serve
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def accept() -> None:
            with listener.accept()[0] as connection:
                serve(
                    connection.fileno(),
                    buffer,
                    ctypes.c_size_t(len(request)),
                    answer,
                    ctypes.c_size_t(len(answer)),
                )

        threading.Thread(target=accept).start()
        return round_trip(listener.getsockname()[1], request, 7)[0]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def python_service() -> Iterator[int]:
    port = free_port()
    with subprocess.Popen([sys.executable, "-m", "bench.peers.python_service", str(port)]) as peer:
        try:
            until(lambda: is_listening(port))
            yield port
        finally:
            peer.terminate()


def check(result: Any, a: Any, b: Any) -> None:
    np.testing.assert_allclose(np.asarray(result)[-1], a[-1].astype("float64") @ b, rtol=1e-5)


def by_safetensors(n: int, peer: int | None) -> None:
    a = noise((n, n), "float32")
    request = request_of(save({"a": a, "b": a}), TENSORS)
    with Daemon(backend="cuda") as kiln:
        ours, body = round_trip(kiln.port, request, 7 if peer else 2)
        peak = memory_of(kiln.process.pid, "VmHWM")
    print(f"peak memory over the bytes sent both ways: {peak / (len(request) + len(body)):.2f}")
    check(load(body)["result"], a, a)
    peers = {"aiohttp_CuPy": round_trip(peer, request, 2)[0]} if peer else {}
    report(f"{n}^2 float32 by safetensors", "ms", ours, bare_TCP=bare_tcp(request, body), **peers)


def by_json(n: int, peer: int | None) -> None:
    a = noise((n, n), "float32").astype("float64").round(6)
    rows = json.dumps(a.tolist())
    request = request_of(f'{{"a": {rows}, "b": {rows}, "dtype": "float32"}}'.encode())
    with Daemon(backend="cuda") as kiln:
        ours, body = round_trip(kiln.port, request, 7 if peer else 2)
        peak = memory_of(kiln.process.pid, "VmHWM")
    allowed = len(request) + len(body) + 2 * 3 * a.size * 4
    print(f"peak memory over the text and twice the arrays: {peak / allowed:.2f}")
    check([json.loads(body[body.rindex(b"[") : body.rindex(b"]")])], a, a)
    peers = {"aiohttp_CuPy": round_trip(peer, request, 2)[0]} if peer else {}
    report(f"{n}^2 float32 as JSON", "ms", ours, **peers)


def kept_matrix(kiln: Daemon, small_call: float) -> None:
    matrix = np.tile(noise((1024, 16384), "float32"), (16, 1))
    kiln.keep("w", matrix)
    request = request_of(save({"b": matrix[0]}), TENSORS, "?a=%7B%22ref%22:%22w%22%7D")
    ours, body = round_trip(kiln.port, request, 200)
    check(load(body)["result"], matrix, matrix[0])
    source, target = cupy.asarray(matrix), cupy.empty(matrix.shape, "float32")
    reading = median_of(9, lambda: milliseconds("copy", source, target, matrix.nbytes)) / 2
    report(
        "kept 16384^2 times a vector",
        "ms",
        ours,
        half_a_copy=reading,
        with_a_small_call=reading + small_call,
    )


def rate(port: int) -> float:
    with wrk(f"http://127.0.0.1:{port}/v1/matmul", SMALL, 64, 2) as command:
        output = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in output
    return float(re.findall(r"Requests/sec:\s*(\S+)", output)[0])


def recovery(kiln: Daemon) -> float:
    """Returns the seconds from sending a job that faults to receiving the next job's answer."""
    start = time.perf_counter()
    kiln.post("faults", {"kind": "illegal_address"}).problem(500, "cuda_error")
    assert kiln.works()
    return time.perf_counter() - start


def main() -> None:
    with python_service() as peer:
        with Daemon("--allow-faults", backend="cuda") as kiln:
            print(kiln.worker()["device"])
            ours, theirs = (
                round_trip(port, request_of(SMALL.encode()), 2000)[0] for port in (kiln.port, peer)
            )
            report("4x4 product, round trip", "ms", ours, aiohttp_CuPy=theirs)
            report(
                "4x4 products from 64 connections",
                "a second",
                rate(kiln.port),
                aiohttp_CuPy=rate(peer),
            )
            kept_matrix(kiln, ours)
            report(
                "sticky error to the next good answer, worst of 3",
                "s",
                max(recovery(kiln) for _ in range(3)),
            )
        by_safetensors(4096, peer)
        by_json(999, peer)
    by_safetensors(12953, None)  # ten times the bytes
    by_json(3159, None)


if __name__ == "__main__":
    main()
