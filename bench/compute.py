"""Times whole requests to /v1/compute, on kept inputs and with only small outputs sent back.

Usage: python3 -m bench.compute [TASK]...   It needs a GPU. The client is in C. The peers run the
same text on data that is already on the card: CuPy always, and PyTorch where it has the functions.
"""

import ast
import io
import json
import sys
from collections.abc import Callable
from typing import Any

import cupy
import cupyx.scipy.ndimage
import cupyx.scipy.signal
import numpy as np
import torch

from bench.measure import FUSED_SUM, median_of, noise, report, request_of, round_trip, seconds_of
from tests.harness import ROOT, Daemon

CUPY = {"np": cupy, "ndimage": cupyx.scipy.ndimage, "signal": cupyx.scipy.signal}


def example(name: str, output: str = "{}") -> str:
    """The text of examples/compute/NAME.py, with its last expression put into `output`."""
    *statements, last = ast.parse((ROOT / f"examples/compute/{name}.py").read_text()).body
    return "\n".join([*map(ast.unparse, statements), output.format(ast.unparse(last))])


def as_function(
    formula: str, modules: dict[str, Any], inputs: dict[str, Any]
) -> Callable[..., Any]:
    *statements, last = formula.splitlines()
    body = "".join(f"    {line}\n" for line in [*statements, f"return {last}"])
    scope = dict(modules)
    exec(f"def task({', '.join(inputs)}):\n{body}", scope)
    task: Callable[..., Any] = scope["task"]
    return task


def on_card(inputs: dict[str, Any]) -> list[Any]:
    return [cupy.asarray(each) if np.ndim(each) else each for each in inputs.values()]


def milliseconds(repeats: int, work: Callable[[], object]) -> float:
    return 1e3 * median_of(repeats, lambda: seconds_of(work))


def time_pytorch(task: Callable[..., Any], inputs: dict[str, Any]) -> float:
    arguments = [torch.as_tensor(each) if np.ndim(each) else each for each in on_card(inputs)]
    return milliseconds(9, lambda: task(*arguments).cpu())


def compare(
    kiln: Daemon, title: str, formula: str, inputs: dict[str, Any], rtol: float, **peers: float
) -> None:
    fields = {name: kiln.keep(name, x) if np.ndim(x) else x for name, x in inputs.items()}
    request = json.dumps({"formula": formula, "format": "npy", **fields}).encode()
    for name in inputs:  # the peers' data is on the card from the start
        kiln.post("compute", {"formula": f"np.ravel({name})[0]", name: fields[name]}).ok()
    first = 1e3 * seconds_of(lambda: kiln.post("compute", request).ok())
    device = median_of(3, lambda: kiln.post("compute", request).timing()["compute"])
    ours, body = round_trip(kiln.port, request_of(request, job="compute"), 201 if device < 5 else 5)
    task, arguments = as_function(formula, CUPY, inputs), on_card(inputs)
    np.testing.assert_allclose(np.load(io.BytesIO(body)), task(*arguments).get(), rtol=rtol)
    report(title, "ms", ours, CuPy=milliseconds(3, lambda: task(*arguments).get()), **peers)
    print(f"  on the device {device:.4g} ms; the first answer took {first:.0f} ms", flush=True)


def fused(kiln: Daemon) -> None:
    x = noise((8192, 8192), "float32")
    inputs = {"x": x, "y": x[::-1].copy()}
    task = as_function(FUSED_SUM, {"np": torch}, inputs)
    peers = {"PyTorch": time_pytorch(task, inputs)}
    compare(kiln, "a sum of item-by-item work, 8192^2", FUSED_SUM, inputs, 1e-5, **peers)


def corners(kiln: Daemon) -> None:
    inputs = {"image": noise((4096, 4096), "float32")}
    compare(kiln, "Harris corners, 4096^2", example("corners", "{}['count']"), inputs, 1e-3)


def deconvolve(kiln: Daemon) -> None:
    for shape, window in [((2048, 2048), (31, 31)), ((64, 512, 512), (31, 15, 15))]:
        psf = noise(window, "float32")
        inputs = {"image": noise(shape, "float32") + 0.1, "psf": psf / psf.sum(), "iterations": 30}
        title = f"Richardson-Lucy, 30 iterations, {shape} by {window}"
        compare(kiln, title, example("deconvolve", "({}).std()"), inputs, 1e-3)


def nearest(kiln: Daemon) -> None:
    items = np.random.default_rng(1).standard_normal((10**6, 384), "float32")
    for count in (1, 256):
        inputs = {"queries": items[:count] + items[-count:] / 2, "items": items}
        top = time_pytorch(lambda queries, items: (queries @ items.T).topk(10).indices, inputs)
        # Rounding may swap two nearly equal scores, and so two indexes.
        formula = example("nearest", "({}).mean()")
        compare(kiln, f"top 10 of 10^6 x 384 for {count}", formula, inputs, 1e-3, PyTorch_topk=top)


def cluster(kiln: Daemon) -> None:
    rng = np.random.default_rng(1)
    centres = np.tile(rng.standard_normal((256, 128), "float32"), (4000, 1))[: 10**6]
    inputs = {"points": centres + 0.5 * noise(centres.shape, "float32") + 9, "k": 256}
    compare(kiln, "k-means, 10^6 x 128, k = 256", example("cluster", "{}['centres']"), inputs, 1e-3)


def loop(kiln: Daemon) -> None:
    inputs = {"x": noise((256, 256), "float32")}
    formula = "for _ in range(10000):\n    x = np.sin(x + x.T)\nx.sum()"
    compare(kiln, "10,000 iterations on 256^2", formula, inputs, 1e-5)


def main(*names: str) -> None:
    tasks = [fused, corners, deconvolve, nearest, cluster, loop]
    with Daemon(backend="cuda") as kiln:
        print(kiln.worker()["device"])
        for task in tasks:
            if not names or task.__name__ in names:
                task(kiln)


if __name__ == "__main__":
    main(*sys.argv[1:])
