"""Vectors, SciPy's functions, NumPy's further draws and inputs in Monte Carlo formulas."""

import math
import random

import numpy as np
import pytest
from scipy import special, stats

from tests.harness import model, npy
from tests.service.test_formula import SEEDS, assert_compiles, kernel_text

NUMPY = {**vars(np), **vars(special), "np": np, "sum": sum, "min": min, "max": max}
PROGRAMS = [
    "y = -x * 2 + 1 / (x + 3) ** 2\n[mean(y), sum(y > 0.1), max(y), min(abs(y)), y[-1], y @ x]",
    "y = cumsum(sort(x))[::-1]\n[y[0], y[1], y[n // 2], sum(y[1:] - y[:-1]), mean(y[::2])]",
    "y = x - mean(x)\ns = sqrt(mean(y * y))\n[max(y / s), s, np.max(y), np.min(y), np.prod(y + 1)]",
    "y = where(x > 0, clip(x, 0.2, 0.7), sign(x)) + maximum(x, x * x) - minimum(0.3, x)\n[sum(y)]",
    "y = interp(x, [-0.5, 0, 0.1, 0.6], [1, 5, 2, 3])\n[y @ y, interp(0.05, sort(x), x)]",
    "y = array(x)\nfor k in range(40):\n    y += 0.01 * y * x\n    y[k % n] = 0.5\n[sum(y), y[1]]",
    "y = x * 2\ny = y + x\na = sum(y)\ny = y * a\ny = y[::-1] - y\n[y[0], sum(y * x), a]",
    "t = 0\ny = x + 1\nfor i in range(n):\n    if i % 3: t += y[i] * x[i - 1]\n[t, max(y)]",
    "y = x + 1\nfor i in range(n):\n    if y[i] > 1.5: y[i] = 0\nw = y * 2\n[sum(w), w[2]]",
    "y = x + 1\nfor i in range(n): y[i] += y[i - 1]\n[sum(y * y)]",
    "y = x + 1\nt = 0\nfor v in y:\n    t += v\n    if v > 1.5: break\n[t, sum(y), any(y > 9)]",
    "def f(v, k): return v * k if k > 0 else -v\n[sum(f(x, x[1]) + f(x, -x[1]))]",
    "m = array([[i - 2 * j for j in range(n)] for i in range(3)])\n"
    "[sum(m @ x), (x[:3] @ m)[2], m[1, 2], sum(m[:, 1]), np.sum(m * x), (m[1:] @ x)[0]]",
    "m = array([[1, i] for i in range(n)])\n[sum((m @ x[:2] - x) ** 2)]",
    "y = linspace(x[0], 2, n) * arange(1, n + 1) + array([3])\n[sum(y), y[-1], np.pi]",
    "[sum(np.arctan2(x, 2) + np.power(2, x) + np.hypot(x, 1)), np.dot([1, 2], np.exp([0, 1]))]",
]


def assert_within_errors(answer, truth):
    miss = np.abs(np.array(answer["mean"]) - truth)
    assert np.all(miss <= 5 * np.array(answer["std_error"]) + 1e-12 * np.abs(truth)), answer


@pytest.mark.parametrize("n", [5, 24, 100])
@pytest.mark.parametrize("hidden", ["0", "uniform() * 0"], ids=["folded", "at run time"])
def test_vectors_mean_what_numpy_means(kiln, hidden, n):
    for program in PROGRAMS:
        body, _, last = f"n = {n}\nx = sin(arange(n) * 1.7 + z)\n{program}".rpartition("\n")
        names = {**NUMPY, "z": 0}
        exec(body, names)
        expected = [float(value) for value in eval(last, names)]
        answer = kiln.estimate(f"z = {hidden}\n{body}\n{last}", samples=2)
        assert answer["mean"] == pytest.approx(expected, rel=1e-11, abs=1e-12), program


STATEMENTS = [
    "{a} = sin({b} + {c} * {s})",
    "{a} = cumsum({b}) / n",
    "{a} = sort({b}) - {c}[::-1]",
    "{a} = where({b} > {s}, {c}, {a} / 2)",
    "{a} += cos({b})",
    "{a}[{k}] = {s}",
    "{s} = mean({a} * {b})",
    "{s} = max({a}) - {t} / 2",
    "{s} = sin({a}[{k}] + {t})",
    "{s} = {a}[int(abs({t}) * 0)] + min({b})",
    "for i in range(n): {a}[i] = {b}[i] + {s} / 2",
    "for i in range(n): {a}[i] = sin({b}[i - 1] + {c}[i])",
    "for v in {a} * 2: {s} = sin({s}) / 2 + v",
    "for v in {a} * 2:\n    if v > {t}: break\n    {s} += v / n",
    "for i in range(n):\n    if {b}[i] > 0.1: continue\n    {a}[i] = {c}[i] * {s}",
    "for _ in range(40): {a} = sin({b} / 2 + mean({c}) / 3) / 2",
    "if {s} > 0.1: {a} = {b} * {c}",
]


