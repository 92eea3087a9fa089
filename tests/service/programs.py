"""Random programs in the formula language, and what CPython makes of them."""

import math
import random

CONSTANTS = {"c": 2.5, "n": 3, "w": [0.5, -2, 4], "M": [[1, 2], [3, 4], [5, 6]]}
NAMES = ["p", "q", "r"]


class Writer:
    """Sums, products and comparisons of eighths are exact, so no rounding can turn a branch."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters, self.lists, self.functions, self.serial = [], ["x", "w"], [], 0

    def pick(self, *makers):
        return self.random.choice(makers)()

    def fresh(self):
        self.serial += 1
        return f"i{self.serial}"

    def whole(self, bound):
        return f"int({self.number(1)}) % {bound}"

    def over(self, source, make):
        name = self.fresh()
        self.counters.append(name)
        body = make()
        self.counters.pop()
        return name, source, body

    def source(self):
        return self.pick(
            lambda: f"range({self.random.choice(['2', 'n', '40', '5, -1, -2', self.whole(4)])})",
            lambda: self.random.choice(self.lists),
            lambda: f"x[{self.whole(5)}:]",
            lambda: f"x[:{self.whole(7)} - 3:{self.random.choice([1, 2, -1])}]",
        )

    def generator(self, depth):
        name, source, (item, test) = self.over(
            self.source(), lambda: (self.number(depth), self.number(1))
        )
        return f"{item} for {name} in {source}" + self.random.choice(["", f" if {test}"])

    def number(self, depth):
        choice = self.random.choice
        if depth == 0:
            return choice([*NAMES, *self.counters, "c", "2", "0.375", "0", "True"])

        def part():
            return self.number(self.random.randrange(depth))

        return self.pick(
            lambda: f"({part()} {choice(['+', '-', '<', '>=', '==', 'and', 'or'])} {part()})",
            lambda: f"({part()} {choice(['* 3', '// 0.75', '// -2', '% 2.5', '% -3'])})",
            lambda: f"({part()} < {part()} <= {part()})",
            lambda: f"({part()} if {part()} else {part()})",
            lambda: f"{choice(['abs', 'floor', 'ceil', 'round', 'int', '-', 'not_'])}({part()})",
            lambda: f"{choice(['min', 'max'])}({part()}, {part()})",
            lambda: f"{choice(self.lists)}[{self.whole(3)} - {choice('03')}]",
            lambda: f"M[{self.whole(3)}][{self.whole(2)}]",
            lambda: f"{choice(['sum', 'any', 'all'])}({self.generator(depth - 1)})",
            lambda: f"sum(j * a - b for j, (a, b) in enumerate(zip(x, w), {choice('01')}))",
            lambda: f"{choice(self.functions)}({part()}, x)" if self.functions else part(),
        )

    def block(self, depth, exits):
        return [
            "    " + line
            for _ in range(self.random.randint(1, 2))
            for line in self.statement(depth, exits)
        ]

    def loop(self, depth, exits):
        exits = [*exits, "break", "continue"]
        source = self.source()
        name, source, body = self.over(
            "x[:]" if source == "x" else source, lambda: self.block(depth, exits)
        )
        if self.random.random() < 0.7:
            return [f"for {name} in {source}:", *body]
        return [
            f"{name} = 0",
            f"while {name} < 3 and {self.number(1)} != 1:",
            f"    {name} += 1",
            *body,
        ]

    def branch(self, depth, exits):
        lines = [f"if {self.number(2)}:", *self.block(depth, exits)]
        if exits and self.random.random() < 0.5:
            lines.append("    " + self.random.choice(exits))
        for head in (f"elif {self.number(1)}:", "else:"):
            if self.random.random() < 0.4:
                lines += [head, *self.block(depth, exits)]
        return lines

    def statement(self, depth, exits):
        first, second = self.random.sample(NAMES, 2)
        if depth and self.random.random() < 0.6:
            return self.random.choice([self.loop, self.branch])(depth - 1, exits)
        return [
            self.pick(
                lambda: f"{first} = {self.number(3)} % 16",
                lambda: f"{first} {self.random.choice(['+=', '-='])} {self.number(2)} % 4",
                lambda: f"{first}, {second} = {second}, {first} + 1",
                lambda: (
                    f"x[{self.whole(4)}] {self.random.choice(['=', '+='])} {self.number(2)} % 8"
                ),
                lambda: f"x = x[1:] + [{self.number(1)} % 8]",
                lambda: "x = [{2} % 8 for {0} in {1}]".format(
                    *self.over("x[::-1]", lambda: self.number(2))
                ),
            )
        ]

    def function(self, name):
        body = self.block(1, ["return q + x[0]"])
        self.functions.append(name)
        return [f"def {name}(p, items):", "    q, r, x = 1, p, items[:]", *body, "    return p - r"]


def write_program(seed):
    """Its first draw decides all that follows, so that the samples part ways."""
    writer = Writer(seed)
    lines = ["def not_(v): return not v", *writer.function("f"), *writer.function("g")]
    lines += ["p = integers(0, 4); q, r = 0.5, -3", "case = p", "x = [1, p, 2.25, -c]"]
    lines += [line for _ in range(2) for line in writer.statement(3, [])]
    results = "[1, p, q, r] + x"
    return "\n".join(
        [*lines, f"results = {results}", "[(case == k) * v for k in range(4) for v in results]"]
    )


def run_in_cpython(program, draw):
    *statements, _ = program.split("\n")
    names = {
        **CONSTANTS,
        "floor": math.floor,
        "ceil": math.ceil,
        "integers": lambda low, high: draw,
    }
    exec("\n".join(statements), names)
    return names["results"]
