"""Statements in array formulas: each program gives what Python gives, or is refused."""

import textwrap

import numpy as np
import pytest

from tests.compute import agrees, inputs_read, send
from tests.random_statements import compare

INPUTS = {
    "x": np.array([3, -1, 4, 1, -5, 9]),
    "y": np.array([2, 7, -1, 8, 2, -8]),
    "m": np.arange(36).reshape(6, 6) % 7 - 2,
    "v": np.linspace(0.5, 2, 6),
    "n": 10,
}


def programs(text):
    """Blank lines part the programs. A comment that opens a program names it."""
    formulas = textwrap.dedent(text).strip().split("\n\n")
    return pytest.mark.parametrize("formula", formulas, ids=lambda formula: formula[:48])


def refusal(daemon, formula):
    return send(daemon, formula, **inputs_read(formula, INPUTS)).problem(422, "formula_error")


@programs("""
    # Two arrays are swapped, and three are rotated.
    z = x + y
    for i in range(n):
        x, y = y, x
        x, y, z = y, z, x + i
    {"x": x, "y": y, "z": z}

    # Nested loops and a branch fill a table in place.
    for i in range(6):
        for j in range(6):
            if x[i] > y[j]:
                m[i, j] = m[i - 1, j] + j
            elif j == 4:
                continue
    m

    # A function returns from inside two loops.
    def find(a, wanted):
        for i in range(6):
            for j in range(6):
                if a[i, j] == wanted:
                    return i, j
        return -1, -1
    np.array([find(m, x[2]), find(m, x[5])])

    # A bubble sort runs until nothing moves.
    moved = True
    while moved:
        moved = False
        for i in range(5):
            if x[i] > x[i + 1]:
                x[i], x[i + 1] = x[i + 1], x[i]
                moved = True
    x

    # Time is stepped with double buffers.
    new = np.zeros_like(v)
    for _ in range(6000):
        new[1:-1] = 0.5 * (v[2:] + v[:-2]) + 1
        old = v
        v = new
        new = old
    v

    # Power iteration stops early.
    a = m @ m.T
    for step in range(10**9):
        w = a @ v
        size = np.sqrt(w @ w)
        if abs(w / size - v).max() < 1e-3:
            break
        v = w / size
    {"size": size, "step": step}

    # Mini-batches are sliced by the counter.
    data, total = np.arange(24000) % 11, np.zeros(3, int)
    for i in range(8000):
        total = total * 3 + data[i * 3 : (i + 1) * 3]
    for i in range(0, 24000, 3):
        data[i : i + 3] += total
        total += data[i]
    {"total": total, "data": data}
""")
def test_loops_and_branches_on_each_back_end(kiln, formula):
    agrees(kiln, formula, 100, **INPUTS)


