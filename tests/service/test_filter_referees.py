"""SciPy and OpenCV as second referees, away from the cases where SciPy 1.10 is itself wrong."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from tests.harness import Daemon, npy

KERNEL = np.random.default_rng(1).standard_normal((4, 7))


@pytest.mark.parametrize("border", ["reflect", "mirror", "nearest", "wrap", "constant"])
@pytest.mark.parametrize(
    "op,referee,fields",
    [
        ("correlate", ndimage.correlate, {"kernel": KERNEL}),
        ("convolve", ndimage.convolve, {"kernel": KERNEL}),
        ("gaussian", ndimage.gaussian_filter, {"sigma": (1.5, 6)}),
        ("box", ndimage.uniform_filter, {"size": (6, 101)}),
        ("minimum", ndimage.minimum_filter, {"size": (90, 4)}),
        ("maximum", ndimage.maximum_filter, {"size": (2, 33)}),
        ("median", ndimage.median_filter, {"size": (7, 11)}),
    ],
)
def test_scipy_agrees(kiln, rng, border, op, referee, fields):
    image = rng.standard_normal((130, 270))
    result = kiln.form("filter", input=image, op=op, border=border, **fields).array()
    np.testing.assert_allclose(result, referee(image, *fields.values(), mode=border), atol=1e-13)


@pytest.mark.parametrize(
    "fields,referee",
    [
        ({"op": "median", "size": 3}, lambda image: cv2.medianBlur(image, 3)),
        ({"op": "median", "size": 5}, lambda image: cv2.medianBlur(image, 5)),
        ({"op": "median", "size": 51}, lambda image: cv2.medianBlur(image, 51)),
        ({"op": "minimum", "size": 9}, lambda image: cv2.erode(image, np.ones((9, 9)))),
        ({"op": "maximum", "size": 9}, lambda image: cv2.dilate(image, np.ones((9, 9)))),
        (
            {"op": "gradient", "operator": "scharr", "outputs": "gx"},
            lambda image: cv2.Scharr(image, cv2.CV_32F, 1, 0, borderType=cv2.BORDER_REPLICATE),
        ),
    ],
)
def test_opencv_agrees_on_bytes(kiln, rng, fields, referee):
    image = rng.integers(0, 256, (300, 310, 3), "uint8")
    result = kiln.form("filter", input=image, border="nearest", **fields).array()
    assert np.array_equal(result, referee(image))


@pytest.mark.parametrize("shape", [(46400, 46400), (2**31 + 70000,)])
def test_more_than_two_to_the_31_values(backend, rng, shape):

    if backend == "cpu":
        pytest.skip("takes too long without a GPU")
    image = np.resize(rng.integers(0, 256, 1000003, "uint8"), shape)
    body, start, end = npy(image), np.s_[:60], np.s_[-60:]
    with Daemon(backend=backend) as kiln:
        for op, referee, size in (
            ("median", ndimage.median_filter, 3),
            ("maximum", ndimage.maximum_filter, 7),
        ):
            result = kiln.post("filter", body, op=op, size=size).array()
            assert np.array_equal(result[start][:50], referee(image[start], size)[:50])
            assert np.array_equal(result[end][10:], referee(image[end], size)[10:])
