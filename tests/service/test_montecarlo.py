"""The methods, the draws, stopping, and the same bits from the same seed."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.harness import MODELS, Daemon, model, until

METHODS = ["plain", "sobol", "vegas", "rare", "auto"]


def listed(figures):
    return np.array(list(figures.values()) if isinstance(figures, dict) else figures)


def assert_near(answer, truth):
    assert np.all(
        abs(listed(answer["mean"]) - listed(truth))
        <= 5 * listed(answer["std_error"]) + 1e-8 * abs(listed(truth))
    ), answer


def warnings(answer):
    return {warning["code"] for warning in answer["warnings"]}


@pytest.mark.parametrize("name", MODELS)
def test_examples_give_their_known_answers(kiln, name):
    fields, exact = model(name)
    answer = kiln.estimate(**fields, method="auto", samples=2e6 if name == "path_integral" else 2e5)
    assert_near(answer, exact)
    assert np.all(listed(answer["std_error"]) < 0.02 * listed(exact))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("method", METHODS[:4])
def test_integrals(kiln, method, dtype):
    for formula, truth in [
        ("x = over(2, 0); y = over(0, x); [x * y, 1]", [-2, -2]),
        ("x = over(1, inf); y = over(x, -inf); exp(y - 2 * x)", -1 / math.e),
        ("exp(-over(-inf, inf)**2)", math.sqrt(math.pi)),
        ("over(0, 3) if uniform() < 0.5 else 1", 2.75),
    ]:
        assert_near(kiln.estimate(formula, method=method, dtype=dtype), truth)


def pmf_cdf(log_mass, top):
    return sum(math.exp(log_mass(k)) for k in range(top + 1))


def poisson_cdf(mean, top):
    return pmf_cdf(lambda k: k * math.log(mean) - mean - math.lgamma(k + 1), top)


def binomial_cdf(n, p, top):
    return pmf_cdf(
        lambda k: math.log(math.comb(n, k)) + k * math.log(p) + (n - k) * math.log1p(-p), top
    )


@pytest.mark.parametrize(
    "draw,mean,variance,point,below",
    [
        ("uniform(2, high=5)", 3.5, 0.75, 3, 1 / 3),
        ("normal(1, 3)", 1, 9, -9.5, math.erfc(3.5 / math.sqrt(2)) / 2),
        ("lognormal(0, 0.5)", math.exp(0.125), math.exp(0.5) - math.exp(0.25), 1, 0.5),
        ("exponential(2)", 2, 4, 1, 1 - math.exp(-0.5)),
        ("gamma(0.5, 2)", 1, 2, 1, math.erf(math.sqrt(0.5))),
        ("gamma(3, 1)", 3, 3, 2, 1 - 5 * math.exp(-2)),
        ("beta(0.01, 1)", 1 / 101, 0.01 / (1.01**2 * 2.01), 1e-30, 10**-0.3),
        ("standard_t(12)", 0, 1.2, 2.178812830, 0.975),
        ("triangular(0, 1, 4)", 5 / 3, 13 / 18, 2, 2 / 3),
        ("poisson(2)", 2, 2, 1, poisson_cdf(2, 1)),
        ("poisson(31)", 31, 31, 22, poisson_cdf(31, 22)),
        ("poisson(1e15)", 1e15, 1e15, 1e15, 0.5),
        ("binomial(10, 0.9)", 9, 0.9, 8, binomial_cdf(10, 0.9, 8)),
        ("binomial(400, 0.3)", 120, 84, 105, binomial_cdf(400, 0.3, 105)),
        ("integers(-1, 5)", 1.5, 35 / 12, -1, 1 / 6),
        ("choice([1, 2, 6])", 3, 14 / 3, 2, 2 / 3),
    ],
)
@pytest.mark.parametrize("method", ["plain", "rare"])
def test_draws(kiln, method, draw, mean, variance, point, below):
    formula, constants = (
        f"x = {draw}; [x, (x - mean)**2, x <= point]",
        {"mean": mean, "point": point},
    )
    assert_near(
        kiln.estimate(formula, constants=constants, method=method, samples=1e6),
        [mean, variance, below],
    )


@pytest.mark.parametrize("method", ["plain", "rare"])
def test_draws_at_the_ends_of_their_ranges(kiln, method):
    formula = (
        "[poisson(0), binomial(0, 0.5), binomial(7, 1), binomial(7, 0), gamma(0, 1), "
        "normal(2, 0), uniform(3, 3)]"
    )
    assert kiln.estimate(formula, method=method, samples=1e4)["mean"] == [0, 0, 7, 0, 0, 2, 3]


@pytest.mark.parametrize("dtype,agreement", [("float64", 1e-12), ("float32", 1e-5)])
@pytest.mark.parametrize("method", ["plain", "sobol"])
def test_back_ends_draw_the_same_numbers(kiln, front, method, dtype, agreement):
    """Samples part ways here, and go past Sobol's dimensions."""
    formula = (
        "k = integers(0, 4)\n[sum(normal() for _ in range(k)), gamma(2, 1), "
        "sum(uniform() for _ in range(1030)) / 999, exp(normal())]"
    )
    ours, cpu = (
        each.estimate(formula, method=method, dtype=dtype, samples=3000) for each in (kiln, front)
    )
    np.testing.assert_allclose(
        [ours["mean"], ours["std_error"]], [cpu["mean"], cpu["std_error"]], rtol=0, atol=agreement
    )


