"""Seeded random array formulas, with Python as referee.

KILN_RANDOM_FORMULAS sets how many formulas run on the CPU, for a longer search by hand.
"""

import os
import random
import re

import numpy as np

from tests.compute import assert_no_differences, differences, in_python

CODES = ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
SHAPES = [(), (1,), (3,), (4,), (0,), (3, 4), (4, 3), (3, 1), (0, 4), (2, 3, 4), (3, 3, 3), (70, 4)]

# Each word in capitals is replaced by one of its choices, and ARRAY by an input or an earlier
# result. These steps are exact on small multiples of 1/4, so rounding cannot decide a comparison.
GRAMMAR = {
    "STEP": [
        *["ARRAY OPERATOR OPERAND"] * 5,
        *["ARRAY[INDEXES]"] * 5,
        *["np.REDUCTION(ARRAY, axis=AXES, keepdims=FLAG)"] * 3,
        *["ARRAY.copy()\nNEW[INDEXES] ASSIGN OPERAND"] * 4,
        "ARRAY.copy()\nNEW[NEW > NUMBER] ASSIGN NUMBER",
        "ARRAY.copy()\nNEW[..., np.arange(NEW.shape[-1]) % 2 == 0] = NUMBER",
        "ARRAY.copy()\nNEW[SLICE] = NEW[SLICE]",
        "NUMBER OPERATOR ARRAY",
        "-ARRAY",
        "~ARRAY",
        "ARRAY.T",
        "ARRAY @ ARRAY",
        "ARRAY.reshape(SHAPE)",
        "ARRAY.astype(np.float32)",
        "np.nan_to_num(np.clip(ARRAY, 0, 99)).astype(TYPE)",
        "np.UNARY(ARRAY)",
        "np.where(ARRAY, OPERAND, OPERAND)",
        "np.minimum(ARRAY, OPERAND)",
        "np.clip(ARRAY, NUMBER, OPERAND)",
        "np.cumsum(ARRAY, AXIS)",
        "np.diff(ARRAY, COUNT, AXIS)",
        "np.sort(ARRAY, AXIS)[INDEXES]",
        "np.argsort(ARRAY, AXIS, kind='stable')[INDEXES]",
        "np.take_along_axis(ARRAY, np.argsort(SAME, -1, kind='stable')[..., SLICE], -1)",
        "np.concatenate([ARRAY, ARRAY, SAME], AXIS)",
        "np.stack([ARRAY, SAME * NUMBER], AXIS)",
        "np.flip(ARRAY, AXES)",
        "np.roll(ARRAY, INTEGER, AXES)",
        "np.moveaxis(ARRAY, AXIS, AXIS)",
        "np.pad(ARRAY, (COUNT, COUNT), MODE)",
        "np.full_like(ARRAY, COUNT)",
        "np.arange(COUNT, 6)",
        "np.bincount(np.ravel(ARRAY > 0) * COUNT, minlength=5)",
        "np.histogram(ARRAY, BINS)[0]",
    ],
    "LAST_STEP": [
        "np.ROUNDED(ARRAY, axis=AXES)",
        "np.quantile(ARRAY, [0.25, 1], AXIS)",
        "ARRAY / 3",
    ],
    "OPERATOR": [
        "+",
        "-",
        "*",
        "+",
        "-",
        "*",
        "//",
        "%",
        "&",
        "|",
        "^",
        "<<",
        ">>",
        "<",
        "<=",
        "==",
        "!=",
        ">",
    ],
    "ASSIGN": ["=", "=", "=", "+=", "-=", "*=", "|="],
    "OPERAND": ["ARRAY", "ARRAY", "SAME", "NUMBER", "NUMBER"],
    "NUMBER": [
        "0",
        "1",
        "2",
        "3",
        "-1",
        "-3",
        "0.5",
        "-1.5",
        "True",
        "np.int8(2)",
        "np.float32(2)",
    ],
    "INTEGER": ["0", "0", "1", "1", "2", "-1", "-2", "3"],
    "COUNT": ["0", "1", "1", "2", "4"],
    "AXIS": ["0", "0", "-1", "-1", "1", "2"],
    "AXES": ["AXIS", "AXIS", "None", "(0,-1)", "(2,1)", "()"],
    "FLAG": ["False", "False", "True"],
    "SHAPE": ["-1", "-1,1", "2,-1", "-1,3", "2,-1,2"],
    "TYPE": [f"'{code}'" for code in CODES],
    "UNARY": [
        "abs",
        "square",
        "floor",
        "ceil",
        "round",
        "sign",
        "isnan",
        "isfinite",
        "ravel",
        "squeeze",
    ],
    "REDUCTION": ["sum", "sum", "nansum", "min", "max", "argmin", "argmax", "any", "all", "median"],
    "ROUNDED": ["mean", "nanmean", "var", "std", "linalg.norm"],
    "MODE": ["'constant'", "'edge'", "'wrap'", "'reflect'", "'symmetric'", "'maximum'"],
    "BINS": ["4,(-2,6)", "[-3,0,0.5,7]"],
    "INDEXES": ["INDEX", "INDEX", "INDEX,INDEX", "INDEX,INDEX", "INDEX,INDEX,INDEX"],
    "INDEX": [
        "SLICE",
        "SLICE",
        "SLICE",
        "INTEGER",
        "None",
        "...",
        "[INTEGER,INTEGER]",
        "picks",
        "picks[:,None]",
        "picks[1]",
    ],
    "SLICE": [":", "INTEGER:", ":INTEGER", "INTEGER:INTEGER", "::-1", "::2", "INTEGER::-2", "-2:"],
}


