"""Every operator, function and index of array formulas, with NumPy as referee.

In the tables, `{a|b}` stands for each of its choices. A line for which Python raises an exception
must be refused, and any other must give Python's shape, type and values.
"""

import numpy as np
import pytest
from scipy import stats

from tests.compute import (
    agrees,
    assert_no_differences,
    assert_same_items,
    differences,
    expand,
    outputs_of,
    send,
)

CODES = ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
EDGES = "{" + "|".join(CODES) + "}"  # for each type, the input that holds its hardest values
TYPE = "{" + "|".join(f"np.{np.dtype(code).name}" for code in CODES) + "}"
OPERATOR = "{+|-|*|/|//|%|**|&| | |^|<<|>>|<|<=|>|>=|==|!=}"
NUMBER = "{True|0|2|-1|300|2**63|0.5|-2.0}"


def edges_of(dtype):
    if dtype.kind == "b":
        return np.arange(10) % 3 == 0
    if dtype.kind == "f":
        largest = np.finfo(dtype).max
        return np.array([0, -0.0, 1, -2.5, 0.5, 3, np.nan, np.inf, -np.inf, largest], dtype)
    least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
    small = [-1, -7] if least else [5, greatest // 2 + 1]
    return np.array([0, 1, 2, 3, 8, 64, *small, least, greatest], dtype)


def make_inputs():
    rng = np.random.default_rng(7)
    holes = rng.random((4, 5))
    holes[1, 2] = holes[3] = np.nan
    return {
        **{code: edges_of(np.dtype(code)) for code in CODES},
        "x": rng.standard_normal((4, 5)).astype("f4"),
        "u": rng.integers(0, 256, (4, 5), "u1"),
        "h": rng.random((4, 5)).astype("f2"),
        "m": rng.random((4, 5)) < 0.5,
        "holes": holes,
        "c": rng.standard_normal((3, 4, 5)),
        "v": rng.random(5),
        "k": np.array([2, -1, 0, 2, -3]),
        "e": np.zeros((0, 5), "f4"),
        "s": np.array(1.5, "f4"),
        "n": 3,
    }


INPUTS = make_inputs()

# These run on every back end, so each line should stand for only a few kernels.
ITEMS_ON_EACH_BACK_END = f"""
    {{i1|u8|f2|f4}}[:, None] {{+|*|/|//|%|<|==}} {{i1|f8}}
    i4[:, None] {{&|^|<<|>>|//|%}} i4
    np.{{sqrt|cbrt|exp|expm1|log|log1p|log2|log10|sin|cos|tan|arcsin|arccos|arctan}}(f4)
    np.{{sinh|cosh|tanh|floor|ceil|round|sign|abs|isnan|isfinite|nan_to_num}}(f8)
    np.{{power|arctan2|hypot}}(f4[:, None], f4)
    np.{{minimum|maximum}}(f8[1:, None], f8[1:])
    i8.astype({TYPE})
"""

ON_EACH_BACK_END = """
    np.{sum|prod|mean|std|min|argmax|any|nanmean|median|cumsum|sort}({u|holes}, axis={0|1})
    np.{argsort|sort}(f4, kind="stable")[{:|:3|-3:}]
    np.percentile(c, {50|[1, 99]|v * 100}, axis=1)
    np.histogram(c, {7, (-1, 1)|[-1, 0, 0.5, 2]})[0]
    np.bincount(u.ravel(), {None|x.ravel()}, 256)
    c[{::-2, None, 1:-1, ..., 3|:, k|k, :, k}]
    np.pad(x, ((1, 7), (3, 0)), {"constant"|"reflect"|"mean"})
    np.concatenate([np.stack([x, u]), np.roll(np.flip(x, 0), 7, axis=1)[None]])
    {u|x|m|c} @ {u.T|v}
    z = x.copy(); z[{1:, ::-2|m|k[:2]|:, m[0]}] {=|+=} 7; z
"""

ITEMS = {
    "pairs of types": f"{EDGES}[:, None] {OPERATOR} {EDGES}",
    "Python's numbers beside arrays": f"""
        {{b1|u1|i1|u8|i8|f2|f4}} {OPERATOR} {NUMBER}
        {NUMBER} {OPERATOR} {{b1|u1|i8|f4}}
        {{u1|f2|b1}} {{+|<|*}} {{int(k[0])|int(k[1])|float(v[0])|k[0]|s|np.float64(2)|[n]|(0.5,)}}
        {{u1[3]|f4[3]|s|np.int8(7)}} {{+|/|//|**|<}} {{2|1.5|s|u1[9]}}
        np.where(b1, {{u1|f2|1|True}}, {{i1|2|0.5|-1|300}})
    """,
    "Python's numbers": f"""
        {{True|7|-7|2.5|0}} {OPERATOR} {{True|2|-2|0|2.0}}
        {{int(k[4])|float(k[0])|bool(m[0, 0])}} {OPERATOR} {{2|int(k[2])|float(k[2])|int(k[0])}}
        {{-|+|~|not }}{{3|0.0|int(k[1])|float(k[2])}}
        {{abs|int|float|bool}}({{-2.5|True|s|k[1]|f8[6]|f8[7]|v|v[:1]|np.nan}})
        {{min|max}}({{1, 2.5|[3, -1, 2]|v[0], v[1]|x.shape|k|()}})
        2**53 + 1 {{==|>|<=}} 2.0**53
        [len(x), x.ndim, x.size, x.shape[-1], len(range(2, 9, 3)), x.dtype == np.float32]
        [np.pi, np.e, np.inf, np.nan]
        [i * j for i, j in {{zip(range(3), (4, 5))|enumerate([4, 5], 1)}}]
    """,
    "functions": f"""
        {{-|+|~}}{EDGES}
        np.{{abs|absolute|negative|sqrt|cbrt|square|exp|expm1|log|log1p|log2|log10}}({EDGES})
        np.{{sin|cos|tan|arcsin|arccos|arctan|sinh|cosh|tanh|logical_not}}({EDGES})
        np.{{floor|ceil|trunc|round|sign|isnan|isinf|isfinite|nan_to_num}}({EDGES})
        np.{{abs|sqrt|square|floor|round|sign|isnan|nan_to_num}}({{2|-2.5|True|[1, 4]|s|e}})
        np.{{arctan2|hypot|logical_and|logical_or}}({EDGES}[:, None], {{b1|u1|i2|f2|f4|2|0.5}})
        np.{{minimum|maximum}}({EDGES}[1:, None], {{b1[:1]|u8[1:]|i2[1:]|f4[2:]|2|0.5}})
        np.{{add|subtract|multiply|divide|mod|power}}({{u1|f4|2}}, {{3|0.5|u1}})
        np.{{sqrt|abs|square|floor|exp}}({{u|x}}, dtype={{np.float32|float|np.int16}})
        np.{{power|maximum|hypot|multiply}}({{u|h}}, {{2|0.5}}, dtype={{np.float32|np.int32}})
        np.round({{x|u|h|k * 55|m}}, {{1|-1|0}})
        np.nan_to_num(f4, {{nan=2|posinf=9, neginf=-9|copy=True}})
    """,
    "more functions": f"""
        np.{{rint|exp2|deg2rad|rad2deg|radians|degrees}}({EDGES})
        np.{{rint|exp2|deg2rad}}({{2|-2.5|[1, 4]|s|e|u, dtype=np.float32|x, dtype=int}})
        np.isclose({EDGES}[:, None], {{b1|u1|i8|f2|f4|f8|3|0.5|np.inf|[1]}})
        np.{{isclose|allclose}}({{f4|1|e|x}}, {{f4|1.05|x + 0.05}}, {{0.1|0, v|equal_nan=1}})
        np.{{finfo|iinfo}}({TYPE}).{{min|max|eps|tiny|bits}}
        f2 + np.finfo({{float|x.dtype|"f2"}}).eps
        u1 // np.iinfo({{u.dtype|int}}).max
    """,
    "types": f"""
        {{b1|u1|i1|u4|i8|u8|(u / 3)|s}}.astype({TYPE})
        f8.astype({{bool|"f2"|"float32"|float|"<f4"|np.single|np.double|np.half}})
        {TYPE}({{1|-1|2.5|300|True|k}})
        x.astype({{int|np.int_|np.intp|np.uint8, "C"|float, copy=False|dtype="i2"}}).shape
        z = {{u1|i2|f4|b1}}.copy(); z {{+=|/=|*=|&=|//=}} {{2|0.5|i1|f8|b1|u1[:, None]}}; z
    """,
}

ARRAYS = {
    "patterns": """
        np.{hstack|vstack}({[x, u]|(v, k)|[v, x]|[1, 2.5]|[s, v]|[c, c]|x|[e, x]|[]|[u], dtype=int})
        np.{fliplr|flipud}({x|c|v|s|e|[[1, 2]]})
        np.tile({x|v|s|e|2|x.T}, {2|0|1|(2, 3)|(2, 1, 2)|()|-1})
        np.repeat({x|v|s|e|2|c.T}, {2|0|1}{|, 0|, -1|, axis=1})
        u.repeat({n|-1}, 1)
        np.diag({x|x.T|m|v|k|m[0]|e|v[:0]|v[:1]|x[:1, :1]|x[::-1, 1:]|c|s}{|, 1|, -2|, 4|, -7})
        z = v.copy(); t = np.{tile|repeat}(z, 1); t[0] = 5; z + t
    """,
    "ranges of values": """
        np.{ptp|nanmin|nanmax}({holes|x|u|h|m|i1|f4|f8[6:8]|s|e}{|, 0|, -1, keepdims=True|, (0, 1)})
    """,
    "clip": """
        np.clip({x|u|holes|m|s}, {0|None|-1|0.25|v}, {1|None|300|0.75|-5})
        x.clip({0|0, 1|min=0|max=v|})
        np.clip(x, {0|min=0|a_min=0, a_max=1|0, 1, max=2})
    """,
    "reductions": """
        np.{sum|prod|mean|var|std|min|max|argmin|argmax|any|all}({x|u|m|holes|e|s}, {None|0|-1})
        np.{nansum|nanmean|median|count_nonzero|cumsum}({x|u|m|holes|e|s|h}, axis={None|0|-1})
        c.{sum|mean|var|max|argmin|all}({None|1|(0, 2)|()|3|(0, 0)|[0]|1.0|True}, keepdims=True)
        np.{median|nanmean|nansum}(c, {None|(2, 0)|()}, keepdims={True|False})
        {u|k|m}.{sum|prod|cumsum}(dtype={np.uint8|int|np.float32|bool})
        {u|x|h}.{mean|var}(dtype={np.float32|float})
        np.{var|std}({u|x}, 0,  {ddof=1|ddof=4|ddof=0.5|correction=1|dtype=float})
        np.{sum|prod|min|max|argmax|cumsum|any}({b1|i1|u8|i8|f4|f4[:6]|f8[7:]|[1, 2]|3})
        h.{sum|mean|var|max}(1)
        {x|u|e}.{sum|prod|min|max}(0, initial={2|300})
        np.{sum|prod|mean|std|any|all|nansum|nanmean|max}({holes|u}, {None|1}, where={m|m[0]|u})
        {x|u}.{min|max}(1, where=m, initial=1)
    """,
    "norms": """
        np.linalg.norm({v|k|x|u|c|s|e|h}, {None|1|0|-1|3|np.inf|-np.inf|"fro"})
        np.linalg.norm(c, {None|1|-1|np.inf|"fro"}, {0|-1|(0, 2)|(2, 1)}, keepdims={True|False})
        np.linalg.norm({x|e}, {2|0.5|np.inf|-np.inf}, axis=0)
    """,
    "quantiles": """
        np.quantile({x|u|holes|s|m}, {0|1|0.3|[0.1, 0.9]|[0, 1]|v|v[0]|x[:0, 0]|1.5}, {None|0})
        np.percentile({x|u|k}, {0|50|12.5|(5, 95)|np.float32(30)|float(v[0])|-1|[[1], [2]]})
        np.quantile(c, {0.5|[0.2, 0.7]|c[0] * 0 + 0.4|c * 0}, {(0, 2)|1}, keepdims=True)
        np.quantile({u|holes}, {0.375|v}, 1, method={"lower"|"higher"|"nearest"|"midpoint"|"x"})
    """,
    "differences": """
        np.diff({x|u|m|e|s}, {0|1|2|7|-1}, {0|-1})
        np.diff({x|u}, {1|2}, axis={0|1}, {prepend|append}={0|0.5|x[:1]|u[:, :2]})
        np.diff(v, prepend={v[0]|[1, 2]}, append=9)
    """,
    "order": f"""
        np.sort({{b1|u1|i1|u2|i2|u4|i4|u8|i8|f2|f4|f8|-f4|e|s}})
        np.argsort({EDGES}, stable=True)
        np.argsort({{u // 64|-holes|e|s}}, {{0|-1|None}}, "stable")[{{:|:2|-2:|::-1|...}}]
        np.sort(c, {{0|1|None|3}})[{{1|-1|1:3|..., -2:}}]
        z = x.copy(); z.sort({{|0|axis=-1|None}}); z
        x.argsort({{|0}})
        np.take_along_axis(x, {{u % 4|u[:1] % 4|k[None]|k|u|m|u[:0]}}, {{0|1|None|axis=-1}})
    """,
    "counts": """
        np.bincount({k % 4|m[0]|u[0]|k|v|u|u[0, :0]}, {None|v|k|x}, 256)
        np.histogram({x|u|holes|m|e|s}, {1|4}, {(0, 1)|(-1.5, 200)|(1, 1)|(2, 1)})[{0|1}]
        np.histogram({x|u}, bins=5, range={(x.min(), x.max())|[u.min(), u.max()]|v[:2]})[{0|1}]
        np.histogram({x|u|holes|e}, {[0, 1]|[-1, 0, 0, 0.5, 99]|np.arange(257)|k|u})[{0|1}]
        np.histogram(x, {3|[-1, 0, 2]}, (-1, 1), {density=True|weights=u|weights=holes[0]})[0]
        np.histogram(x, {0|-1|2.5|3}, range=(0, {1|np.inf}), weights=x, density=True)[0]
    """,
    "shapes": """
        {c|c.T|c[::-1]}.reshape({-1|6, 10|(5, -1, 2)|[60]|7, -1|-1, -1|2, 3|})
        {e|s}.reshape({-1|0, 7|5, -1|0, -1|()|1, 1})
        np.reshape(c, {(6, 10)|-1}, order={"C"|"F"})
        {c|s|e}.{ravel|flatten|copy}({|"C"|"F"})
        c.transpose({|1, 0, 2|(2, 0, 1)|[-1, 0, 1]|0, 1|0, 0, 1|None})
        np.{transpose|ravel|flip|squeeze|copy|shape|ndim|size}({c|v|e|[[1, 2]]})
        np.flip(c, {0|-1|(0, 2)|3})
        np.{moveaxis|swapaxes}(c, {0|-1}, {1|2})
        np.{expand_dims|squeeze}(c[:1], {0|-1|(0, 2)})
        {s|v[:1]|v}.item()
    """,
    "joins": """
        np.{concatenate|stack}({[x, u]|(x,)|[x, e]|[x, v]|c|[v, k, v]|[1, 2]|[]}, {0|1|-1|None})
        np.{concatenate|stack}([u, m], dtype={np.float32|int|bool})
        np.concatenate([[1], k, (2.5, 3)])
        np.roll({c|e|s}, {1|-7|0|k[0]|(1, 2)|2**62}, {None|0|-1|(0, 1)|(1, 1)})
    """,
    "padding": """
        np.pad({x|u|v|x[:1]|e}, {1|(0, 9)|[(1, 2), (7, 0)]|((2,), (1,))|0|-1|(1, 2, 3)}, MODE)
        np.pad({x|u}, (1, 2), constant_values={7|(1, 2)|((1, 2), (3, 4))|2.5|x.max()})
        np.pad(x, 1, {"edge", constant_values=1|"reflect", reflect_type="even"|"other"})
        np.pad({x|u}, (3, 2), "linear_ramp", end_values={5|(1, 2)})
        np.pad(x, 2, {"mean"|"maximum"}, stat_length={2|(1, 9)})
    """.replace(
        "MODE",
        '{"constant"|"edge"|"wrap"|"reflect"|"symmetric"|"maximum"|"minimum"|"mean"|"median"}',
    ),
    "new arrays": """
        np.{array|asarray}({1|[]|[[1, 2.5]]|[True]|[v, k]|[s, 1]|[[1], [2, 3]]|range(3)|[2**63]})
        np.array({[1, 2]|[1.5]|[-1]|u|n}, {np.uint8|dtype=float|bool|ndmin=2|order="C"})
        np.{zeros|ones}({3|(2, 0)|()|x.shape|[n, 2]|k[0] * 0 - 1|2.5}, {None|int|bool|x.dtype})
        np.{zeros|ones}(2, {3|order="C"})
        np.full((2, 5), {1|2.5|True|v|x.max()|[1, 2]|300}, {None|np.uint8|"f4"})
        np.{zeros_like|ones_like}({x|s|2|[1.5]|e}, {None|int|shape=(2, 1)|order="K"})
        np.full_like({u|x}, {2.5|v})
        np.arange({5|0|-1|2, 9|9, 2, -3|0.5, 3|0, 1, 0.1|1, 2, 0|stop=3|np.uint8(4)|3, step=2})
        np.arange({5|1, 7, 2|0.5, 4}, dtype={np.float32|np.uint8|int})
        np.linspace({0|-1.5|v|s}, {1|x.max()}, {0|1|5|-1}, {True|False})
        np.linspace(0, {9|v}, {|4, dtype=int|num=3, dtype="f4"|3, axis=-1})
        np.linspace(0, 9, {4|1}, retstep=True)[{0|1}]
        np.eye({3|0|2, 4|3, k=-1|2, 3, 1, int|2, dtype=bool|-1})
        np.meshgrid(v, k[:2], indexing={"xy"|"ij"})[{0|1}]
    """,
    "products": """
        {x|u|m|v|k|c|e|s|h} @ {x.T|u.T|m.T|v|k|c.transpose(0, 2, 1)|e.T|x|2}
        np.{dot|matmul|outer}({x|v|2}, {v|u.T})
        e.T @ e
    """,
    "indexes": """
        c[{0|-3|3|:|1:|::-1|-9:9|2:0:-2|1:1|None|...|k|[0, 2]|[]|k[0]}, {1|::-3|None|...|k[:1]}]
        c[{1|:|k}, {:|None|2}, {k|-1|4:0:-3|[[0], [1]]}]
        {v|s|e}[{()|...|None|0|:|0, 0|1.0|::0|v|[5]|u|u % 5|:n|k[:0]|2**70|:2**70|(0, 1),}]
        v[{i1|u8|i8|range(2)|np.uint8(1)|int(k[1])|np.array(2)}]
    """,
    "assignments": """
        z = x.copy(); z[{0|-1, 2|:, 1|::-2|...|None|k|:, k|k[0]|k, k|4|1:1}] {=|*=} {2|v|x[0, 0]}; z
        z = u.copy(); z[{0|0, 0|m}] {=|+=} {2.5|300|-1|True|np.int64(7)|[1]|float(v[0])}; z
        z = c.copy(); z[{c > 0|:, m|..., m[0]|m[0, :3]|1, m|:, m[:, 0], 2|m|True}] {=|-=} 7; z
        z = c.copy(); z[{k[:2], :, k[:2]|1, :, k[:2]|:, [[0], [1]], 0}] = c[0, :2, :1]; z
        z = v.copy(); z[1:] {=|+=} z[:-1]; z
        z = np.array(s); z[{...|()|0|z > 0}] = 4; z
    """,
}


def test_items_on_each_back_end(kiln):
    formulas = expand(ITEMS_ON_EACH_BACK_END)
    assert_no_differences(differences(kiln, formulas, INPUTS, assert_same_items))


def test_arrays_on_each_back_end(kiln):
    assert_no_differences(differences(kiln, expand(ON_EACH_BACK_END), INPUTS))


@pytest.mark.parametrize("name", ITEMS)
def test_item_by_item(front, name):
    assert_no_differences(differences(front, expand(ITEMS[name]), INPUTS, assert_same_items))


@pytest.mark.parametrize("name", ARRAYS)
def test_whole_arrays(front, name):
    assert_no_differences(differences(front, expand(ARRAYS[name]), INPUTS))


def test_shapes_and_types_of_random_arrays(front):
    table = """
        rng.{random|standard_normal}({|3|(2, 0)|()|-1|x.shape, np.float32|2, int|size=None})
        rng.{uniform|normal|lognormal}({|1, 2|v, 2|0, v[:, None], (5, 2)|v, 2, 3|1, -1|size=n})
        rng.uniform(0, np.inf)
        rng.integers({5|0|2, 9, 3|3, 3|3, 3, endpoint=True|k, 9|k, 9, (2, 5)|k, 9, 2|n, size=()})
        rng.integers({0, 2|0, 256|0, 257|-1, 2}, {4|None}, {np.uint8|np.uint64|bool|int|float})
        rng.poisson({|2.5|u|v, (2, 5)|v, 2|-1|np.nan|lam=3, size=()})
        x * rng.{random|normal|poisson}()
    """
    formulas = [f"rng = np.random.default_rng()\nnp.zeros_like({line})" for line in expand(table)]
    assert_no_differences(differences(front, formulas, INPUTS))


@pytest.mark.parametrize("code", ["u1", "i1", "u2", "i2", "u4", "i4"])
def test_integer_division_is_exact(kiln, rng, code):
    low, high = np.iinfo(code).min, np.iinfo(code).max
    edges = np.add.outer([low, 0, high // 3, high // 2], np.arange(-64, 64)).ravel()
    x = np.concatenate([edges, rng.integers(low, high, 200)]).astype(code)
    agrees(kiln, '{"quotient": x[:, None] // x, "rest": x[:, None] % x}', x=x)


@pytest.mark.parametrize("bits", [3, 31, 50, 51, 54, 63])
def test_int64_division_is_exact(kiln, rng, bits):
    x = rng.integers(-(2**bits), 2**bits, 300)
    x[:2] = -(2**bits), 2**bits - 1
    y = np.concatenate([x[x != 0], [-7, -2, -1, 1, 2, 3]])[:, None]
    agrees(kiln, '{"quotient": x // y, "rest": x % y, "by_zero": x // (y - y)}', x=x, y=y)


def test_indexes_that_are_partly_consecutive(kiln, rng):
    order = np.arange(1500)
    order[[70, 71]] = 71, 70
    formula = """{
        "swapped": x[:, order], "rows": x[[3, 3, 0]], "columns": x.T[order],
        "flipped": x[:, ::-1][[1, 2]],
        "rolled": np.roll(x, (1, 100), (0, 1)), "padded": np.pad(x, 70, "reflect"),
    }"""
    for code in "u1", "f2", "f8":
        agrees(kiln, formula, x=rng.integers(0, 256, (5, 1500)).astype(code), order=order)


def test_random_integers_are_even(front):
    formula = '{"open": rng.integers(-2, 4, n) + 2, "closed": rng.integers(5, size=n, endpoint=1)}'
    for draws in outputs_of(send(front, formula, n=20000, seed=1)).values():
        counts = np.bincount(draws)
        assert len(counts) == 6 and stats.chisquare(counts).pvalue > 1e-4


def test_distributions(kiln):
    continuous = {
        "rng.random(n)": stats.uniform(),
        "rng.random(n, np.float32)": stats.uniform(),
        "rng.uniform(-2, 5, n)": stats.uniform(-2, 7),
        "rng.standard_normal(n, np.float32)": stats.norm(),
        "rng.normal(np.full(n, 3), 2)": stats.norm(3, 2),
        "rng.lognormal(1, 0.5, n)": stats.lognorm(0.5, scale=np.e),
    }
    outputs = [f'"{number}": {call}' for number, call in enumerate(continuous)]
    formula = f'{{{", ".join(outputs)}, "counts": rng.poisson([0, 0.5, 40], (n, 3))}}'
    draws = outputs_of(send(kiln, formula, n=20000, seed=1))
    for number, (call, distribution) in enumerate(continuous.items()):
        assert stats.kstest(draws[str(number)], distribution.cdf).pvalue > 1e-4, call
    assert abs(np.corrcoef(draws["0"], draws["2"])[0, 1]) < 0.03
    for moment in draws["counts"].mean(0), draws["counts"].var(0):
        np.testing.assert_allclose(moment, [0, 0.5, 40], rtol=0.06)
