"""Builds kernels.cu for this machine's GPU, and calls it with CuPy's arrays."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path
from typing import Any


@functools.cache
def library() -> ctypes.CDLL:
    source = Path(__file__).with_name("kernels.cu")
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC", "-lnppif", "-lnppc"]
        subprocess.run(["nvcc", str(source), *flags, "-o", f"{folder}/peers.so"], check=True)
        return ctypes.CDLL(f"{folder}/peers.so")


def milliseconds(name: str, *arguments: Any) -> float:
    function = getattr(library(), name)
    function.restype = ctypes.c_float
    words = (
        ctypes.c_size_t(each if isinstance(each, int) else each.data.ptr) for each in arguments
    )
    result: float = function(*words)
    assert result >= 0, f"{name} failed"
    return result
