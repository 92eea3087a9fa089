"""An array formula's mistakes are reported with their line, their shapes and what to write."""

import numpy as np
import pytest
from scipy import ndimage, signal

from tests.compute import inputs_read, send

INPUTS = {"x": np.ones((2, 3), "f4"), "u": np.ones((2, 3), "u1"), "k": np.array([0, 7, -1])}

# Each mistake, with words that its report must hold.
REFUSED = {
    "x + x.T": ["[2, 3]", "[3, 2]", "x[:, None]"],
    "x @ x": ["[2, 3]", ".T"],
    "x @ 2": ["[2, 3]", "Write *"],
    "x[x > 0]": ["np.where(mask, x, 0)", "where=mask"],
    "x[x > 0] = x": ["[2, 3]", "np.where(mask, y, x)"],
    "x[k > 0] = 1": ["[3]", "[2]"],
    "x[5]": ["index 5", "length 2"],
    "x[[0, -4]]": ["index -4", "length 2"],
    "x[0, 0, 0]": ["3 axes", "[2, 3]"],
    "x[1 / 1]": ["float", "//"],
    "x[: k[0]]": ["computed", "np.arange(n)"],
    "x[0] = x": ["[2, 3]", "[3]"],
    "x[0, 0] = [1]": ["one number", "a list of 1"],
    "u + 300": ["300", "uint8", "astype"],
    "u += 0.5": ["float64", "uint8", "[2, 3]", "x = x + y"],
    "k ** -1": ["negative power", "float"],
    "x ^ 2": ["float32", "**"],
    "-(x > 0)": ["~"],
    "(x > 0) - (x > 1)": ["a ^ b"],
    "1 if x > 0 else 0": ["[2, 3]", ".any()", "np.where"],
    "1 / 0": ["zero", "np.inf"],
    "int(x)": ["[2, 3]", ".astype"],
    "x.sum(2)": ["axis 2", "2 axes"],
    "x.sum([0, 1])": ["(0, 1)"],
    "x.sum(axes=0)": ["`axes`", "axis, dtype, keepdims"],
    "x.max(where=x > 0)": ["`initial`"],
    "x[:0].min()": ["[0, 3]"],
    "x.reshape(4, 2)": ["[2, 3]", "[4, 2]", "-1"],
    "x.astype('complex64')": ["np.float32"],
    "np.sqroot(x)": ["Did you mean `sqrt`"],
    "ndimage.gausian_filter(x, 1)": ["Did you mean `gaussian_filter`"],
    "np.zreos(2)": ["Did you mean `zeros`"],
    "np.cumprod(x)": ["np.cumsum(np.log(x))"],
    "np.linalg.solve(x, x)": ["no solvers"],
    "ndimage.label(x)": ["nothing like it"],
    "np.add.at(x, k, 1)": ["np.bincount"],
    "np.maximum.accumulate(x)": ["np.cumsum", "for t in"],
    "x.ptp()": ["np.ptp(x)"],
    "x * 1j": ["no complex numbers"],
    "x * 2.5e3J": ["no complex numbers"],
    "x * gain": ["`gain` has no value. Send it as an input"],
    "x * seed": ["`seed` has no value. Send it as an input", "`inputs.seed`"],
    "x * timeout": ["`inputs.timeout`"],
    "np.repeat(k, k)": ["one number"],
    "np.finfo(float).resolution": ["`eps`"],
    "rng.integers(2**32 + 1)": ["2**32"],
    "np.sqrt(x, out=x)": ["`out`", "="],
    "np.sqrt(u, dtype=int)": ["int64", ".astype"],
    "np.clip(x, 0)": ["np.clip(x, 0, None)"],
    "np.where(x > 0)": ["np.where(test, a, b)"],
    "np.zeros(2, 3)": ["(2, 3)"],
    "np.array([[1], [2, 3]])": ["[2, 1]", "[2, 2]"],
    "np.concatenate([x, x.T])": ["[2, 3]", "[3, 2]", "`axis`"],
    "np.pad(x, 1, 'mirror')": ['"reflect"'],
    "np.pad(x, 1, 'edge', constant_values=1)": ['mode="constant"'],
    "np.linalg.norm(x, 2)": ['"fro"', "`axis`"],
    "np.percentile(x, [50, 101])": ["0 to 100"],
    "np.take_along_axis(x, k, 1)": ["[3]", "[2, 3]", "keepdims"],
    "np.bincount(k)": ["`minlength`"],
    "np.bincount(x, minlength=3)": ["[2, 3]", ".ravel()"],
    "np.histogram(x, 4)": ["`range`", "x.min()"],
    "np.random.normal(size=3)": ["rng.normal"],
    "rng.normal(x, 1, 4)": ["[2, 3]", "[4]"],
    "rng.normal(0, -1)": ["negative"],
    "x[None, None, None, None, None, None, None]": ["at most 8 axes"],
}

