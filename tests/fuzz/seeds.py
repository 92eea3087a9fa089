"""Writes the fuzzer's seed inputs, in a folder for each parser. Every input that has ever broken
a parser is kept here too.

Usage: python3 -m tests.fuzz.seeds FOLDER
"""

import struct
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save

from tests.harness import ROOT, npy
from tests.images import image_file

GREY = np.arange(12, dtype="uint8").reshape(3, 4)
PART = b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'


def bmp(mode):
    return image_file(Image.fromarray(GREY).convert(mode), "BMP")


def bmp_of(depth, compression, table, pixels):
    info = struct.pack("<IiiHHI20x", 40, 4, 2, 1, depth, compression) + table
    return b"BM" + struct.pack("<III", 0, 0, 14 + len(info)) + info + pixels


SEEDS = {
    "json": [
        b'[[1, -2.5e3], [NaN, "Infinity"]]',
        b"[[[1],[2]],[[3],[4]]]",
        b'{"data": [true, 9007199254740993], "shape": [2, 1], "dtype": "int64"}',
        b'{"data": [0.1, 6e4], "dtype": "float16", "ref": null}',
    ],
    "npy": [
        npy(GREY),
        npy(np.asfortranarray(GREY.astype(">f4"))),
        npy(np.zeros((2, 0))),
        npy(np.array([2**64 - 1], "uint64")),
    ],
    "safetensors": [save({"x": GREY}, {"a": "b"}), save({"a": GREY / 2, "b": GREY > 3})],
    "bmp": [
        *map(bmp, ("1", "L", "RGB", "RGBA")),
        bmp_of(4, 2, bytes(64), bytes.fromhex("0312 0000 0002 0100 0003 4560 0001")),
        bmp_of(16, 3, struct.pack("<III", 0xF800, 0x7E0, 0x1F), bytes(16)),
    ],
    "csv": [b'a;"b; c"\r\n1,5;-2\r\n\r\n"3";4e1\n', b"1 2  3\n4 5 nan", b"1,2\n3,4"],
    "fields": [
        b"op=gaussian&sigma=1,40&border=constant&fill=2&stride=2&dtype=uint8\n[[1,2],[3,4]]",
        b'\n{"input": [[[1, 2]]], "keep_alpha": true, "steps": [{"op": "box", "size": 99}, '
        b'{"op": "convolve", "kernel": [[1]]}, {"op": "gradient", "outputs": ["gx"]}]}',
        b"op=median\n" + PART % (b"input", npy(GREY)) + PART % (b"size", b"3") + b"--b--",
        b"&alpha=1e+09&transpose_a=true\n"
        b'{"a": [[[1]], [[2]]], "b": [[2, 3]], "c": 1, "dtype": "float16"}',
        b'&&inputs.k=True&w=1,2\n{"formula": "k * w + x + n", "x": [[1], [2.5]], "n": -3}',
        b"&&formula=x + y\n" + PART % (b"x", npy(GREY > 0)) + PART % (b"y", b"1\n") + b"--b--",
    ],
    "formula": [path.read_bytes() for path in (ROOT / "examples/models").glob("*.kiln")],
    "configuration": [
        b'# all\nlisten = "[::1]:80" # here\r\nmax-body=1.5G\nno-auth\nallow-faults = off\n'
        b"devices = 0, 1\nbackend = cpu\nallow-origin = http://a\ntokens = t\nhang-timeout = 2"
    ],
}

if __name__ == "__main__":
    for parser, seeds in SEEDS.items():
        folder = Path(sys.argv[1], parser)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(seed)