@pytest.mark.parametrize("method", METHODS)
def test_bits_depend_on_neither_load_nor_workers(kiln, method):
    """The other daemon has two workers on the one GPU, or one thread on the CPU."""
    on_gpu = kiln.backend == "cuda"
    request = {
        **model("genz_peak")[0],
        "method": method,
        "samples": 3e9 + 77 if on_gpu else 3e6 + 77,
    }
    alone = kiln.estimate(**request)
    with (
        Daemon("--devices", "0,0", backend=kiln.backend, env={"OMP_NUM_THREADS": "1"}) as other,
        ThreadPoolExecutor(3) as pool,
    ):
        until(lambda: all(worker["state"] == "ready" for worker in other.status()["workers"]))
        for answer in pool.map(lambda _: other.estimate(**request), range(3)):
            assert (answer["history"], answer["method"]) == (alone["history"], alone["method"])


@pytest.mark.parametrize("scale,shift", [(1, 1e9), (1e300, 0), (1e-300, 0)])
def test_the_variance_neither_cancels_nor_overflows(kiln, scale, shift):
    base = kiln.estimate("uniform()")["std_error"]
    assert kiln.estimate("shift + scale * uniform()", constants={"shift": shift, "scale": scale})[
        "std_error"
    ] / scale == pytest.approx(base, rel=1e-6)


def test_float32_sums_in_float64(kiln):
    assert_near(
        kiln.estimate(
            "u = uniform(); [3e38 * u, log(u), log(1 - u)]", dtype="float32", samples=2**25
        ),
        [1.5e38, -1, -1],
    )


@pytest.mark.parametrize("samples", [2, 17, 257, 16385, 123457])
def test_sample_counts(kiln, samples):
    for method in METHODS:
        answer = kiln.estimate("uniform()", method=method, samples=samples)
        assert (
            answer["samples"] == samples
            if method == "plain"
            else samples / 2 < answer["samples"] <= samples
        )
        assert answer["stopped"] == "samples" and answer["history"][-1]["mean"] == answer["mean"]


@pytest.mark.parametrize("method", METHODS)
def test_tolerances(kiln, method):
    answer = kiln.estimate(
        'z = normal()\n{"square": z * z, "zero": z, "flat": 0}',
        method=method,
        samples=None,
        rel_error=1e-3,
        abs_error=2e-3,
    )
    assert answer["stopped"] == "tolerance" and max(answer["std_error"].values()) <= 2e-3
    assert {"code": "no_variation", "output": "flat"}.items() <= answer["warnings"][-1].items()
    assert "tolerance_not_met" in warnings(
        kiln.estimate("uniform() < -1", method=method, rel_error=0.1)
    )
    assert kiln.estimate("2", method=method, samples=None, rel_error=0.1)["stopped"] == "tolerance"


