"""Runs an array formula in Python and in Kiln, and compares the two."""

import ast
import warnings

import numpy as np
import safetensors.numpy
from scipy import ndimage, signal

# The error allowed in a float of each size in bytes, as a share of the array's largest magnitude.
ROUNDING = {2: 2e-3, 4: 1e-5, 8: 1e-12}


def inputs_read(formula, inputs):
    names = {node.id for node in ast.walk(ast.parse(formula)) if isinstance(node, ast.Name)}
    return {name: value for name, value in inputs.items() if name in names}


def in_python(formula, **inputs):
    """Returns the formula's outputs by name, as arrays."""
    tree = ast.parse(formula)
    last = ast.Expression(tree.body.pop().value)
    scope = {"np": np, "ndimage": ndimage, "signal": signal}
    for name, value in inputs.items():
        scope[name] = np.array(value) if isinstance(value, np.ndarray | list) else value
    with warnings.catch_warnings(action="ignore"):
        exec(compile(tree, "<formula>", "exec"), scope)
        result = eval(compile(last, "<formula>", "eval"), scope)
    outputs = result if isinstance(result, dict) else {"result": result}
    return {name: np.asarray(value) for name, value in outputs.items()}


def send(kiln, formula, **fields):
    return kiln.form("compute", formula=formula, format="safetensors", **fields)


def outputs_of(reply):
    return safetensors.numpy.load(reply.ok().body)


def assert_same(results, expected, slack=1):
    assert results.keys() == expected.keys()
    for name, exact in expected.items():
        result = results[name]
        assert (name, result.dtype, result.shape) == (name, exact.dtype, exact.shape)
        if exact.dtype.kind == "f":
            largest = float(np.abs(exact[np.isfinite(exact)]).max(initial=0))
            allowed = slack * ROUNDING[exact.itemsize] * largest
            np.testing.assert_allclose(result, exact, rtol=0, atol=allowed, err_msg=name)
        else:
            np.testing.assert_array_equal(result, exact, err_msg=name)


def agrees(kiln, formula, slack=1, **inputs):
    """Asserts that Kiln gives Python's shapes, types and values. Unread inputs are not sent."""
    inputs = inputs_read(formula, inputs)
    assert_same(outputs_of(send(kiln, formula, **inputs)), in_python(formula, **inputs), slack)
