"""Loops on the GPU: capturing and replaying CUDA graphs, and what a looping job holds."""

import pytest

from tests.harness import BUILD, run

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
