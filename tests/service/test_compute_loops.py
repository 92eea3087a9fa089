"""A formula's loops as jobs: progress, giving way, cancelling, limits and starting over."""

import numpy as np

from tests.harness import Daemon, until

LONG_LOOP = "x = np.ones((1000, 1000))\nfor _ in range(n):\n    x = np.cos(x)\nx[0, :1]"
ENDLESS_LOOP = "x = np.ones((1000, 1000))\nwhile x.sum() > 0:\n    x = np.cos(x)\nx[0, :1]"


def device_memory(daemon):
    return daemon.worker().get("memory", {}).get("used", 0)


def check_progress_and_cancel(daemon, formula, **fields):
    kept_by_other_tests = device_memory(daemon)
    job = daemon.submit("compute", {"formula": formula, **fields})
    first = until(lambda: daemon.get(job)["progress"])
    assert daemon.works()
    until(lambda: daemon.get(job)["progress"] > first)
    status = daemon.get(job)
    assert status["state"] == "running" and status["progress"] < 1
    daemon.call("DELETE", job).ok(204)
    assert daemon.get(job)["state"] == "cancelled"
    until(lambda: device_memory(daemon) <= kept_by_other_tests)


def test_a_counted_loop_gives_way_and_can_be_cancelled(kiln):
    check_progress_and_cancel(kiln, LONG_LOOP, n=10**7)


def test_a_while_loop_gives_way_and_can_be_cancelled(kiln):
    check_progress_and_cancel(kiln, ENDLESS_LOOP)


def test_a_loop_runs_out_of_time(kiln):
    kiln.post("compute", ENDLESS_LOOP, timeout=0.3).problem(504, "timeout")
    assert kiln.works()


def test_a_loop_starts_over_when_its_worker_dies(backend):
    formula = "x = np.zeros((256, 256))\nfor _ in range(n):\n    x += 1\nx[0, :3]"
    iterations = 300_000 if backend == "cuda" else 30_000
    with Daemon(backend=backend) as daemon:
        job = daemon.submit("compute", formula, n=iterations, format="npy")
        until(lambda: daemon.get(job)["progress"])
        daemon.kill_worker()
        assert daemon.finished(job)["state"] == "done"
        assert np.array_equal(daemon.call("GET", f"{job}/result").array(), [iterations] * 3)
        until(lambda: daemon.worker()["restarts"] == 1)


def test_a_loop_that_never_ends_meets_the_limit_on_iterations(front):
    request = {"formula": "y = x[0]\nwhile y > 0:\n    y = y + 1\ny", "x": [1.0]}
    front.post("compute", request).problem(422, "value_error", line=2, limit=10**7)


def test_a_reduction_of_many_long_rows_gives_way(kiln):
    formula = "a, b = np.arange(3e6), np.arange(2.0**20)\nnp.sin(a[:, None] * b).sum(axis=0)"
    check_progress_and_cancel(kiln, formula)
