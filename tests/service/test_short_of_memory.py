"""Fails each allocation of a request in turn. Under ASan, the daemon's exit then shows any leak."""

import itertools
import shutil

import numpy as np
import pytest
from safetensors.numpy import save

from tests.harness import BUILD, Daemon, npy, until

IMAGE = np.ones((4, 4))
ASYNC = {"Prefer": "respond-async"}
REQUESTS = [
    (
        "POST",
        "/v1/matmul?alpha=2",
        '{"a": {"data": [1], "dtype": "float32"}, "b": {"ref": "w"}}',
        {},
    ),
    ("POST", "/v1/matmul?store=s", save({"a": IMAGE, "b": IMAGE}), {}),
    ("POST", "/v1/matmul", '{"a": [1], "b": [1]}', ASYNC),
    (
        "POST",
        "/v1/filter?format=png",
        '{"input": [[1]], "dtype": "uint8", "steps": [{"op": "box", "size": 3}]}',
        {},
    ),
    (
        "POST",
        "/v1/montecarlo",
        '{"formula": "{\'y\': sum(k * normal() for k in K)}", '
        '"constants": {"K": [1]}, "samples": 9, "method": "plain"}',
        {},
    ),
    (
        "POST",
        "/v1/compute?k=2",
        '{"formula": "{\'a\': x, \'b\': w, \'c\': k}", "x": [1], "w": {"ref": "w"}, '
        '"store": {"b": "b"}}',
        {},
    ),
    ("PUT", "/v1/arrays/p?dtype=int8", npy(IMAGE), {}),
    ("GET", "/v1/arrays/w", None, {}),
    ("GET", "/v1/arrays", None, {}),
    ("GET", "/v1/status", None, {}),
]


@pytest.mark.parametrize("method,path,body,headers", REQUESTS, ids=range(len(REQUESTS)))
def test_each_allocation_may_fail(tmp_path, method, path, body, headers):
    countdown = np.memmap(tmp_path / "countdown", "int64", "w+", shape=1)
    countdown[0] = -1
    program = shutil.copy(BUILD / "tests/kilnd-failing", tmp_path)
    for helper in ("kiln-cpu", "kiln-codec"):
        (tmp_path / helper).symlink_to(BUILD / "daemon" / helper)
    with Daemon(program=program, env={"KILN_COUNTDOWN": str(countdown.filename)}) as daemon:
        daemon.keep("w", np.ones(1))
        for successes in itertools.count():
            countdown[0] = successes
            reply = daemon.call(method, path, body, headers)
            has_failed, countdown[0] = countdown[0] < 0, -1
            assert reply.status < 300 or reply.problem(503, "overloaded", "memory")
            if not has_failed:
                break
        assert successes > 3 and reply.status < 300
        until(lambda: not any(daemon.status()["queue"].values()))
        for job in daemon.get("/v1/jobs")["jobs"]:
            daemon.call("DELETE", f"/v1/jobs/{job['job']}").ok(204)
        for array in daemon.get("/v1/arrays")["arrays"]:
            daemon.call("DELETE", f"/v1/arrays/{array['ref']}").ok(204)
        until(lambda: not daemon.status()["memory"]["used"], 5)
