"""Runs an array formula in Python and in Kiln, and compares the two."""

import ast
import re
import textwrap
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


def assert_same_items(results, expected):
    """Like assert_same, but bounds each float's error by its own size, and checks zeros' signs."""
    assert results.keys() == expected.keys()
    for name, exact in expected.items():
        result = results[name]
        if exact.dtype.kind != "f" or (result.dtype, result.shape) != (exact.dtype, exact.shape):
            assert_same({name: result}, {name: exact})
            continue
        allowed = {"rtol": ROUNDING[exact.itemsize], "atol": np.finfo(exact.dtype).tiny}
        np.testing.assert_allclose(result.astype(float), exact.astype(float), **allowed)
        zeros = (exact == 0) & (result == 0)
        np.testing.assert_array_equal(np.signbit(result[zeros]), np.signbit(exact[zeros]))


def expand(table):
    """Lists a table's formulas, one a line. `{a|b}` gives two, and `; ` parts the statements."""
    formulas = []
    for line in table.strip().splitlines():
        if choices := re.search(r"\{((?:[^{}|]| \| )*(?:(?<! )\||\|(?! ))[^{}]*)\}", line):
            for choice in re.split(r"(?<! )\||\|(?! )", choices[1]):
                formulas += expand(line[: choices.start()] + choice + line[choices.end() :])
        else:
            formulas.append(line.strip().replace("; ", "\n"))
    return formulas


def as_one_formula(formulas):
    """Makes each formula a function, and gives their results under the names "0", "1" and so on."""
    lines = []
    for number, formula in enumerate(formulas):
        *statements, last = formula.splitlines()
        body = "\n".join([*statements, f"return {last}"])
        lines.append(f"def case{number}():\n{textwrap.indent(body, ' ')}")
    outputs = ", ".join(f'"{number}": case{number}()' for number in range(len(formulas)))
    return "\n".join([*lines, f"{{{outputs}}}"])


def differences(kiln, formulas, inputs, compare=assert_same):
    """Says what is wrong with each formula for which Kiln does not do as Python does.

    Where Python raises an exception, Kiln must refuse. The other formulas go 64 to a request.
    """
    found, expected = {}, {}
    for formula in formulas:
        read = inputs_read(formula, inputs)
        try:
            expected[formula] = in_python(formula, **read)["result"]
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            if (reply := send(kiln, formula, **read)).status != 422:
                found[formula] = f"{reply.status}, but Python raises {error!r}"
    valid = list(expected)
    batches = [valid[start : start + 64] for start in range(0, len(valid), 64)]
    while batches:
        batch = batches.pop()
        text = as_one_formula(batch)
        reply = send(kiln, text, **inputs_read(text, inputs))
        if reply.status != 200 and len(batch) > 1:
            batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        elif reply.status != 200:
            found[batch[0]] = f"{reply.status} {reply.json()['detail']}"
        else:
            for number, result in outputs_of(reply).items():
                formula = batch[int(number)]
                try:
                    compare({"result": result}, {"result": expected[formula]})
                except AssertionError as error:
                    found[formula] = " ".join(str(error).split())
    return found


def assert_no_differences(found):
    assert not found, "\n".join(f"{formula!r}: {wrong[:400]}" for formula, wrong in found.items())