@programs("""
    # Loops run no iteration.
    for i in range(0):
        x = None
    for i in range(x[1]):
        y = y + 1
    while x[0] < 0:
        y[0] = 5
    y

    # Names are first set in a loop.
    for i in range(n):
        t = x * i
        label = 7
    {"t": t, "i": i, "zeros": np.zeros(label)}

    # A sum starts as a Python int.
    total = 0
    for row in m:
        total = total + row * v
    total

    # A loop's test changes a copy of what the loop carries.
    def small(a):
        a = a.copy()
        a[0] = 0
        return a.sum() < 90
    k = 0
    while small(x):
        k += 1
        x = y * k + 1
    x

    # The counter is a shape after the loop.
    k = 1
    for i in range(6):
        x = x + 1
        k += 2
    np.ones(k) * x[0]

    # Python's ints are exact.
    a, b = 0, 1
    for i in range(150):
        a, b = b, a + b
        x += 1
    {"a": a % 1000003, "x": x}

    # Gradient descent keeps a history.
    history = []
    for _ in range(3000):
        v -= 0.001 * (v - x)
        history.append((v * v).sum())
    np.array(history)

    # The last mini-batch is short.
    total = 0
    for epoch in range(n):
        for i in range(0, 6, 4):
            total += m[i : i + 4].sum() * epoch
    total

    # Windows reach past both ends.
    total = 0
    for i in range(-8, 9):
        total = total * 2 + x[i : i + 3].sum()
    total

    # Mandelbrot
    re, im = np.zeros((6, 6)), np.zeros((6, 6))
    count = np.zeros((6, 6), int)
    for _ in range(40):
        inside = re * re + im * im < 4
        if not inside.any():
            break
        square = re * re - im * im - v
        re, im = np.where(inside, square, re), np.where(inside, 2 * re * im + m / 8, im)
        count += inside
    count

    # A pyramid
    levels = [np.arange(64.0)]
    while len(levels[-1]) > 1:
        levels.append(levels[-1][::2] + levels[-1][1::2])
    np.concatenate(levels)

    # Multigrid changes its arguments in place.
    def smooth(u, f):
        for _ in range(4):
            u[1:-1] = 0.5 * (u[2:] + u[:-2] + f[1:-1])
        return u
    def cycle(u, f):
        u = smooth(u, f)
        if len(u) > 3:
            r = np.zeros_like(u)
            r[1:-1] = f[1:-1] + np.diff(u, 2)
            e = cycle(np.zeros(len(u) // 2 + 1), 4 * r[::2])
            u[::2] += e
            u[1::2] += 0.5 * (e[1:] + e[:-1])
        return smooth(u, f)
    u, f = np.zeros(33), np.ones(33)
    for _ in range(n):
        u = cycle(u, f)
    u

    # A function changes the objects around it.
    log = []
    def step(k):
        x[k] += y[k]
        log.append(x.sum())
    for k in range(6):
        step(k)
    {"x": x, "log": np.array(log)}

    # Closures see the latest values, and defaults the first.
    def scaler(k):
        def scale(a, more=k):
            return a * k + more + shift
        k = k + 1
        return scale
    shift = 1
    double, triple = scaler(1), scaler(2)
    shift = y
    double(x) + triple(x, more=n)

    # A loop calls a function that defines another.
    def advance(a):
        def slope(b):
            return b % 5
        new = a + slope(a)
        return new
    for i in range(6000):
        x = advance(x)
        x[0] += i
    x

    # Recursion
    def power(a, k):
        return a if k == 1 else a @ power(a, k - 1)
    power(m, n)

    # A comprehension has a scope of its own.
    i = 5
    x = [x * i for i, x in enumerate(x) if i != 2]
    a, b = (i + k for k in (1, 2))
    sum(p * q for p, q in zip(x, reversed(x))) + i + a * b

    # Lists, tuples and dicts are carried round a loop.
    state = {"pair": (x, [y, 0]), "name": "a"}
    for i in range(n):
        state["pair"][0][i % 6] += 1
        state["pair"][1][1] += i
        state["pair"][1][0] *= 2
    state["pair"][0] + state["pair"][1][0] + state["pair"][1][1]

    # NumPy takes over a list's +=.
    items = [1, 2, 3]
    items += (4, 5, 6)
    items += x
    items

    # Targets are assigned from left to right.
    i = 0
    i, x[i] = 2, 50
    y[i] = i = 4
    x + y

    import numpy
    from numpy import linalg as la, sqrt
    la.norm(sqrt(v)) + numpy.pi

    # Copies and results share nothing.
    a, b, c, d = x.copy(), x + 0, x[[0, 1]], x[0]
    x += 1
    a[0] = 7
    {"a": a, "b": b, "c": c, "d": d, "x": x}

    # A name that is not read again does not count as sharing.
    for i in range(6):
        row = m[i]
        m[i] = row[::-1] + row.sum()
    m

    # Names that swap their arrays in a branch share nothing.
    for i in range(n):
        if x[0] > y[0]:
            x, y = y, x
        x[i % 2] += 3
    x - y

    # A loop changes what it goes through.
    layers = [x, y]
    for i, layer in enumerate(layers):
        layers[i - 1] = layer * 2
    for i, (a, b) in enumerate(zip(v, y)):
        v[(i + 1) % 6] = a + b
    layers[0] + layers[1] + v

    # An array is read while it is written.
    x[1:] += x[:-1]
    m += m.T
    y[:] = y[::-1]
    m + x + y
""")
def test_it_means_what_python_means(front, formula):
    agrees(front, formula, 100, **INPUTS)


