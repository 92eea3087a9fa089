"""Times a product through libkiln and the same request on a bare socket, alternately.

Usage: python3 -m bench.client [cuda|cpu]
"""

import ctypes
import socket
import statistics
import sys
from ctypes import c_size_t, c_void_p

import numpy as np
from safetensors.numpy import load, save

from bench.measure import noise, report, request_of, seconds_of
from bench.peers.library import library
from tests.harness import Daemon


def compare(kiln: Daemon, n: int, count: int) -> None:
    a = noise((n, n), "float32")
    b, c = a.copy(), np.empty_like(a)
    request = request_of(save({"a": a, "b": b}), "application/x-safetensors", "?dtype=float32")
    buffer = ctypes.create_string_buffer(c.nbytes + 1024)
    client, exchange = library("client.c"), library("wire.c").exchange
    client.kiln_open.restype, client.multiply.restype = c_void_p, ctypes.c_bool
    handle = c_void_p(client.kiln_open(kiln.url.encode(), None))
    ours = (handle, c_size_t(n), *(c_void_p(each.ctypes.data) for each in (a, b, c)))
    with socket.create_connection(("127.0.0.1", kiln.port)) as connection:
        bare = (connection.fileno(), request, c_size_t(len(request)), buffer, c_size_t(len(buffer)))
        size = exchange(*bare)
        assert client.multiply(*ours) and (load(buffer.raw[:size])["result"] == c).all()
        timings = [
            (seconds_of(lambda: client.multiply(*ours)), seconds_of(lambda: exchange(*bare)))
            for _ in range(count)
        ]
    client.kiln_close(handle)
    with_library, without = (1e3 * statistics.median(each) for each in zip(*timings, strict=True))
    report(f"{n}^2 float32 through libkiln", "ms", with_library, bare_socket=without)


def main(backend: str = "cuda") -> None:
    with Daemon(backend=backend) as kiln:
        print(kiln.worker()["device"])
        for n, count in [(4, 3000), (64, 2000), (256, 500), (1024, 100), (4096, 15)]:
            compare(kiln, n, count)


if __name__ == "__main__":
    main(*sys.argv[1:])
