"""Times the GPU's filters (`compute`) against a device copy, NPP and CuPy. Needs a GPU.

Usage: python3 -m bench.filters
"""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from cupyx.scipy import ndimage

from bench.measure import filtered, median_of, noise, report, seconds_of
from bench.peers.library import milliseconds
from tests.harness import Daemon

SIDE = 8192
SQUARE, ODD, COLOUR = (SIDE, SIDE), (SIDE, SIDE - 1), (SIDE, SIDE // 3 + 1, 3)


def check(result: Any, expected: Any) -> None:
    tolerance = 1 if result.dtype == "uint8" else 1e-5 * float(expected.max())
    assert abs(cupy.asarray(result, "float32") - expected).max() <= tolerance


def compare_with_peers(
    kiln: Daemon, dtype: str, npp: str, weights: Any, with_cupy: Callable[[Any], Any], **fields: Any
) -> None:
    """Times one filter in Kiln and its peers. NPP takes its window size from `weights`."""
    image = noise(SQUARE, dtype)
    source, target = cupy.asarray(image), cupy.empty(SQUARE, dtype)
    result, ours = filtered(kiln, image, **fields)
    check(result, with_cupy(source.astype("float32")))
    arguments = source, target, SIDE, cupy.asarray(weights, "float32"), len(weights)

    def run_cupy() -> None:
        with_cupy(source)
        cupy.cuda.Device().synchronize()

    report(
        f"{fields['op']} of {len(weights)}, {dtype}",
        "ms",
        ours,
        copy=median_of(21, lambda: milliseconds("copy", source, target, image.nbytes)),
        NPP=median_of(9, lambda: milliseconds(npp, *arguments)),
        CuPy=1e3 * median_of(3, lambda: seconds_of(run_cupy)),
    )


def correlate(kiln: Daemon, size: int) -> None:
    kernel = noise((size, size), "float32")
    weights = cupy.asarray(kernel)
    compare_with_peers(
        kiln,
        "float32",
        "npp_correlate",
        kernel,
        lambda image: ndimage.correlate(image, weights),
        op="correlate",
        kernel=kernel,
    )


def gaussian(kiln: Daemon, sigma: float, dtype: str) -> None:
    radius = int(4 * sigma + 0.5)
    bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    compare_with_peers(
        kiln,
        dtype,
        f"npp_gaussian_{dtype}",
        bell / bell.sum(),
        lambda image: ndimage.gaussian_filter(image, sigma),
        op="gaussian",
        sigma=sigma,
    )


def median(kiln: Daemon, size: int) -> None:
    compare_with_peers(
        kiln,
        "uint8",
        "npp_median",
        np.zeros(size),
        lambda image: ndimage.median_filter(image, size),
        op="median",
        size=size,
    )


def by_shape(kiln: Daemon, dtype: str, **fields: Any) -> None:
    """Times a filter on images of equal size: square, of odd width, in colour, and strided."""
    times = {
        "square": filtered(kiln, noise(SQUARE, dtype), **fields)[1],
        "odd width": filtered(kiln, noise(ODD, dtype), **fields)[1],
        "3 channels": filtered(kiln, noise(COLOUR, dtype), **fields)[1],
        "stride 2": filtered(kiln, noise(SQUARE, dtype), stride=2, **fields)[1],
    }
    title = {name: getattr(value, "shape", value) for name, value in fields.items()}
    print(title, dtype, ", ".join(f"{name} {ms:.3g} ms" for name, ms in times.items()))


def by_size(kiln: Daemon, op: str, image: Any, sizes: list[int]) -> None:
    times = (f"{size}: {filtered(kiln, image, op=op, size=size)[1]:.3g}" for size in sizes)
    print(f"{op} of {image.shape} {image.dtype}, ms by size:", ", ".join(times))


def main() -> None:
    with Daemon(backend="cuda") as kiln:
        print(kiln.worker()["device"])
        for size in (3, 5, 7, 15, 31):
            correlate(kiln, size)
        for sigma in (0.4, 2, 8):
            gaussian(kiln, sigma, "float32")
        gaussian(kiln, 0.4, "uint8")
        for size in (3, 5):
            median(kiln, size)
        for shape in ((5, 5), (4, 6), (31, 31)):
            by_shape(kiln, "float32", op="correlate", kernel=noise(shape, "float32"))
        by_shape(kiln, "float32", op="gaussian", sigma=2)
        by_shape(kiln, "uint8", op="median", size=3)
        for op in ("box", "minimum", "maximum"):
            by_size(kiln, op, noise(SQUARE, "float32"), [3, 31, 255, 4095])
        by_size(kiln, "median", noise((2160, 3840, 3), "uint8"), [7, 51])


if __name__ == "__main__":
    main()