def test_auto_trains_no_grid_if_sobol_points_soon_meet_the_tolerance(kiln):
    fields, exact = model("asian")
    answer = kiln.estimate(**fields, method="auto", samples=None, rel_error=1e-4)
    assert (answer["method"], answer["warnings"]) == ("sobol", [])
    assert abs(answer["mean"] - exact) < 5 * answer["std_error"]
    assert answer["history"][0]["samples"] < 70_000  # the trial, one pilot and the first round


def test_scrambles_that_agree_do_not_claim_no_error(kiln):
    answer = kiln.estimate("uniform() < 0.5 + 1e-5", method="sobol", rel_error=1e-6, samples=1e8)
    assert answer["std_error"] > 0
    assert_near(answer, 0.5 + 1e-5)


def test_float32_integers_have_all_their_bits(kiln):
    assert_near(kiln.estimate("integers(0, 2**40) % 2", dtype="float32"), 0.5)


def test_history_doubles_and_time_runs_out(kiln):
    answer = kiln.estimate("normal()", samples=1e15, timeout=1.5)
    counts = [entry["samples"] for entry in answer["history"]]
    assert answer["stopped"] == "timeout" and counts[-1] == answer["samples"] and len(counts) > 3
    assert all(later == 2 * earlier for earlier, later in zip(counts, counts[1:-1], strict=False))
    assert_near(answer, 0)


def test_auto_picks_what_suits(kiln):
    assert kiln.estimate("exp(uniform() * uniform())", method="auto")["method"] == "sobol"
    assert (
        kiln.estimate("sin(1e9 * uniform()) * sin(1e9 * uniform())", method="auto")["method"]
        == "plain"
    )
    assert kiln.estimate(**model("genz_peak")[0], method="auto", samples=1e6)["method"] == "vegas"
    tail = kiln.estimate("normal() > 3.5 and normal() > 1", method="auto", samples=2e6)
    assert tail["method"] == "rare"
    assert_near(tail, math.erfc(3.5 / math.sqrt(2)) * math.erfc(1 / math.sqrt(2)) / 4)


def test_vegas_does_not_starve_a_step(kiln):
    for seed in range(24):
        assert_near(kiln.estimate("uniform() < 1e-3", method="vegas", seed=seed, samples=3e5), 1e-3)


def test_warnings_come_when_few_samples_count(kiln):
    assert warnings(kiln.estimate("uniform() < 5e-5")) == {"few_effective_samples"}
    assert warnings(kiln.estimate("uniform()**-0.9")) == {"few_effective_samples", "heavy_tail"}
    for samples in (100, 1e4, 1e6):
        assert not warnings(kiln.estimate("normal()", samples=samples))


@pytest.mark.parametrize("method", METHODS)
def test_intervals_hold_the_truth(kiln, method):
    intervals = (
        kiln.estimate("uniform()**2 + uniform()**2 < 1", method=method, seed=seed, samples=2**14)[
            "ci95"
        ]
        for seed in range(300)
    )
    assert 273 <= sum(low <= math.pi / 4 <= high for low, high in intervals) <= 295


def test_a_sweep_compiles_once_and_keeps_its_samples(kiln):
    fields = model("european")[0]
    up, down = (
        kiln.estimate(fields["formula"], constants={**fields["constants"], "S0": 100 + h})
        for h in (1e-4, -1e-4)
    )
    assert "compile" not in down["timing_ms"]
    assert (up["mean"]["call"] - down["mean"]["call"]) / 2e-4 == pytest.approx(
        model("greeks")[1]["delta"], abs=0.01
    )
