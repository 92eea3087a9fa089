"""Array formulas at the limits of iterations, memory and length."""

import pytest

from tests.compute import agrees, send
from tests.harness import Daemon
from tests.service.test_compute_statements import INPUTS, programs


def test_too_many_iterations(front):
    formula = "for i in range(10**4):\n    for j in range(10**4):\n        x += j\nx"
    send(front, formula, x=INPUTS["x"]).problem(413, "too_large")


@pytest.fixture(scope="module")
def small_daemon():
    """Has room for one array of 2000 by 2000 int64, and not for two."""
    with Daemon("--max-memory", "56M") as daemon:
        yield daemon


@programs("""
    # Branches change the array in place.
    out = np.zeros((2000, 2000), int)
    for i in range(2000):
        if x[i % 6] > 3:
            out[i] = i
        elif x[i % 6] > 0:
            out[i, out[0, 0]] += 1
        else:
            continue
        if out[i, 0] > 1900:
            break
    out.sum()

    # Nested loops read old values after they have changed the array.
    out, total = np.zeros((2000, 2000), int), x[0]
    for i in range(2000):
        for j in range(5):
            before = out[i - 1].copy()
            out[i, j], out[i - 1, j] = out[i - 1, j] + 1, j
            total += before.sum()
    total

    # A function changes its argument, and may return early.
    def put(out, i):
        if x[i % 6] < 0:
            return out
        out[i] = i
        return out
    out, i = np.zeros((2000, 2000), int), 0
    while i < x[0] * 100:
        out = put(out, i)
        i += 1
    out.sum()

    # Large arrays stay in the branches that make them.
    column, total = np.linspace(0, 1, 2000)[:, None], 0.0
    for i in range(n):
        if x[i % 6] > 9:
            total += (np.exp(column - column.T) * i).sum()
        if x[i % 6] > 8:
            total += (np.sin(column - column.T) * i).max()
    total
""")
def test_a_loop_needs_no_second_copy(small_daemon, formula):
    agrees(small_daemon, formula, **INPUTS)


def test_two_copies_would_not_fit(small_daemon):
    formula = "a = np.zeros((2000, 2000), int)\na[0] = 1\nb = a.copy()\nb[1] = 1\n(a * b).sum()"
    send(small_daemon, formula).problem(413, "too_large")


def fill_the_limit(start, line, end, size=65000):
    count = size // len(line.format(i=1000, before=1000))
    lines = [line.format(i=i + 1, before=i) for i in range(count)]
    return start + "".join(lines) + end.format(i=count)


LONG_FORMULAS = {
    "chain": ("", "x=x*3+y\n", "x"),
    "expression": ("", "x=x" + "+y*x" * 200 + "\n", "x"),
    "names": ("a0=x\n", "a{i}=a{before}+y\na{i}[0]=1\n", "a{i}"),
    "updates": ("", "x[1]+=x[2]\n", "x"),
    "loops": ("a0=x\n", "a{i}=a{before}+1\nfor i in range(5):a{i}+=y\n", "a{i}"),
    "branches": ("", "if x[0]&1:x+=y\n", "x"),
    "branches in a loop": ("for i in range(5):\n", " if x[0]&1:x[i]+=1\n", "x"),
    "breaks": ("for i in range(5):\n", " x+=y\n if x[0]<0:break\n", "x"),
    "rotation": (
        "a=[x+k for k in range(2000)]\nfor i in range(9):a=a[1:]+a[:1]\n",
        "x+=1\n",
        "a[0]",
    ),
}


@pytest.mark.parametrize("kind", LONG_FORMULAS)
def test_the_longest_formulas_compile(front, kind):
    agrees(front, fill_the_limit(*LONG_FORMULAS[kind]), **INPUTS)
