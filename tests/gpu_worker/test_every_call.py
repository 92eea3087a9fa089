"""Fails each CUDA call of a job, one after the other, each time on a new worker."""

import itertools

import numpy as np
import pytest

from tests.gpu_worker.fake_gpu import CudaError, integers, sliced_operands, wait_for_worker
from tests.harness import until


class Job:
    """A request to send, and a check of its reply."""

    failing_calls = "cu*"
    leaking_calls = ("cudaFreeAsync",)  # a failed free leaks through no fault of the worker's


class Product(Job):
    def __init__(self, a, b):
        self.a, self.b = a, b

    def send(self, daemon):
        return daemon.form("matmul", a=self.a, b=self.b)

    def check(self, daemon, reply):
        assert np.array_equal(reply.array(), self.a @ self.b)


class KeptProduct(Product):
    """A product that takes a kept array and stores its result."""

    def send(self, daemon):
        return daemon.form("matmul", a=daemon.keep("a", self.a), b=self.b, store="result")

    def check(self, daemon, reply):
        """The second product reads the GPU's copy of the result."""
        identity = np.eye(self.b.shape[1], dtype="float32")
        super().check(daemon, daemon.form("matmul", a=reply.ok().json()["result"], b=identity))
        assert np.array_equal(daemon.kept("result"), self.a @ self.b)


class SlicedProduct(Product):
    failing_calls = "cuda*"  # not the thousands of calls of cuBLAS


class Filter(Job):
    """A filter's kernels do nothing on the fake GPU, so only the result's shape can be checked."""

    image = np.ones((100, 80), "float32")

    def send(self, daemon):
        steps = [{"op": "gaussian", "sigma": 1}, {"op": "median", "size": 3}]
        return daemon.form("filter", input=self.image, steps=steps)

    def check(self, daemon, reply):
        assert reply.array().shape == self.image.shape


JOBS = {
    "tiny": lambda rng: Product(integers(rng, 2, 3), integers(rng, 3, 2)),
    "plain": lambda rng: Product(integers(rng, 40, 50), integers(rng, 50, 30)),
    "kept": lambda rng: KeptProduct(integers(rng, 40, 50), integers(rng, 50, 30)),
    "sliced": lambda rng: SlicedProduct(*sliced_operands(rng)),
    "filter": lambda rng: Filter(),
}


def replies_with_each_call_failed(gpu, daemon, job, error, sticky):
    """Yields the failed call's name, the job's reply, and the worker's status before the job."""
    worker = wait_for_worker(daemon)
    for successes in itertools.count():
        gpu.fail(job.failing_calls, error, after=successes, sticky=sticky)
        reply = job.send(daemon)
        call = gpu.stop_failing()
        if not call:
            job.check(daemon, reply)
            assert successes > 5
            return
        yield call, reply, worker
        pid = daemon.worker()["pid"]
        daemon.kill_worker()
        worker = wait_for_worker(daemon, other_than=pid)


def delete_kept_arrays(daemon):
    for array in daemon.get("/v1/arrays")["arrays"]:
        daemon.call("DELETE", f"/v1/arrays/{array['ref']}").ok(204)


@pytest.mark.parametrize("name", JOBS)
def test_an_error_that_is_not_sticky_leaks_nothing(gpu, rng, name):
    job, error = JOBS[name](rng), CudaError.cudaErrorMemoryAllocation
    with gpu.daemon() as daemon:
        idle_events = gpu.events
        for call, reply, worker in replies_with_each_call_failed(gpu, daemon, job, error, False):
            if reply.status == 200:
                job.check(daemon, reply)
            else:
                assert reply.problem(507, "out_of_memory")["cuda"]["sticky"] is False, call
            job.check(daemon, job.send(daemon))
            delete_kept_arrays(daemon)
            if call not in job.leaking_calls:
                gpu.wait_until_empty()
            until(lambda: gpu.events == idle_events, 10)
            assert daemon.worker()["pid"] == worker["pid"], call


@pytest.mark.parametrize("name", JOBS)
def test_a_sticky_error_is_hidden_from_the_caller(gpu, rng, name):
    """cudaErrorLaunchFailure does not show that the job was at fault, so the job runs again."""
    job, error = JOBS[name](rng), CudaError.cudaErrorLaunchFailure
    with gpu.daemon() as daemon:
        for call, reply, worker in replies_with_each_call_failed(gpu, daemon, job, error, True):
            job.check(daemon, reply)
            assert daemon.works() and daemon.worker()["restarts"] == worker["restarts"] + 1, call


def test_each_slice_may_fail_to_start(gpu, rng):
    a, b = sliced_operands(rng)
    with gpu.daemon() as daemon:
        for successes in itertools.count():
            gpu.fail("cudaSetDevice", after=successes)
            daemon.form("matmul", a=a, b=b)
            if not gpu.stop_failing():
                break
            gpu.wait_until_empty(seconds=2)
