import pytest

from tests.gpu_worker.fake_gpu import WORKER, FakeGpu


@pytest.fixture
def gpu(tmp_path):
    if not WORKER.exists():
        pytest.skip("needs a build with the CUDA toolkit")
    return FakeGpu.create(tmp_path)
