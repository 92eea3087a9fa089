"""Times the CPU worker's filters (`compute`) against OpenCV. `taskset` picks the cores for both.

Usage: python3 -m bench.filters_cpu
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np

from bench.measure import filtered, median_of, noise, report, seconds_of
from tests.harness import Daemon

SQUARE = (4096, 4096)


def compare_with_opencv(
    kiln: Daemon, title: str, image: Any, peer: Callable[..., Any], **fields: Any
) -> None:
    result, ours = filtered(kiln, image, border="nearest", **fields)
    target = np.empty_like(image)
    theirs = 1e3 * median_of(5, lambda: seconds_of(lambda: peer(image, dst=target)))
    # OpenCV filters uint8 images with 8-bit weights, so its results may be off by 2.
    tolerance = 2 if image.dtype == "uint8" else 1e-5 * target.max()
    assert abs(result.astype("float32") - target).max() <= tolerance
    report(f"{title}, {image.dtype}", "ms", ours, OpenCV=theirs)


def main() -> None:
    cv2.setNumThreads(len(os.sched_getaffinity(0)))
    edge = cv2.BORDER_REPLICATE
    with Daemon() as kiln:
        print(kiln.worker()["device"], "and OpenCV", cv2.__version__)
        for image in (noise(SQUARE, "float32"), noise(SQUARE, "uint8")):
            for size in (3, 5, 7, 15, 31):
                kernel = noise((size, size), "float32") / size**2
                peer = partial(cv2.filter2D, ddepth=-1, kernel=kernel, borderType=edge)
                compare_with_opencv(
                    kiln, f"correlate of {size}", image, peer, op="correlate", kernel=kernel
                )
            for sigma, size in ((0.4, 5), (2, 17), (8, 65)):
                peer = partial(cv2.GaussianBlur, ksize=(size, size), sigmaX=sigma, borderType=edge)
                compare_with_opencv(
                    kiln, f"gaussian of {size}", image, peer, op="gaussian", sigma=sigma
                )
        photograph = noise((2160, 3840, 3), "uint8")
        compare_with_opencv(
            kiln,
            "median of 51, 4K",
            photograph,
            partial(cv2.medianBlur, ksize=51),
            op="median",
            size=51,
        )


if __name__ == "__main__":
    main()
