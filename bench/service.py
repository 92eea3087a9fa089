"""A filter, a small call and a recovery through the daemon, beside their peers. Needs a GPU.

Usage: python3 -m bench.service
"""

import json
import socket
import subprocess
import sys
import time

import cupy
import numpy as np
from cupyx.scipy import ndimage

from bench.measure import median_of, report, seconds_of
from bench.peers.library import milliseconds
from tests.harness import Daemon, free_port, npy, until

SIDE = 8192


def filters(kiln: Daemon, size: int, border: str) -> None:
    rng = np.random.default_rng(1)
    image, kernel = rng.random((SIDE, SIDE), "float32"), rng.random((size, size), "float32")
    source, weights, target = (
        cupy.asarray(image),
        cupy.asarray(kernel),
        cupy.empty((SIDE, SIDE), "float32"),
    )
    body, fields = npy(image), {"op": "correlate", "kernel": kernel.tolist(), "border": border}

    def with_cupy() -> None:
        ndimage.correlate(source, weights, target)
        cupy.cuda.Device().synchronize()

    result = kiln.post("filter", body, None, **fields).array()
    with_cupy()
    margin = size // 2 if border == "valid" else 0
    np.testing.assert_allclose(
        result[::97], target.get()[margin : SIDE - margin : 97, margin : SIDE - margin], rtol=1e-5
    )
    report(
        f"correlate {size}x{size} {border}, {SIDE}^2 float32, compute",
        "ms",
        median_of(7, lambda: kiln.post("filter", body, None, **fields).timing()["compute"]),
        copy=median_of(21, lambda: milliseconds("copy", source, target, image.nbytes)),
        NPP=median_of(21, lambda: milliseconds("npp_filter", source, target, SIDE, weights, size)),
        CuPy=1e3 * median_of(21, lambda: seconds_of(with_cupy)),
    )


def round_trip(port: int) -> float:
    """In milliseconds, over one bare connection, so that the client adds little."""
    a = np.random.default_rng(1).random((4, 4)).round(6)
    body = json.dumps({"a": a.tolist(), "b": a.tolist()})
    request = (
        f"POST /v1/matmul HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    with socket.create_connection(("127.0.0.1", port)) as link:

        def call() -> bytes:
            link.sendall(request)
            reply = link.recv(65536)
            while not reply.endswith((b"}", b"}\n")):
                reply += link.recv(65536)
            return reply

        milliseconds = 1e3 * median_of(3000, lambda: seconds_of(call))
        answer = json.loads(call().split(b"\r\n\r\n")[1])
        np.testing.assert_allclose(answer["result"]["data"], a @ a)

        return milliseconds


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def small_call(kiln: Daemon) -> None:
    port = free_port()
    with subprocess.Popen([sys.executable, "-m", "bench.peers.python_service", str(port)]) as peer:
        try:
            until(lambda: is_listening(port))
            report(
                "4x4 product, round trip",
                "ms",
                round_trip(kiln.port),
                aiohttp_CuPy=round_trip(port),
            )
        finally:
            peer.terminate()


def recovery(kiln: Daemon) -> float:
    """From sending the faulting job to the next job's answer."""
    start = time.perf_counter()
    kiln.post("faults", {"kind": "illegal_address"}).problem(500, "cuda_error")
    assert kiln.works()
    return time.perf_counter() - start


def main() -> None:
    with Daemon("--allow-faults", backend="cuda") as kiln:
        print(kiln.worker()["device"])
        small_call(kiln)
        filters(kiln, 5, "valid")
        filters(kiln, 3, "reflect")
        filters(kiln, 7, "reflect")
        report(
            "sticky error to the next good answer, worst of 3",
            "s",
            max(recovery(kiln) for _ in range(3)),
        )


if __name__ == "__main__":
    main()