@programs("""
    a = x; a += 1; x

    a = b = x + 1; a[0] = 1; b

    a = x[1:]; x[2] = 0; a

    a = m.T.reshape(6, 6); a[0] = 0; m

    a = [x]; x[0] = 1; a[0]

    a = {"k": (x,)}; a["k"][0][0] = 1; x

    a = [x] * 2; a[0][0] = 1; a[1]

    a = [1]; b = a; b.append(2); len(a)

    a = [1]; a.append(a); len(a[1])

    a = x if y[0] > 0 else y; a += 1; x

    m[0], m[1] = m[1], m[0]; m

    for row in m:
        row += 1
    m

    for item in reversed(x):
        x[0] = item
    x

    def f(a):
        a[0] = 1
    f(x); x

    def f(a):
        a[0] = 1
        return a
    x + f(x)

    def f():
        x[0] = 1
        return 2
    x[0] += f(); x

    def f(a=x + 1):
        a += 1
        return a
    f() + f()

    def keep(a):
        def get():
            return a
        return get
    get = keep(x); x += 1; get()

    # The names share only from the second iteration on.
    for i in range(n):
        x[0] += 1
        total = y.sum()
        y = x
    total

    # The names share only after the loop.
    for i in range(n):
        new = x + 1
        x = new
    new += 1
    x
""")
def test_changing_a_shared_array_is_refused(front, formula):
    assert "shares memory" in refusal(front, formula)["detail"]


@pytest.mark.parametrize(
    ("formula", "line", "says"),
    [
        ("def f():\n    a = x\n    x = 1\n    return a\nf()", 2, "no value"),
        ("def f():\n    x += 1\nf()\nx", 2, "no value"),
        ("[k for i in x for y in y]", 1, "no value"),
        ("if x[0] > 0:\n    a = 1\na", 3, "may have no value"),
        ("for i in range(x[0]):\n    a = 1\na", 3, "may have no value"),
        ("if x[0] > 0:\n    x = x[1:]\nx", 3, "keep its shape and type"),
        ("while x.sum() < 99:\n    x = np.concatenate([x, x])\nx", 1, "keep its shape and type"),
        ("g = (a for a in x)\nsum(g) + sum(g)", 1, "generator"),
        ("g = [zip(x, y)]\nlen(list(g[0]))", 1, "only once"),
        ("g = reversed([1, 2])\nsum(g) + sum(g)", 1, "only once"),
        ("def f():\n    x[0] = 0\nif f() or y[0]:\n    pass\nx", 3, "test changes"),
        ("t = (x, y)\nt[0] += 1\nt[0]", 2, "tuple"),
        ("a = [1]\nfor k in a:\n    a.append(k)\nx", 2, "changes the length"),
        ("while True:\n    x += 1\nx", 1, "never ends"),
        ("def f(k):\n    return f(k + 1)\nf(x)", 2, "too deeply"),
        ("t = ()\nfor i in range(30):\n    t = (t, t)\nx", 3, "too large"),
    ],
)
def test_other_refusals(front, formula, line, says):
    report = refusal(front, formula)
    assert (report["line"], says in report["detail"]) == (line, True), report


@pytest.mark.parametrize(
    ("formula", "line", "column"),
    [
        ("a = x\nif n:\n    a[0] = 1\nb = 2\nx", 3, 5),
        ("def f(a):\n  a += 1\nf(x)\nx", 2, 3),
        ("a = x\nif y[0] > 0:\n    a += 1\nx", 3, 5),
        ("a = x\nfor i in range(n):\n    y += x\n    a += 1\ny", 4, 5),
    ],
)
def test_the_change_to_a_shared_array_is_blamed(front, formula, line, column):
    report = refusal(front, formula)
    assert (report["line"], report["column"]) == (line, column), report
    assert "`a` cannot be changed in place, since it shares memory with `x`" in report["detail"]


@pytest.mark.parametrize(
    "loop",
    [
        "for t in range(6000):\n v = v * 0.5\n p.append(v[0])",
        "for t in range(50):\n v = v * 0.5\n p.append(v[0])\n if v[0] < 0.1:\n  break",
        "while v[0] > 0.1:\n v = v * 0.5\n p.append(v[0])",
        "for t in range(5000):\n" + " v = np.sin(v) + np.roll(v, 1)\n" * 9 + " p.append(v[0])",
    ],
    ids=["long", "break", "while", "large"],
)
def test_a_history_in_a_list_is_pointed_to_an_array(front, loop):
    detail = refusal(front, f"p = []\n{loop}\nnp.array(p)")["detail"]
    assert "p = np.zeros(n)" in detail and "p[t] = " in detail, detail


@pytest.mark.parametrize("first_seed", range(0, 200, 100))
def test_random_programs(front, first_seed):
    for seed in range(first_seed, first_seed + 100):
        reason, shares = compare(front, seed)
        assert reason is None or (shares and "shares memory" in reason), (seed, reason)


@pytest.mark.parametrize("seed", [1, 2, 4])
def test_random_programs_on_each_back_end(kiln, seed):
    assert compare(kiln, seed) == (None, False)
