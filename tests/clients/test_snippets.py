"""Runs the manual's examples. `...` is any text, and a comment after a print is its output."""

import re
import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from scipy import signal

from tests.harness import ROOT

SNIPPETS = [
    pytest.param(language, text, id=f"{page}-{language}")
    for page in ("README.md", "docs/clients.md")
    for language, text in re.findall(
        r"^```(console|c|python)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S
    )
]


def steps(installed, language, text, folder):
    """Each command, with what it should print."""
    if language == "console":
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
            yield ["bash", "-ec", command], shown
        return
    shown = "\n".join(re.findall(r"print.*\s(?:#|//) (.*)", text))
    if language == "python":
        (folder / "snippet.py").write_text(text)
        yield [sys.executable, "snippet.py"], shown
    else:
        (folder / "snippet.c").write_text(text)
        yield [installed.compile(folder / "snippet.c", folder / "snippet")], shown


def make_inputs(folder, rng):
    for name in "ab":
        np.save(folder / f"{name}.npy", np.eye(3))
    Image.new("L", (8, 8)).save(folder / "in.png")
    np.save(folder / "cells.npy", rng.random((20, 24)))
    np.save(folder / "psf.npy", rng.dirichlet(np.ones(15)).reshape(3, 5))
    shutil.copy(ROOT / "examples/compute/deconvolve.py", folder)


def deconvolved_by_scipy(folder):
    image, psf = np.load(folder / "cells.npy"), np.load(folder / "psf.npy")
    x = np.ones_like(image)
    for _ in range(30):
        x *= signal.correlate2d(image / signal.convolve2d(x, psf, "same"), psf, "same")
    return x


@pytest.mark.parametrize("language,text", SNIPPETS)
def test_a_snippet_prints_what_it_shows(installed, front, tmp_path, rng, language, text):
    make_inputs(tmp_path, rng)
    settings = {"PYTHONPATH": str(ROOT / "clients/python"), "no_proxy": "*"}
    text = text.replace("localhost:5456", f"localhost:{front.port}")
    for command, shown in steps(installed, language, text, tmp_path):
        out = installed.run(front, *command, cwd=tmp_path, env=settings)[0]
        pattern = ".*".join(map(re.escape, shown.strip().split("...")))
        assert re.fullmatch(pattern, out.strip(), re.S), (command, out)
    for output in tmp_path.iterdir():
        assert not output.read_bytes().startswith(b'{"type": "urn:kiln:error'), output
    if "sharp.npy" in text:
        sharp = np.load(tmp_path / "sharp.npy")
        np.testing.assert_allclose(sharp, deconvolved_by_scipy(tmp_path), atol=1e-8)
