"""Makes the examples' inputs, and checks Kiln's answers against NumPy.

Usage: files.py FUNCTION ARGUMENT...
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image


def make_noise(path: str, side: str) -> None:
    np.save(path, np.random.default_rng(list(path.encode())).random((int(side),) * 2, "float32"))


def make_picture(path: str) -> None:
    y, x = np.mgrid[-150:151, -200:203]
    Image.fromarray(np.uint8(40 + 180 * (np.sin((x * x + y * y) / 900) > 0))).save(path)


def correlate(image: Any, kernel: Any) -> Any:
    return np.einsum(
        "ijkl,kl->ij", sliding_window_view(image, kernel.shape), kernel.astype("float64")
    )


def compare(name: str, result: Any, exact: Any, allowed: float) -> None:
    error = np.abs(result - exact).max()
    print(f"  {name}: {result.dtype} {result.shape}, at most {error:.2g} from NumPy in float64")
    if not error <= allowed:
        sys.exit(f"  That is more than rounding allows ({allowed:.2g}).")


def check_product(a: str, b: str, c: str) -> None:
    exact = np.load(a).astype("float64") @ np.load(b)
    compare(c, np.load(c), exact, 1e-5 * exact.max())


def check_windows(image: str, kernel: str, result: str, stride: str) -> None:
    exact = correlate(np.load(image), np.load(kernel))[:: int(stride), :: int(stride)]
    compare(result, np.load(result), exact, 1e-6 * exact.max())


def check_gaussian(source: str, result: str, sigma: str, size: str) -> None:
    image, radius = np.asarray(Image.open(source)), int(size) // 2
    bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / float(sigma)) ** 2)
    sums, weights = (
        correlate(np.pad(each, radius), np.outer(bell, bell))
        for each in (image, np.ones(image.shape))
    )
    compare(result, np.asarray(Image.open(result)), sums / weights, 0.501)


def check_gradient(source: str, result: str) -> None:
    image = np.pad(np.asarray(Image.open(source), "float64"), 1, "edge")
    gx, gy = image[1:-1, 2:] - image[1:-1, :-2], image[2:, 1:-1] - image[:-2, 1:-1]
    exact = {"gx": gx, "gy": gy, "magnitude": np.hypot(gx, gy), "orientation": np.arctan2(gy, gx)}
    answer = json.loads(Path(result).read_text())
    for name, values in exact.items():
        compare(name, np.array(answer[name]["data"], answer[name]["dtype"]), values, 1e-4)


def check_estimate(result: str, exact: str) -> None:
    answer = json.loads(Path(result).read_text())
    print(
        "  {mean:.6f} ± {std_error:.6f} by {method}, {samples:,} samples on {device}".format(
            **answer
        )
    )
    distance = abs(answer["mean"] - float(exact)) / answer["std_error"]
    print(f"  the exact {exact} lies {distance:.1f} standard errors away")
    if distance > 5:
        sys.exit("  That is too far.")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
