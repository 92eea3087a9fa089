"""A short job beside long ones in a GPU's worker."""

import time

import numpy as np

from tests.gpu_worker.fake_gpu import (
    SLICED_GEMMS,
    integers,
    result_of,
    sliced_operands,
    submit_product,
)
from tests.harness import until


def test_a_short_job_waits_only_for_the_slice_that_is_running(gpu, rng):
    a, b = integers(rng, 64, 64), integers(rng, 64, 64)
    with gpu.daemon() as daemon:
        with gpu.paused():
            long_jobs = [submit_product(daemon, *sliced_operands(rng)) for _ in range(5)]
            gpu.wait_until_paused()
            states = [daemon.get(job)["state"] for job in long_jobs]
            assert states == ["running"] * 3 + ["queued"] * 2
            short = submit_product(daemon, a, b)
            until(lambda: daemon.get(short)["state"] == "running")
            time.sleep(1)  # nothing shows that its lane has joined the line for the GPU
            gpu.pause_at_kernel += SLICED_GEMMS // 3  # more than one slice, and less than two
            assert np.array_equal(result_of(daemon, short), a @ b)
        assert [daemon.finished(job)["state"] for job in long_jobs] == ["done"] * 5
