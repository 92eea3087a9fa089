"""E, Var, Quantile and the other statistics of a Monte Carlo formula."""

import math

import numpy as np
import pytest
from scipy import stats

from tests.battery import gaps, statistics
from tests.service.test_formula import assert_compiles, kernel_text

PROBLEMS = {problem.name: problem for problem in statistics.PROBLEMS}
NEED_STEERING = [name for name in PROBLEMS if "a far " in name or "rare event" in name]
INFINITE = [name for name in PROBLEMS if "infinite" in name]
ORDINARY = [name for name in PROBLEMS if name not in NEED_STEERING + INFINITE]
METHODS = ["plain", "sobol", "vegas", "rare", "auto"]
EVERY_KIND = """x = lognormal()
{"q": Quantile(x, [0.1, 0.999]), "t": TailMean(x, 0.9), "s": Std(x), "c": E(x, given=x > 1),
 "h": Histogram(x, 0, 4, 80), "x": x}"""


def codes(answer):
    return [(warning["code"], warning.get("output")) for warning in answer["warnings"]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ORDINARY)
def test_known_values(kiln, name, method):
    answer = kiln.estimate(PROBLEMS[name].formula, method=method, samples=150_001)
    assert not any(verdict.wrong for verdict in PROBLEMS[name].judge(answer)), answer
    assert np.all(np.array(answer["std_error"]) < 0.3 * np.maximum(np.abs(answer["mean"]), 0.1))
    assert answer["samples"] == 150_001 if method == "plain" else answer["samples"] <= 150_001


@pytest.mark.parametrize("name", NEED_STEERING)
def test_auto_steers_towards_a_far_tail(kiln, name):
    answer = kiln.estimate(PROBLEMS[name].formula, method="auto", samples=3e5)
    assert not any(v.wrong or v.warned for v in PROBLEMS[name].judge(answer)), answer
    assert answer["method"] == "rare"
    assert np.all(np.array(answer["std_error"]) < 0.01 * np.abs(answer["mean"]))


@pytest.mark.parametrize("name", INFINITE)
def test_an_infinite_statistic_is_called_so(kiln, name):
    assert ("heavy_tail", None) in codes(kiln.estimate(PROBLEMS[name].formula))


def test_a_tail_mean_across_a_jump_has_the_error_of_the_jumps_share(kiln):
    formula = "TailMean(100 * (uniform() < 0.008), 0.99)"
    for seed in range(20):
        answer = kiln.estimate(formula, method="auto", samples=2e4, seed=seed)
        assert abs(answer["mean"] - 80) < 4.5 * answer["std_error"], answer


@pytest.mark.parametrize("samples", [200, 500])
def test_a_short_run_is_not_taken_for_a_heavy_tail(kiln, samples):
    for seed in range(5):
        answer = kiln.estimate("Std(normal())", method="auto", samples=samples, seed=seed)
        assert ("heavy_tail", None) not in codes(answer)


@pytest.mark.parametrize("method", ["plain", "sobol", "rare"])
def test_error_bars_are_neither_narrow_nor_wide(kiln, method):
    formula = (
        "x = normal() + normal()\n[Quantile(x, 0.95), TailMean(x, 0.95), Std(x), E(x, given=x > 0)]"
    )
    exact = math.sqrt(2) * np.array([*statistics.normal_tail(0.05), 1, math.sqrt(2 / math.pi)])
    answers = [kiln.estimate(formula, method=method, samples=1e4, seed=seed) for seed in range(80)]
    scores = np.array([(answer["mean"] - exact) / answer["std_error"] for answer in answers])
    spreads = np.sqrt(np.mean(scores**2, axis=0))
    assert np.all((spreads > 0.6) & (spreads < 1.35)), spreads


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("samples", [3, 100, 300_001])
@pytest.mark.parametrize("share", [0.07, 0.5, 0.99])
def test_a_quantile_is_the_least_sample_with_its_share(kiln, share, samples, dtype):
    fields = {"samples": samples, "dtype": dtype}
    formula = "x = lognormal(0, 3)\n[Quantile(x, p), TailMean(x, p)]"
    quantile, tail_mean = kiln.estimate(formula, constants={"p": share}, **fields)["mean"]
    formula = "x = lognormal(0, 3)\n[x < q, x <= q, max(x - q, 0)]"
    below, at_most, excess = kiln.estimate(formula, constants={"q": quantile}, **fields)["mean"]
    assert below < share - 1e-12 <= at_most
    assert tail_mean == pytest.approx(
        quantile + excess / (1 - share), rel=1e-9 if dtype == "float64" else 1e-6
    )