def test_joined_loops_agree_with_numpy(kiln):
    """Random sequences of statements try the compiler's rules for which loops it may join."""
    for seed in range(SEEDS // 30 if kiln.backend == "cuda" else SEEDS):
        pick = random.Random(seed).choice
        lines = [f"n = {pick([7, 20, 70])}; s = t = z + 0.3"]
        lines += [f"{name} = sin(arange(n) * {i + 1.3} + z)" for i, name in enumerate("abc")]
        for _ in range(8):
            names = {key: pick("abc") for key in "abc"} | {key: pick("st") for key in "st"}
            lines.append(pick(STATEMENTS).format(**names, k=pick([0, 3, -1])))
        body, last = "\n".join(lines), "[s, t, a @ b, sum(c * arange(n))]"
        names = {**NUMPY, "z": 0}
        exec(body, names)
        answer = kiln.estimate(f"z = {pick(['0', 'uniform() * 0'])}\n{body}\n{last}", samples=2)
        assert answer["mean"] == pytest.approx(eval(last, names), rel=1e-8, abs=1e-8), body


@pytest.mark.parametrize("hidden", ["0", "uniform() * 0"], ids=["folded", "at run time"])
@pytest.mark.parametrize(
    "call,points",
    [
        ("ndtr(x)", np.linspace(-37, 9, 200)),
        ("ndtri(x)", [*np.logspace(-307, -0.01, 300), 0.5, 0.5 + 1e-15, 0.25, 0.3, 1 - 1e-16]),
        ("erfinv(x)", [*np.logspace(-300, -0.1, 50), *(np.logspace(-16, 0, 99) - 1)]),
        *[
            (f"stdtr({df}, x)", [*np.linspace(-35, 6, 150), 0, 1e-3, -1e3 if df < 200 else 1])
            for df in (0.1, 1, 3.5, 99, 101, 19_000, 21_000, 1e9)
        ],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_special_functions_far_into_their_tails(kiln, call, points, hidden):
    answer = kiln.estimate(f"x = x + {hidden}\n{call}", x=list(map(float, points)), samples=2)
    np.testing.assert_allclose(answer["mean"], eval(call, {**NUMPY, "x": np.array(points)}), 1e-11)


def test_special_functions_at_their_ends(kiln):
    formula = (
        "[ndtri(0) == -inf, erfinv(1) == inf, stdtr(2, -inf), stdtr(inf, 0), ndtri(2) != ndtri(2)]"
    )
    assert kiln.estimate(formula, samples=2)["mean"] == [1, 1, 0, 0.5, 1]


LAWS = {
    "weibull(1.5)": stats.weibull_min(1.5),
    "gumbel(1, 2)": stats.gumbel_r(1, 2),
    "laplace(1, 2)": stats.laplace(1, 2),
    "pareto(3)": stats.lomax(3),
    "chisquare(3)": stats.chi2(3),
    "geometric(0.2)": stats.geom(0.2),
    "negative_binomial(2.5, 0.4)": stats.nbinom(2.5, 0.4),
    "truncated_normal(1, 2, -1, inf)": stats.truncnorm(-1, np.inf, 1, 2),
    "truncated_normal(0, 1, -inf, -50)": stats.truncnorm(-np.inf, -50),
    "truncated_normal(0, 1, 8, 9)": stats.truncnorm(8, 9),
    "choice([0, 1, 2], p=[0.25, 0.5, 0.25])": stats.binom(2, 0.5),
    "choice(3 - arange(3), p=array([0.25, 0.5, 0.25]) + 0 * uniform())": stats.binom(2, 0.5, 1),
    "choice(range(30), p=arange(30) / 435)": stats.rv_discrete(
        values=(range(30), np.arange(30) / 435)
    ),
}


@pytest.mark.parametrize(
    "method,dtype", [("plain", "float32"), ("sobol", "float64"), ("vegas", "float64")]
)
@pytest.mark.parametrize("draw", LAWS)
def test_draws_have_scipys_distributions(kiln, draw, method, dtype):
    points = LAWS[draw].ppf([0.02, 0.3, 0.7, 0.98])
    answer = kiln.estimate(f"{draw} <= x", x=points.tolist(), method=method, dtype=dtype)
    assert_within_errors(answer, LAWS[draw].cdf(points))


@pytest.mark.parametrize(
    "event,chance",
    [
        ("weibull(1.5) < 1e-14", 1e-21),
        ("weibull(1.5) > 12", math.exp(-(12**1.5))),
        ("gumbel() > 45", math.exp(-45)),
        ("laplace() > 45", math.exp(-45) / 2),
        ("pareto(3) > 9999", 1e-12),
        ("chisquare(3) > 60", stats.chi2(3).sf(60)),
        ("geometric(0.2) > 120", 0.8**120),
        ("negative_binomial(2.5, 0.4) > 50", stats.nbinom(2.5, 0.4).sf(50)),
        ("truncated_normal(0, 1, 2, inf) > 8", special.ndtr(-8) / special.ndtr(-2)),
        ("choice([0, 1, 0], p=[0.5, 1e-9, 0.5])", 1e-9),
        ("sum(normal(size=25)) > 30", special.ndtr(-6)),
        ("brownian(linspace(0, 4, 40))[-1] > 12", special.ndtr(-6)),
    ],
)
def test_rare_reaches_the_tails_of_draws(kiln, event, chance):
    answer = kiln.estimate(event, method="rare", samples=2e5)
    assert_within_errors(answer, chance)
    assert answer["std_error"] < 0.1 * chance


@pytest.mark.parametrize("rank", [1, 3, 20])
def test_correlated_draws_of_any_rank(kiln, rank):
    factor = np.random.default_rng(rank).normal(size=(20, rank)) * np.logspace(-4, 4, 20)[:, None]
    if rank < 20:
        factor[1], factor[5] = 2 * factor[0], 0
    else:
        factor += 9 * np.diag(np.logspace(-4, 4, 20))
    cov = factor @ factor.T
    formula = "x = multivariate_normal(arange(20), cov) - arange(20)\n[a * b for a in x for b in x]"
    answer = kiln.estimate(formula, cov=cov.tolist(), method="sobol", samples=2**15)
    assert_within_errors(answer, cov.ravel())


@pytest.mark.parametrize("method", ["plain", "sobol"])
@pytest.mark.parametrize("steps", [1, 2, 3, 4, 20])
def test_a_brownian_path_has_its_covariance(kiln, steps, method):
    times = np.arange(1, steps + 1) ** 2 / 10
    formula = "w = brownian(t)\n[a * b for a in w for b in w]"
    answer = kiln.estimate(formula, t=times.tolist(), method=method, samples=2**15)
    assert_within_errors(answer, np.minimum.outer(times, times).ravel())


def test_a_brownian_path_suits_sobol(kiln):
    formula = "max(mean(exp(0.2 * brownian(linspace(1 / 64, 1, 64)))) - 1, 0)"
    plain, sobol = (kiln.estimate(formula, method=m, samples=2**17) for m in ("plain", "sobol"))
    assert sobol["std_error"] < plain["std_error"] / 20


def test_a_chain_of_vectors_is_one_loop_that_holds_no_constant():
    fields = {**model("asian")[0], "method": "sobol"}
    text = kernel_text(**fields)
    assert text.count(b"for (") == 1 and b"[252];" not in text
    fields["constants"].update(sigma=3, r=0)
    assert kernel_text(**fields) == text


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_nvrtc_compiles_the_functions_and_draws(dtype):
    formula = (
        f"x = sort(array([{', '.join(LAWS)}]))\ny = sort(normal(size=40))\n"
        "sum(ndtr(x) + ndtri(x) + erfinv(x) + stdtr(x, x) + interp(x, y, y)) + choice(arange(99))"
    )
    assert_compiles("sm_90", formula=formula, dtype=dtype)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
def test_long_inputs(kiln, dtype):
    data = (np.random.default_rng(1).normal(size=(50_000, 2)) * 100).astype(dtype)
    x, y = data.astype(float).T
    kiln.call("PUT", "/v1/arrays/column", npy(data[:, 0].copy())).ok(201)
    kept = {"ref": "column"}
    assert_within_errors(kiln.estimate("choice(x) ** 2", x=kept), np.mean(x * x))
    formula = (
        "x = x - mean(x)\nrow = choice(m)\n"
        "[choice(x) ** 2, row[0] * row[1], max(m[:, 1]), sort(x)[7], m[-1, 1] * k, len(m)]"
    )
    answer = kiln.form("montecarlo", formula=formula, x=kept, m=data, k=2, samples=1e4, seed=1)
    truth = [x.var(), np.mean(x * y), y.max(), np.sort(x)[7] - x.mean(), y[-1] * 2, len(x)]
    assert_within_errors(answer.ok().json(), truth)
    formula = "mean(choice(x, size=len(x)) - x * normal())"
    assert_within_errors(kiln.estimate(formula, x=kept, samples=200), x.mean())
    kiln.call("DELETE", "/v1/arrays/column").ok(204)


@pytest.mark.parametrize("formula", ["x[3]", "sum(x[0.5:])", "x[::0.5]", "array([x, x])[:, 7]"])
def test_an_index_outside_an_input_fails(front, formula):
    front.post("montecarlo", {"formula": formula, "x": [1, 2, 3]}).ok(422)


def test_inputs_by_any_name(front):
    fields = {"e": 2, "mean": b"1\n3\n", "inputs.seed": True, "samples": 2}
    answer = front.form("montecarlo", formula="e * np.mean(mean) + seed", **fields)
    assert answer.ok().json()["mean"] == 5


@pytest.mark.parametrize(
    "formula", ["normal()", "1  # x", "x = 1\nx", "def f(x): return x\nf(1)", "[x for x in [1]]"]
)
def test_an_input_must_be_read(front, formula):
    front.post("montecarlo", {"formula": formula, "x": 1}).problem(400, "unknown_field", field="x")


def test_a_name_is_an_input_or_a_constant(front):
    request = {"formula": "x", "x": 1, "constants": {"x": 2}}
    front.post("montecarlo", request).problem(400, "invalid_field", field="x")


@pytest.mark.parametrize(
    "formula,says",
    [
        ("x + normal(size=4)", "3 and 4"),
        ("normal(x, size=4)", "4 and 3"),
        ("x[0] = 1; 1", "input `x`"),
        ("x += 1; 1", "input `x`"),
        ("y = x; y *= 2; 1", "same vector"),
        ("y = x * 2; z = y[1:]; z[0] = 1; 1", "same vector"),
        ("x[x > 1]", "where("),
        ("max(x, 0)", "maximum"),
        ("1 if x > 0 else 0", "any"),
        ("[1, 2] - x[0]", "array("),
        ("exp([1, x[0]])", "array("),
        ("[1, 2] * 0.5 + x", "array("),
        ("x @ [1, 2]", "3 items"),
        ("array([x, [1]])", "one length"),
        ("normal(size=poisson(x[0]))", "depends on a draw"),
        ("normal(size=x[0] / 2)", "whole number"),
        ("multivariate_normal(x[:2], [[1, 2], [2, 1]])", "semidefinite"),
        ("multivariate_normal(x[:2], [[1, 0.5], [0, 1]])", "symmetric"),
        ("multivariate_normal(x[:1], [[uniform()]])", "draw"),
        ("brownian(x[::-1])", "rise"),
        ("interp(1, -x, x)", "rise"),
        ("choice(x, p=x)", "sum to 1"),
        ("sum(choice(x, size=2, replace=False))", "use a loop"),
        ("np.max(x[0] * normal(), 0)", "np.maximum"),
        ("choice(x, p=[1])", "3 items and 1"),
        ("cumprod(x)", "cumsum(log"),
        ("len(set(x))", "sort(x)"),
        ("np.zeros(x)", "[0] * n"),
        ("mean(arange(1e9)) + x", "beforehand"),
        ("for v in x: x = x + v\n1", "array("),
        ("np.max(x, 0)", "1 argument"),
        ("y = normal(size=10**6); y[-1] + x", "over 16384"),
    ],
)
def test_refusals_advise(front, formula, says):
    front.post("montecarlo", {"formula": formula, "x": [1, 2, 3]}).problem(
        422, "formula_error", says, line=1
    )


@pytest.mark.parametrize("count", [7, 4097, 50_000])
def test_a_choice_that_can_be_steered_has_all_the_items(kiln, rng, count):
    data = rng.lognormal(size=count)
    formula = "x = choice(data)\n[x, x * x, data[0]]"
    answer = kiln.estimate(formula, data=data.tolist(), method="sobol", samples=2**22)
    assert answer["mean"] == pytest.approx([data.mean(), np.mean(data**2), data[0]], rel=0.02)


def test_a_choice_from_a_row_that_does_not_exist_fails(kiln):
    request = {"formula": "choice(m[1000000000])", "constants": {"m": [[1, 2, 3]]}}
    assert kiln.post("montecarlo", request).status in (400, 422)
    assert kiln.works()


def test_far_statistics_of_resampled_data_are_not_called_periodic(kiln):
    data = np.random.default_rng(2).standard_t(3, 10**6)
    formula = "x = choice(d)\n[Quantile(x, 0.999), TailMean(x, 0.999), TailMean(x, 0.99999)]"
    answer = kiln.estimate(formula, d=kiln.keep("heavy", data), method="auto", seed=0)
    assert "periodic" not in str(answer["warnings"])
    assert abs(answer["mean"][1] - np.sort(data)[-1000:].mean()) < 5 * answer["std_error"][1]


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_a_short_sort_puts_nan_last(kiln, count):
    for place in range(count):
        items = [f"u + {-i}" if i != place else "sqrt(-u)" for i in range(count)]
        formula = f"u = uniform(); x = sort([{', '.join(items)}]) - u\n"
        answer = kiln.estimate(formula + f"[x[i] for i in range({count - 1})]", samples=100)
        assert answer["mean"] == pytest.approx(sorted(-i for i in range(count) if i != place))
