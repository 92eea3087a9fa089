"""Makes the pictures of docs/filters.md: a generated scene, and each filter's result on it.

Usage: python3 -m scripts.pictures
"""

import json
from typing import Any

import numpy as np

from tests.harness import ROOT, Daemon
from tests.images import image_file

FILTERS: dict[str, dict[str, Any]] = {
    "correlate": {"kernel": json.dumps([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]])},
    "convolve": {"kernel": json.dumps([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]])},
    "gaussian": {"sigma": 3},
    "box": {"size": "1,21"},
    "minimum": {"size": 5},
    "maximum": {"size": 5},
    "median": {"size": 5},
    "gradient": {"operator": "sobel"},
}


def scene() -> bytes:
    """Returns a PNG of a sun, hills and a fence, with salt-and-pepper noise."""
    y, x = np.mgrid[:120, :180]
    picture = np.dstack([90 + y, 140 + y // 2, 230 - y // 3])
    picture[np.hypot(x - 135, y - 32) < 19] = 255, 205, 60
    picture[y > 72 + 14 * np.sin(x / 21)] = 50, 120, 70
    picture[(x < 100) & (y > 88) & (y < 112) & ((x % 12 < 3) | (y % 12 == 1))] = 245, 240, 225
    specks = np.random.default_rng(1).random(y.shape)
    picture[specks < 0.004], picture[specks > 0.996] = 0, 255
    return image_file(picture.astype("uint8"))


def main() -> None:
    folder, before = ROOT / "docs/pictures", scene()
    folder.mkdir(exist_ok=True)
    (folder / "before.png").write_bytes(before)
    with Daemon() as kiln:
        for op, fields in FILTERS.items():
            after = kiln.post("filter", before, None, op=op, **fields).ok().body
            (folder / f"{op}.png").write_bytes(after)


if __name__ == "__main__":
    main()