def make_inputs(seed):
    """Returns 60 arrays of small multiples of 1/4, with a few NaN and extreme integers."""
    rng = np.random.default_rng(seed)
    inputs = {"picks": np.array([1, -1, 0])}
    for number in range(60):
        dtype, shape = np.dtype(CODES[number % len(CODES)]), SHAPES[rng.integers(len(SHAPES))]
        values = rng.integers(0 if dtype.kind in "bu" else -4, 2 if dtype.kind == "b" else 6, shape)
        array = np.array(values / 4 if dtype.kind == "f" else values, dtype)
        if array.size and dtype.kind != "b" and rng.random() < 0.3:
            edges = [np.nan, np.inf] if dtype.kind == "f" else [np.iinfo(dtype).max]
            array.flat[rng.integers(array.size)] = rng.choice(np.array(edges, dtype))
        inputs[f"a{number}"] = array
    return inputs


def is_exact(array):
    """Whether later steps can sum and multiply the array's values in any float type exactly."""
    finite = array[np.isfinite(array)].astype(float)
    return bool(np.all(finite * 4 % 1 == 0) and np.sum(finite**2) < 100 * max(finite.size, 1))


class FormulaWriter:
    """Writes formulas step by step, and runs each step in Python to see whether to keep it."""

    def __init__(self, seed):
        self.random, self.inputs = random.Random(seed), make_inputs(seed)
        self.results, self.latest = {}, ""

    def fill(self, text):
        return re.sub(r"\b[A-Z_]{3,}\b", lambda word: self.choose(word[0]), text)

    def choose(self, word):
        if word == "ARRAY":
            is_result = self.results and self.random.random() < 0.8
            names = list(self.results)[-2:] if is_result else list(self.inputs)
            self.latest = self.random.choice(names)
        if word in ("ARRAY", "SAME"):
            return self.latest
        if word == "NEW":
            return f"t{len(self.results)}"
        return self.fill(self.random.choice(GRAMMAR[word]))

    def formula(self):
        """The last step of about one formula in ten raises an exception."""
        self.results, lines = {}, []
        length, may_raise = self.random.randint(1, 8), self.random.random() < 0.15
        while len(lines) < length:
            name, is_last = self.choose("NEW"), len(lines) == length - 1
            rounds = is_last and self.random.random() < 0.15
            line = f"{name} = {self.choose('LAST_STEP' if rounds else 'STEP')}"
            scope = {**self.inputs, **self.results}
            read = {word: scope[word] for word in re.findall(r"\w+", line) if word in scope}
            try:
                result = in_python(f"{line}\n{name}", **read)["result"]
            except (ArithmeticError, LookupError, TypeError, ValueError):
                if may_raise:
                    return "\n".join([*lines, line, name])
                continue
            if result.ndim <= 5 and result.size <= 3000 and (is_last or is_exact(result)):
                self.results[name] = result
                lines.append(line)
        return "\n".join([*lines, name])


def check_random_formulas(kiln, seed, count):
    writer = FormulaWriter(seed)
    formulas = [writer.formula() for _ in range(count)]
    assert_no_differences(differences(kiln, formulas, writer.inputs))


def test_a_few_on_each_back_end(kiln):
    check_random_formulas(kiln, 0, 64)


def test_many(front):
    for seed in range(int(os.environ.get("KILN_RANDOM_FORMULAS", "1000")) // 250):
        check_random_formulas(front, 1 + seed, 250)
