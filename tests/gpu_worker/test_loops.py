"""Loops on the GPU: capturing and replaying CUDA graphs, and what a looping job holds."""

import itertools

import numpy as np
import pytest

from tests.gpu_worker.fake_gpu import CudaError, check_product, integers, wait_for_worker
from tests.harness import BUILD, run, until

# On the fake GPU a generated kernel writes nothing, and an unwritten bool reads as true. So the
# formulas that run through the daemon show what a job holds and how it ends, but not its values.
COUNTED = "x = np.ones((40, 40))\nfor _ in range(n):\n    x = (x @ x) / 40 + 1e-9\nx"
UNCOUNTED = "x = np.ones(2000)\nwhile x.sum() > 0:\n    x = np.sqrt(x)\nx"

CAPTURE_CALLS = [
    "cudaStreamBeginCapture",
    "cudaStreamEndCapture",
    "cudaGraphInstantiate",
]


def run_control_unit_tests(gpu):
    """Those tests compute by products alone, so they check their values on the fake GPU too."""
    env = {**gpu.env, "CK_RUN_CASE": "control_on_gpu"}
    assert "Checks: 0" not in run(BUILD / "tests/unit-tests", env=env)
    assert gpu.graphs == 0


def test_replayed_loops_compute_the_right_values(gpu):
    run_control_unit_tests(gpu)
    assert gpu.graph_launches > 0


@pytest.mark.parametrize("call", CAPTURE_CALLS)
def test_loops_that_cannot_be_captured_run_directly(gpu, call):
    gpu.fail(call, times=10**6)
    run_control_unit_tests(gpu)
    assert gpu.stop_failing() == call and gpu.graph_launches == 0


def loop(daemon, iterations=300):
    return daemon.post("compute", {"formula": COUNTED, "n": iterations, "format": "npy"})


def assert_holds_nothing(gpu):
    gpu.wait_until_empty()
    until(lambda: gpu.graphs == 0, 10)


def test_a_loop_is_replayed_several_iterations_a_launch(gpu):
    with gpu.daemon() as daemon:
        before = gpu.kernels_run
        assert loop(daemon, 2000).array().shape == (40, 40)
        assert gpu.kernels_run - before >= 2 * 2000 and 0 < gpu.graph_launches < 2000 / 4
        assert_holds_nothing(gpu)


@pytest.mark.parametrize("calls", ["cudaStream*Capture", "cudaGraph[IL]*", "cublasGemmEx"])
@pytest.mark.parametrize("sticky", [False, True])
def test_each_call_of_a_capture_or_replay_may_fail(gpu, calls, sticky):
    """A failure inside a capture makes the loop run directly. A lost context costs a restart."""
    error = CudaError.cudaErrorLaunchFailure if sticky else CudaError.cudaErrorInvalidValue
    with gpu.daemon() as daemon:
        loop(daemon, 20).ok()
        for successes in itertools.count():
            restarts = wait_for_worker(daemon)["restarts"]
            gpu.fail(calls, error, after=successes, sticky=sticky)
            reply = loop(daemon, 20)
            if not (call := gpu.stop_failing()):
                break
            if reply.status != 200:
                assert not sticky and call in ("cudaGraphLaunch", "cublasGemmEx")
                assert reply.problem(500, "cuda_error")["cuda"]["call"] == call
            assert_holds_nothing(gpu)
            assert daemon.works() and daemon.worker()["restarts"] == restarts + sticky
        assert successes > 1


@pytest.mark.parametrize("ending", ["cancel", "timeout", "cudaMemcpyAsync", "cudaGraphLaunch"])
def test_a_loop_gives_way_and_frees_its_memory_however_it_ends(gpu, rng, ending):
    with gpu.daemon() as daemon:
        job = daemon.submit("compute", UNCOUNTED, timeout=3 if ending == "timeout" else 100)
        until(lambda: gpu.graph_launches or daemon.get(job)["state"] == "failed")
        check_product(daemon, integers(rng, 40, 50), integers(rng, 50, 30))
        if ending == "cancel":
            daemon.call("DELETE", job).ok(204)
        elif ending != "timeout":
            gpu.fail(ending)
        daemon.finished(job)
        code = daemon.call("GET", f"{job}/result").json()["code"]
        assert code == {"cancel": "cancelled", "timeout": "timeout"}.get(ending, "cuda_error")
        assert_holds_nothing(gpu)


def test_a_fault_in_a_replayed_kernel_fails_the_looping_job(gpu):
    with gpu.daemon() as daemon:
        gpu.fail("kernel", CudaError.cudaErrorIllegalAddress, after=200, sticky=True)
        assert loop(daemon).problem(500, "cuda_error")["cuda"]["name"] == "cudaErrorIllegalAddress"
        assert gpu.graph_launches and daemon.works() and daemon.worker()["restarts"] == 1


def test_a_failed_check_frees_the_job(gpu):
    with gpu.daemon() as daemon:
        formula = "y = x + 1\nx[y.astype(np.int64)]"
        daemon.form("compute", formula=formula, x=np.ones(2000)).problem(422, "value_error", line=2)
        assert_holds_nothing(gpu)
        assert daemon.worker()["restarts"] == 0