def test_quantiles_of_counts_and_constants(kiln):
    answer = kiln.estimate("Quantile(poisson(4), [0.01, 0.5, 0.9])", method="auto")
    assert (answer["mean"], answer["std_error"], codes(answer)) == ([0, 4, 7], [0, 0, 0], [])
    answer = kiln.estimate("x = 0 * normal() - 0.1\n[Quantile(x, 0.3), TailMean(x, 0.7), Var(x)]")
    assert answer["mean"] == [-0.1, -0.1, 0]
    assert kiln.estimate("Quantile(integers(0, 2), 0.5)")["std_error"] > 0.25


def test_a_far_quantile_of_rare_values(kiln):
    answer = kiln.estimate("Quantile(1e6 * (uniform() < 1e-6), 1 - 1e-7)", method="auto")
    assert (answer["mean"], answer["std_error"], codes(answer)) == (1e6, 0, [])


def test_a_quantile_beside_a_huge_gap(kiln):
    formula = "u = uniform()\nQuantile(u if u < 0.5 else u + 1e12, 0.495)"
    assert kiln.estimate(formula)["mean"] == kiln.estimate("Quantile(uniform(), 0.495)")["mean"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("problem", gaps.PROBLEMS, ids=lambda problem: problem.name)
def test_a_quantiles_error_reaches_across_a_gap(kiln, problem, method):
    for seed in range(4):
        answer = kiln.estimate(problem.formula, method=method, samples=5e4, seed=seed)
        assert not any(verdict.wrong for verdict in problem.judge(answer)), answer


def test_a_quantile_beyond_the_samples_has_no_error_bar(kiln):
    answer = kiln.estimate("Quantile(normal(), 1 - 1e-9)", rel_error=0.1)
    assert (answer["std_error"], answer["stopped"]) == ("Infinity", "samples")
    assert ("few_effective_samples", None) in codes(answer)


def test_a_condition_that_no_sample_meets(kiln):
    answer = kiln.estimate('x = uniform()\n{"a": E(log(x - 5), given=x > 5), "b": x}')
    assert (answer["mean"]["a"], codes(answer)) == ("NaN", [("undefined", "a")])


def test_bins_are_closed_on_the_left(kiln):
    edges = np.linspace(-0.3, 0.7, 11)
    formula = "[Histogram(x, -0.3, 0.7, 10)[i % 10] for i, x in enumerate(edges)]"
    answer = kiln.estimate(formula, constants={"edges": list(edges)}, samples=2)
    assert answer["mean"] == [1] * 10 + [0]


def test_a_histogram_beside_over_holds_integrals(kiln):
    answer = kiln.estimate("Histogram(over(0, 3)**2, 0, 8, 2)")
    assert answer["mean"] == pytest.approx([2, math.sqrt(8) - 2], abs=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_many_outputs_agree_with_a_histogram(kiln, method):
    formula = """x = normal()
{"bins": Histogram(x, -2, 2, 256),
 "tests": [k / 64 - 2 <= x < (k + 1) / 64 - 2 for k in range(256)]}"""
    answer = kiln.estimate(formula, method=method, samples=40_001)
    for member in "mean", "std_error":
        assert answer[member]["bins"] == pytest.approx(answer[member]["tests"], rel=1e-6)
    exact = np.diff(stats.norm.cdf(np.linspace(-2, 2, 257)))
    assert np.all(np.abs(answer["mean"]["bins"] - exact) < 6 * np.sqrt(exact / 1e4))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_many_flags_agree_with_their_halves(kiln, method, dtype):
    """A GPU keeps flags in bytes, and counts them unless they have weights."""
    fields = {"method": method, "samples": 40_001, "dtype": dtype}
    formula = "x = normal()\n[(k / 64 - 2 <= x < k / 32 - 1) * {} for k in range(200)]"
    flags, halves = (kiln.estimate(formula.format(factor), **fields) for factor in (1, 0.5))
    for member in "mean", "std_error":
        assert flags[member] == pytest.approx(2 * np.array(halves[member]), rel=1e-5)


@pytest.mark.parametrize(
    ("lines", "last_mean"),
    [
        ("[x < 2 if k < 99 else 0.5 for k in range(100)]", 0.5),
        ("[(x < 2) * c for k in range(100)]", 300),
        ("[(x < 2) + (x < 3) for k in range(100)]", 2),
        ("y = over(0, 3)\n[x < y + 2 for k in range(100)]", 3),
        ("y = over(0, 1) if x < 0.5 else over(1, 1)\n[x < 2 for k in range(100)]", 0.5),
        ("r = [x < 2] * 100; a = b = 0\nfor k in range(100): r[k] = a; a = b; b = 0.25\nr", 0.25),
    ],
)
def test_outputs_that_only_look_like_flags_keep_their_values(kiln, lines, last_mean):
    answer = kiln.estimate(f"x = uniform()\n{lines}", constants={"c": 300})
    assert answer["mean"][-1] == pytest.approx(last_mean, rel=0.02)


@pytest.mark.parametrize("method", ["plain", "rare"])
def test_nvrtc_compiles_many_flags(method):
    request = {"formula": "x = normal()\n[x > k for k in range(100)]", "method": method}
    assert b"unsigned char OutputCell" in kernel_text(**request)
    assert_compiles("sm_90", **request)


def test_auto_only_counts_a_long_histogram_unless_a_tolerance_asks_for_more(kiln):
    formula = "Histogram(uniform(), 0, 1, 100)"
    assert kiln.estimate(formula, method="auto")["mean"] == kiln.estimate(formula)["mean"]
    assert kiln.estimate(formula, method="auto", abs_error=1e-4)["method"] == "sobol"


def test_statistics_pass_through_names_lists_and_functions(kiln):
    formula = """def skewness(x):
    return (E(x**3) - 3 * E(x) * Var(x) - E(x)**3) / Std(x)**3
x = exponential()
h = Histogram(x, 0, 100, 100)
shares = [E(x > k / 50) for k in range(70)]
a, b = E(x), Std(x)
{"skew": skewness(x), "all": sum(h), "last": shares[-1],
 "most": max(a, 2 * b), "if": E(x) if b > 0 and Var(x) > 0 else 0}"""
    expected = {"skew": 2, "all": 1, "last": math.exp(-69 / 50), "most": 2, "if": 1}
    assert kiln.estimate(formula)["mean"] == pytest.approx(expected, rel=0.05)


def test_statistics_as_vectors(kiln):
    formula = """x = uniform(size=20)
shares = array(Histogram(x[0], 0, 1, 100))
{"below": cumsum(shares)[24::25], "mean": mean(array([E(each) for each in x])),
 "most": max(array([E(x[0]), E(2 * x[0])])),
 "quantiles": 2 * array(Quantile(x[1], linspace(0.25, 0.75, 3)))}"""
    means = kiln.estimate(formula)["mean"]
    assert means["below"] == pytest.approx([0.25, 0.5, 0.75, 1], abs=0.01)
    assert means["mean"] == pytest.approx(0.5, abs=0.002)
    assert means["most"] == pytest.approx(1, abs=0.01)
    assert means["quantiles"] == pytest.approx([0.5, 1, 1.5], abs=0.02)


@pytest.mark.parametrize("method", METHODS[:-1])
@pytest.mark.parametrize("samples", [37, 30_011])
def test_many_outputs_agree_with_few(kiln, method, samples):
    fields = {"method": method, "samples": samples}
    many = kiln.estimate("x = normal(1e6)\n[x + k for k in range(99)]", **fields)
    one = kiln.estimate("normal(1e6)", **fields)
    tolerance = 1e-6 if method in ("plain", "sobol") else 6 * many["std_error"][0]
    expected = one["mean"] if method in ("plain", "sobol") else 1e6
    assert many["mean"] - np.arange(99) == pytest.approx(expected, abs=tolerance)
    if method in ("plain", "sobol"):
        assert many["std_error"] == pytest.approx([one["std_error"]] * 99, rel=1e-4)


def test_the_first_failure_among_many_outputs_is_named(kiln):
    fields = {"seed": 1, "method": "plain"}
    formulas = [
        "log(uniform() - 1e-3)",
        "u = uniform()\n[log(u - 1e-3 * (k == 70)) for k in range(99)]",
    ]
    one, many = (kiln.post("montecarlo", {"formula": each, **fields}) for each in formulas)
    many.problem(422, "sample_error", sample=one.json()["sample"])


@pytest.mark.parametrize(
    "result", ["E(z > 7, given=c)", "E(z < 7, given=c)", "E(c * (z > 7)) / E(c)", "Cov(c, z > 7)"]
)
def test_a_statistic_of_an_event_that_no_sample_had_says_so(kiln, result):
    answer = kiln.estimate(f"c = uniform() < 0.5; z = normal()\n{result}")
    assert ("no_variation", None) in codes(answer)


def test_lists_in_a_dict_and_their_warnings(kiln):
    answer = kiln.estimate('u = uniform()\n{"u": u, "pair": [u, 2], "flat": [1, 2]}')
    assert answer["mean"]["pair"] == [answer["mean"]["u"], 2]
    assert answer["ci95"]["flat"] == [[1, 1], [2, 2]]
    assert codes(answer) == [("no_variation", "pair"), ("no_variation", "flat")]


@pytest.mark.parametrize("method", METHODS)
def test_a_tolerance_is_met_with_the_same_bits(kiln, method):
    formula = "x = lognormal(0, 0.5)\n[Quantile(x, 0.95), TailMean(x, 0.95), E(x) / Std(x)]"
    first, second = (
        kiln.estimate(formula, method=method, rel_error=2e-3, samples=None) for _ in range(2)
    )
    assert first["stopped"] == "tolerance"
    assert np.all(np.array(first["std_error"]) <= 2e-3 * np.array(first["mean"]))
    assert first["history"] == second["history"]


def test_sobol_strata_do_not_hide_a_quantiles_error(kiln):
    for seed in range(60):
        answer = kiln.estimate(
            "Quantile(uniform(), 0.99)", method="sobol", samples=2**15, seed=seed
        )
        for entry in answer["history"]:
            assert abs(entry["mean"] - 0.99) < 5 * entry["std_error"], seed
        assert answer["std_error"] > 4e-5


def test_a_timeout_gives_a_quantile_within_its_error(kiln):
    kiln.estimate("Quantile(normal(), 0.9)")  # compiles the kernel
    answer = kiln.estimate("Quantile(normal(), 0.9)", samples=1e15, timeout=2)
    assert answer["stopped"] == "timeout"
    for entry in answer["history"]:
        assert abs(entry["mean"] - stats.norm.ppf(0.9)) < 5 * entry["std_error"] < 0.2


@pytest.mark.parametrize(
    ("statement", "says"),
    [
        ("x - E(x)", "cannot be combined"),
        ("E(E(x))", "inside another"),
        ("E(x, given=E(x) > 0)", "inside another"),
        ("E(x) if x > 0 else 0", "under a condition on draws"),
        ("m = E(x); m if x > 0 else 0", "cannot be combined"),
        ("x > 0 and Var(x)", "under a condition on draws"),
        ("sum(E(x) for _ in range(poisson(3)))", "under a condition on draws"),
        ("[E(x), Var(x)][integers(0, 2)]", "only after all samples"),
        ("[1, 2][E(x)]", "only after all samples"),
        ("[0] * E(x)", "only after all samples"),
        ("sort([E(x), Var(x)])", "only after all samples"),
        ("interp(E(x), [0, 1, 2], [0, 1, 4])", "only after all samples"),
        ("brownian([1, 1 + Var(x)])", "only after all samples"),
        ("poisson(E(x))", "tatistic"),
        ("normal(E(x))", "tatistic"),
        ("over(0, E(x))", "tatistic"),
        ("Std(over(0, 1))", "`over`"),
        ("Quantile(x, 1)", "between 0 and 1"),
        ("TailMean(x, uniform())", "must follow from"),
        ("Quantile(x)", "needs a value for `p`"),
        ("Var([x, x])", "one number"),
        ("Histogram(x, 1, 1, 4)", "`low` below `high`"),
        ("Histogram(x, 0, 1, 2.5)", "whole number"),
        ("sum(Histogram(x, 0, 1, 600) + Histogram(x, 1, 2, 600))", "over 1024 means"),
        ("Quantile(x, [k / 200 for k in range(1, 200)])", "128 quantiles"),
        ("Quantil(x, 0.5)", "`Quantile`"),
    ],
)
def test_refused(kiln, statement, says):
    reply = kiln.post("montecarlo", {"formula": f"x = normal()\n{statement}"})
    reply.problem(422, "formula_error", says, line=2)


@pytest.mark.parametrize("call", ["Quantile(x, 0.5)", "Histogram(x, 0, 1, 2)", "Std(x)"])
def test_a_value_that_is_not_a_number_fails(kiln, call):
    kiln.post("montecarlo", {"formula": f"x = log(normal())\n{call}"}).problem(422, "sample_error")


@pytest.mark.parametrize("method", METHODS[:-1])
def test_nvrtc_compiles_every_kind(method):
    assert_compiles("sm_75", formula=EVERY_KIND, method=method)
    assert_compiles("sm_80", formula="normal(size=99)", method=method)
    assert_compiles("sm_90", formula="Quantile(normal(), 0.99)", method=method, dtype="float32")
