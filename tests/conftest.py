import functools
import signal
from pathlib import Path

import numpy as np
import pytest

from tests.harness import FAKE_DEVICE, Daemon, run, until
from tests.installed import Installed

# A shell starts background jobs with SIGINT ignored. The clients under test would inherit that
# setting, and some tests interrupt a client, so restore the default handler.
signal.signal(signal.SIGINT, signal.default_int_handler)


@functools.cache
def why_no_gpu():
    """Returns the daemon's reason for using no GPU, or None if the daemon uses one.

    Tests are skipped only for a missing GPU. A GPU that Kiln cannot use makes them fail.
    """
    with Daemon(backend="auto") as daemon:
        until(lambda: daemon.status()["backend"] != "auto")
        reason = daemon.status().get("no_gpu")
        devices = [worker["device"] for worker in daemon.status()["workers"]]
    assert FAKE_DEVICE not in devices, "the fake CUDA runtime must not count as a GPU"
    assert not reason or not any(Path("/dev").glob("nvidia[0-9]*")) or "without CUDA" in reason, (
        reason
    )
    return reason


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def backend(request):
    if request.param == "cuda" and why_no_gpu():
        pytest.skip(f"needs a GPU: {why_no_gpu()}")
    return request.param


@pytest.fixture(scope="session")
def kiln(backend):
    """A shared daemon. A test that takes this fixture runs once on each back end."""
    with Daemon(backend=backend) as daemon:
        yield daemon


@pytest.fixture(scope="session")
def front():
    """A shared daemon on the CPU, for tests that do not depend on the back end."""
    with Daemon() as daemon:
        yield daemon


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The path of a PEM file with a self-signed certificate for localhost and its private key."""
    path = tmp_path_factory.mktemp("tls") / "localhost.pem"
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    )
    path.write_text(run(*make.split(), "-keyout", "-"))
    return path
