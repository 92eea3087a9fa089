"""Seeded random array formulas that are made of statements, on small arrays of integers.

Usage: python3 -m tests.random_statements FIRST_SEED COUNT. It compares Kiln with Python on the CPU.
"""

import random
import re
import sys
from collections import Counter

import numpy as np

from tests.compute import assert_same, in_python, inputs_read, outputs_of, send
from tests.harness import Daemon

SIZE = 4
VECTORS, MATRICES, SCALARS, COUNTS = "abcd", "mw", "st", "pq"
START = f"""\
c, d, w = a * 2, np.arange({SIZE}), np.zeros_like(m)
s, t, p, q = a[0], b.sum(), 0, 1
pair, box = [a + b, b - 1], {{"v": a - b, "s": b[1]}}"""


class Program:
    """One random formula. Unless `shares` is set, no two of its names reach the same array."""

    def __init__(self, seed, shares):
        self.random = random.Random(seed)
        self.shares = shares
        self.counters, self.functions, self.lines = [], [], []
        self.serial, self.is_in_loop, self.is_in_function = 0, False, False
        self.inputs = {
            name: np.random.default_rng([seed, number]).integers(-9, 10, shape)
            for number, (name, shape) in enumerate(
                {"a": SIZE, "b": SIZE, "m": (SIZE, SIZE)}.items()
            )
        }
        self.lines.append(START)
        for _ in range(self.random.choice([0, 0, 1, 2])):
            self.function()
        self.block(0, self.random.randint(2, 6))
        names = [*VECTORS, *MATRICES, *SCALARS, *COUNTS, "pair[0]", "pair[1]", "box['v']"]
        outputs = self.random.sample(names, self.random.choice([1, 2, 4, len(names)]))
        self.lines.append("{" + ", ".join(f'"{name}": {name}' for name in outputs) + "}")
        self.text = "\n".join(self.lines)

    def expand(self, *templates):
        """Picks a template, and replaces each `<rule>` in it by what that method gives."""
        template = self.random.choice(templates)
        return re.sub(r"<(\w+)>", lambda rule: str(getattr(self, rule[1])()), template)

    def small(self):
        return self.random.randint(0, SIZE - 1)

    def name(self):
        return self.expand(*VECTORS, *VECTORS, "pair[0]", "pair[1]", "box['v']")

    def table(self):
        return self.expand(*MATRICES)

    def index(self):
        counters = [f"{name} % {SIZE}" for name in self.counters] * 3
        return self.expand(
            "<small>",
            "-1",
            f"a[0] % {SIZE}",
            f"m[1, 2] % {SIZE}",
            f"s % {SIZE}",
            f"p % {SIZE}",
            *counters,
        )

    def window(self):
        start = self.expand("<small>", *[name for name in self.counters if name[0] == "i"])
        return f"{start} + 1 : {start} + 5"

    def scalar(self):
        return self.expand(
            *SCALARS, "<name>[<index>]", "<view>.sum()", "<table>[<index>, <index>]", "(s + t)",
            "<name>.max()", "box['s']", "(<name> @ <name>)", "(t if <test> else s + <count>)",
        )  # fmt: skip

    def count(self):
        return self.expand(*COUNTS, "<small>", *self.counters, *self.counters)

    def view(self):
        return self.expand(
            *["<name>"] * 5, "<name>[::-1]", "<table>[<index>]", "<table>[:, <index>]",
            "<table>.ravel()[2:6]", "<table>.ravel()[<window>]",
            "(<argument> if <test> else <argument>)",
        )  # fmt: skip

    def fresh(self):
        calls = [f"{name}(<argument>, <scalar>)" for name in self.functions] * 2
        return self.expand(
            "<view> + <view>", "<view> * 3 - <scalar>", "<view>.copy()", "<view> + <count>",
            "np.roll(<view>, 1)", "<table> @ <view>", "np.cumsum(<view>)", "<table>.sum(0)",
            f"<name>[<view> % {SIZE}]", f"np.full({SIZE}, <small>)", "<name> // 3 ^ <name>", *calls,
        )  # fmt: skip

    def argument(self):
        return self.vector() if self.shares else self.expand("<name>.copy()", "<view> + 1")

    def vector(self):
        return self.view() if self.shares and self.random.random() < 0.3 else self.fresh()

    def test(self):
        known = [f"{name} % 2" for name in self.counters] + [f"{n} > 2" for n in self.counters]
        return self.expand(
            "s % 3 == 0", "t > s", "a.sum() % 2", "b[1] < c[2]", "p % 2", "q > 1", "d[0] & 2",
            "(s % 2 and <test>)", "(t % 3 == 1 or not <test>)", "0 < s % 5 < 3", "True", *known,
        )  # fmt: skip

    def rotation(self):
        names = self.random.sample([*VECTORS, "pair[0]", "box['v']"], self.random.randint(2, 4))
        values = names[1:] + [self.expand(names[0], names[0], "<fresh>")]
        return f"{', '.join(names)} = {', '.join(values)}"

    def simple_statement(self):
        """No row is assigned a bare view, as NumPy may overwrite a column before reading it."""
        return self.expand(
            *["<name> = <vector>"] * 4, "<rotation>", "<rotation>", "<name> += <view>",
            "<name> -= <scalar>", "<name>[<index>] = <scalar>", "<name>[<index>] += <count>",
            "<name>[1:] = <view>[:-1]", "<name>[::2] += <view>[1::2]", "<name>[:] = <view>",
            "<table>[<index>] = <view> + 0", "<table>[:, <index>] += <fresh>", "m, w = w, m",
            "<table>[<index>][<index>] = <scalar>", "w = m.T + w", "m += m.T", "<name>[a > b] = 3",
            "a[<index>], a[<index>] = a[<index>], b[<index>]", "s = <scalar>", "t += <scalar>",
            "s, t = t, <scalar>", "p += 1", "q = (q * 3 + <count>) % 7", "p, q = q, p",
            "box['s'] = <scalar>", "old = a; a = b; b = old", "row = m[<index>]; s = row.sum()",
            "new = <fresh>; c = new", "pair = pair[::-1]", "pair = [v + s for v in pair]",
            "kept = c.copy(); c[<index>] = 7; d = d + kept",
        )  # fmt: skip

    def add(self, depth, line):
        self.lines.append("    " * depth + line)

    def block(self, depth, length):
        for _ in range(length):
            kind = self.random.random() * (1 + depth / 2)
            if kind < 0.25 and depth < 4 and len(self.counters) < 3:
                self.loop(depth)
            elif kind < 0.55 and depth < 5:
                self.branch(depth)
            else:
                self.add(depth, self.simple_statement())

    def branch(self, depth):
        jumps = ["break", "continue"] * self.is_in_loop + ["return <vector>"] * self.is_in_function
        for head in ["if <test>:", *self.random.choice([[], ["else:"], ["elif <test>:", "else:"]])]:
            self.add(depth, self.expand(head))
            self.block(depth + 1, self.random.randint(1, 2))
            if jumps and self.random.random() < 0.3:
                self.add(depth + 1, self.expand(*jumps))

    def loop(self, depth):
        self.serial += 1
        head = self.expand(
            "for I in range(5):", "for I in range(6):", "for I in range(<small>):",
            "for I in range(9, 0, -2):", "for I in range(<scalar> % 5):", "for I in (3, 1):",
            "for I, row in enumerate(m * 2):",
            *["for I, t in enumerate(d):", "for I, row in enumerate(w):"] * self.shares,
            "I = 0\nwhile I < 5:\n    I += 1",
            "I = 0\nwhile I < 5 and <test>:\n    I += 1",
            "I = 0\nwhile (<fresh>)[0] % 5 and I < 5:\n    I += 1",
            "I = 0\nwhile True:\n    I += 1\n    if I > s % 6: break",
        )  # fmt: skip
        # Only the counters named with an i have bounds that the compiler can know.
        counter = f"{'i' if head.startswith('for') and '%' not in head else 'k'}{self.serial}"
        for line in head.replace("I", counter).split("\n"):
            self.add(depth, line)
        was_in_loop, self.is_in_loop = self.is_in_loop, True
        self.counters.append(counter)
        self.block(depth + 1, self.random.randint(1, 4))
        self.counters.pop()
        self.is_in_loop = was_in_loop

    def function(self):
        name = f"f{len(self.functions)}"
        self.add(0, f"def {name}(a, s, q=2):")
        self.add(1, "b, c, d, m, w = a + 1, a * s, a % 3, a[:, None] - a, a[:, None] * a")
        self.add(1, "t, p, pair, box = a[1], 0, [a + 2, -a], {'v': a * a, 's': s}")
        self.is_in_function = True
        self.block(1, self.random.randint(1, 2))
        self.is_in_function = False
        self.add(1, self.expand("return <vector>", "return a"))
        self.functions.append(name)


def compare(kiln, seed):
    """Asserts that Kiln gives Python's outputs, or refuses. Returns the reason for a refusal, and
    whether the formula may share arrays."""
    program = Program(seed, shares=seed % 3 == 0)
    inputs = inputs_read(program.text, program.inputs)
    reply = send(kiln, program.text, **inputs)
    try:
        if reply.status != 200:
            return reply.problem(422, "formula_error")["detail"], program.shares
        assert_same(outputs_of(reply), in_python(program.text, **inputs))
    except AssertionError as error:
        raise AssertionError(f"Seed {seed}:\n{program.text}\n{error}") from error
    return None, program.shares


def main(first, count):
    outcomes = Counter()
    with Daemon() as kiln:
        for seed in range(first, first + count):
            reason, shares = compare(kiln, seed)
            outcome = shares, re.sub(r"`.*?`|\d+", "_", reason or "agrees")[:100]
            outcomes[outcome] += 1
            if outcomes[outcome] == 1:
                print("first", outcome, "at seed", seed)
    for (shares, outcome), times in sorted(outcomes.items()):
        print(f"{times:6} {'sharing' if shares else 'good':8}{outcome}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
