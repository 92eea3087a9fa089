"""Compares the time (`compute`) and the error of Kiln's products with cuBLAS's. Needs a GPU.

Usage: python3 -m bench.matmul
"""

from typing import Any

import cupy
from safetensors.numpy import save

from bench.measure import median_of, report
from bench.peers.library import milliseconds
from tests.harness import Daemon, npy

# In the order of gemm's `kind` in peers/kernels.cu.
KINDS = ["float16", "bfloat16", "float32", "float64", "tf32"]


def timed(kiln: Daemon, a: Any, b: Any, kind: str) -> tuple[Any, float, float]:
    """Returns cuBLAS's result, Kiln's time and cuBLAS's in ms. Kiln's result is kept as `c`."""
    dtype, precision = ("float32", kind) if kind == "tf32" else (kind, "full")
    kiln.call("PUT", f"/v1/arrays/a?dtype={dtype}", npy(a.get()))
    body, fields = (
        save({"b": b.get()}),
        {"a": '{"ref": "a"}', "dtype": dtype, "precision": precision},
    )
    ours = median_of(
        3, lambda: kiln.post("matmul", body, None, store="c", **fields).timing()["compute"]
    )
    if kind == "bfloat16":
        a, b = ((each.view("uint32") >> 16).astype("uint16") for each in (a, b))
    (count, m, k), n = a.shape, b.shape[-1]
    c = cupy.empty((count, m, n), a.dtype)
    return (
        c,
        ours,
        median_of(7, lambda: milliseconds("gemm", a, b, c, count, m, n, k, KINDS.index(kind))),
    )


def square_of(data: str, n: int) -> Any:
    if data == "uniform":
        return cupy.random.random((1, n, n), "float32")
    values = cupy.random.standard_normal((1, n, n), "float32")
    if data == "ill-scaled":  # scales span 20 decades across rows, and 2 across columns
        values *= 10 ** cupy.random.uniform(-10, 10, (n, 1)) * 10 ** cupy.random.uniform(-1, 1, n)
    return values


def float32(kiln: Daemon, n: int, data: str) -> None:
    a, b = square_of(data, n), square_of(data, n).swapaxes(1, 2).copy()
    plain, ours, theirs = timed(kiln, a, b, "float32")
    a, b = a.astype("float64"), b.astype("float64")
    exact, scale = a @ b, abs(a) @ abs(b)
    results = cupy.asarray(kiln.kept("c")), plain
    errors = [float(cupy.sqrt((((each - exact) / scale) ** 2).mean())) for each in results]
    report(f"float32 {n}, {data}", "ms", ours, cuBLAS=theirs)
    report("  its rms error over |a| @ |b|", "", errors[0], cuBLAS=errors[1])


def other(kiln: Daemon, kind: str, count: int, m: int, k: int, n: int) -> None:
    dtype = kind if kind in ("float16", "float64") else "float32"
    a, b = (cupy.random.random((count, *shape)).astype(dtype) for shape in ((m, k), (k, n)))
    _, ours, theirs = timed(kiln, a, b, kind)
    kiln.call("PUT", "/v1/arrays/wide?dtype=float32", '{"ref": "c"}')
    assert (
        abs(kiln.kept("wide")[-1, -1] / (a[-1, -1].astype("float64") @ b[-1]).get() - 1).max()
        < 0.01
    )
    report(f"{kind}, {count} of {m} x {k} x {n}", "ms", ours, cuBLAS=theirs)


def main() -> None:
    with Daemon(backend="cuda") as kiln:
        print(kiln.worker()["device"])
        for n in (8192, 4096):
            for data in ("normal", "uniform", "ill-scaled"):
                float32(kiln, n, data)
        for n in (2048, 1536):
            float32(kiln, n, "normal")
        for kind in ("float16", "bfloat16", "tf32", "float64"):
            other(kiln, kind, 1, 6144, 6144, 6144)
        other(kiln, "float32", 1, 8192, 256, 8192)
        other(kiln, "float32", 1, 64, 2**19, 64)
        other(kiln, "float32", 4096, 96, 96, 96)


if __name__ == "__main__":
    main()
