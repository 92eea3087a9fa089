"""A small call and a recovery through the daemon, beside their peers. Needs a GPU.

Usage: python3 -m bench.service
"""

import json
import socket
import subprocess
import sys
import time


import numpy as np


from bench.measure import median_of, report, seconds_of

from tests.harness import Daemon, free_port, until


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
        report(
            "sticky error to the next good answer, worst of 3",
            "s",
            max(recovery(kiln) for _ in range(3)),
        )


if __name__ == "__main__":
    main()