# Mistakes that only the data shows.
FAILED = {
    "x[k]": ["out of range", "length 2"],
    "x[:, k] = 0": ["out of range", "length 3"],
    "k ** k": ["negative power"],
    "u + int(k[2])": ["uint8", ".astype"],
    "1 / float(k[0])": ["zero"],
    "float(k[2]) ** 0.5": ["complex", "np.power"],
    "np.quantile(x, k)": ["0 to 1"],
    "np.bincount(k, minlength=8)": ["negative", "`minlength` of 8"],
    "np.histogram(x, k)": ["must not decrease"],
    "rng.integers(k)": ["above `low`"],
    "rng.poisson(k)": ["`lam`"],
}


def check_report(kiln, line, code, words):
    formula = f"n = 1\n{line}\nn"
    report = send(kiln, formula, **inputs_read(formula, INPUTS)).problem(422, code, line=2)
    assert [word for word in words if word not in report["detail"]] == [], report["detail"]
    return report


@pytest.mark.parametrize("line", REFUSED)
def test_refused_before_it_runs(front, line):
    report = check_report(front, line, "formula_error", REFUSED[line])
    assert 1 <= report["column"] <= len(line)


@pytest.mark.parametrize(
    "name", ["print", "dict", "divmod", "isinstance", "any", "all", "sorted", "math"]
)
def test_a_name_of_pythons_is_not_taken_for_an_input(front, name):
    report = check_report(front, name, "formula_error", [f"no `{name}` here"])
    assert "input" not in report["detail"]


def test_a_real_name_is_not_taken_for_a_mistyping(front):
    owners = {
        "np": np,
        "np.ones(1)": np.ndarray,
        "np.linalg": np.linalg,
        "np.random": np.random,
        "rng": np.random.Generator,
        "ndimage": ndimage,
        "signal": signal,
    }
    names = [f"{text}.{name}" for text, owner in owners.items() for name in dir(owner)]
    public = [name for name in names if "._" not in name]
    assert [name for name in public if b"Did you mean" in send(front, name).body] == []


@pytest.mark.parametrize("line", FAILED)
def test_failed_by_its_data(kiln, line):
    check_report(kiln, line, "value_error", FAILED[line])


@pytest.mark.parametrize(
    "formula",
    [
        "np.ones((2**40, 2**40))",
        "np.ones((0, 2**62, 2**62)).sum(0)",
        "np.arange(2**63)",
        "np.linspace(0, 1, 2**63 - 1)",
        "np.eye(2**62)",
        "np.pad(k, 2**62, 'reflect')",
        "np.pad(k, 2**63, 'mean')",
        "np.histogram(k, 2**63, (0, 1))[0]",
        "np.bincount(k, minlength=2**62)",
        "np.diff(np.ones(10**9), 10**8)",
        "np.array(1, ndmin=2**62)",
        "np.array([[0] * 60000] * 60000)",
        "rng.random(2**62)",
        "np.tile(x, (2**62, 2**62))",
        "np.repeat(x[:0], 2**63 - 1, 1)",
        "np.diag(k, -(2**63))",
    ],
)
def test_huge_sizes_are_refused(front, formula):
    assert send(front, formula, **inputs_read(formula, INPUTS)).status in (413, 422)
    assert front.works()
