"""Makes the inputs of the formulas in compute/, and checks Kiln's answers.

Usage: tasks.py FUNCTION ARGUMENT...
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from files import compare, correlate
from PIL import Image

rng = np.random.default_rng(1)

# The top, bottom, left and right pixels of each rectangle.
RECTANGLES = [(20, 70, 30, 110), (100, 170, 50, 90), (60, 140, 160, 270)]


def require(is_right: object, claim: str) -> None:
    if not is_right:
        sys.exit(f"  It is not true that {claim}.")
    print(f"  {claim}")


def read_outputs(path: str, *names: str) -> list[Any]:
    answer = json.loads(Path(path).read_text())
    return [np.array(answer[name]["data"], answer[name]["dtype"]) for name in names]


def make_rectangles(path: str) -> None:
    image = rng.normal(0, 0.02, (200, 300))
    for top, bottom, left, right in RECTANGLES:
        image[top : bottom + 1, left : right + 1] += 1
    np.save(path, image.astype("float32"))


def check_corners(result: str) -> None:
    mask, count = read_outputs(result, "corners", "count")
    true = np.array([(y, x) for each in RECTANGLES for y in each[:2] for x in each[2:]])
    require(count == mask.sum() == len(true), f"there are {len(true)} corners")
    distances = np.abs(np.argwhere(mask)[:, None] - true).max(axis=2).min(axis=0)
    require(distances.max() <= 1, "each is within a pixel of a rectangle's corner")


def blur(image: Any, psf: Any) -> Any:
    return correlate(np.pad(image, len(psf) // 2), np.flip(psf))


def make_blurred_spots(image_path: str, psf_path: str) -> None:
    y, x = np.mgrid[-7:8, -7:8]
    psf = np.exp(-(y**2 + (x - 1) ** 2) / 8)  # off its centre, so that flipping it matters
    psf /= psf.sum()
    spots = 0.01 + (rng.random((128, 160)) < 0.005)
    Image.fromarray(blur(spots, psf).astype("float32")).save(image_path)
    np.save(psf_path, psf.astype("float32"))


def check_deconvolved(image_path: str, psf_path: str, iterations: str, result: str) -> None:
    image, psf = np.asarray(Image.open(image_path), "float64"), np.load(psf_path)
    exact = np.ones_like(image)
    for _ in range(int(iterations)):
        exact *= blur(image / blur(exact, psf), np.flip(psf))
    sharp = np.asarray(Image.open(result))
    compare(result, sharp, exact, 1e-4 * exact.max())
    require(sharp.max() > 3 * image.max(), "the brightest spot is over three times as bright")


def make_clouds(path: str, k: str) -> None:
    """Point i is drawn from cloud i % k."""
    centres = np.tile(rng.normal(0, 10, (int(k), 16)), (2000, 1))
    np.save(path, rng.normal(centres).astype("float32"))


def check_clusters(path: str, k: str, result: str) -> None:
    clouds = np.load(path).astype("float64").reshape(2000, int(k), -1)
    centres, nearest = read_outputs(result, "centres", "nearest")
    require(np.all(nearest == np.arange(len(nearest)) % int(k)), "each point is in its own cloud")
    compare("centres", centres, clouds.mean(axis=0), 1e-5 * np.abs(clouds).max())


def make_embeddings(items_path: str, queries_path: str) -> None:
    np.save(items_path, rng.standard_normal((50_000, 64), "float32"))
    np.save(queries_path, rng.standard_normal((16, 64), "float32"))


def check_matches(items_path: str, queries_path: str, result: str) -> None:
    """Compares scores and not indexes, because rounding may swap two nearly equal scores."""
    scores = np.load(queries_path).astype("float64") @ np.load(items_path).T
    found = np.take_along_axis(scores, np.load(result), axis=1)
    compare("the matches' scores", found, -np.sort(-scores)[:, :10], 1e-5 * scores.max())


def square_in_frame(n: int) -> Any:
    """A square enters in frame 1, and crosses the scene in jumps."""
    mask = np.zeros((120, 160), bool)
    mask[50:70, 25 * n : 25 * n + 20] = n > 0
    return mask


def make_frames(prefix: str, count: str) -> None:
    """The light rises by 10 a frame, so a fixed background would soon be past the threshold."""
    scene = rng.integers(20, 100, (120, 160))
    for n in range(int(count)):
        frame = np.where(square_in_frame(n), 255, scene + 10 * n)
        Image.fromarray(frame.astype("uint8")).save(f"{prefix}{n}.png")


def check_moving(result: str, n: str) -> None:
    is_right = np.array_equal(np.load(result), square_in_frame(int(n)))
    require(is_right, f"the square alone moves in frame {n}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
