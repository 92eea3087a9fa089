"""The bends that the compiler adds lead the search, and leave the formula as it is."""

import math

import pytest

from tests.battery import bends
from tests.battery.problem import tail
from tests.service.estimates import auto


@pytest.mark.parametrize("problem", bends.SLIGHT, ids=lambda problem: problem.name)
def test_sobols_error_allows_for_a_bend_that_few_points_pass(kiln, problem):
    for seed in range(8):
        answer = auto(kiln, problem.formula, seed=seed)
        assert not any(v.wrong or v.warned for v in problem.judge(answer)), answer


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.heavy
def test_a_far_step_of_a_rounding_is_found(kiln, seed):
    (verdict,) = bends.STEP.judge(auto(kiln, bends.STEP.formula, seed=seed))
    assert not verdict.wrong and not verdict.warned


def test_a_steep_power_is_found_within_a_loose_tolerance(kiln):
    for seed in range(8):
        answer = auto(kiln, bends.LOBE.formula, rel_error=0.01, samples=None, seed=seed)
        assert not bends.LOBE.judge(answer)[0].wrong, answer


@pytest.mark.parametrize(
    ("formula", "exact"),
    [
        ("uniform(0, 360) % 360", 180),
        ("t = uniform(3, 20); t + 100 * ceil(t / 24)", 111.5),
        ("k = integers(0, 13); k // 13 + k % 13", 6),
        ("sum(floor(6 * uniform()) for _ in range(10))", 25),
    ],
)
def test_a_step_that_no_sample_can_pass_gets_no_warning(kiln, formula, exact):
    answer = auto(kiln, formula)
    assert abs(answer["mean"] - exact) < 4.5 * answer["std_error"] and not answer["warnings"]


@pytest.mark.parametrize(
    ("formula", "exact"),
    [
        ("t = over(0, 1000); 100 * exp(-t / 1e-5) + exp(-t / 100)", 1e-3 - 100 * math.expm1(-10)),
        ("x = over(0, 1); x - exp((x - 1) / 1e-6)", 0.5 - 1e-6),
    ],
)
def test_a_thin_layer_of_an_integral_is_allowed_for(kiln, formula, exact):
    for seed in range(4):
        answer = auto(kiln, formula, seed=seed)
        assert abs(answer["mean"] - exact) < 4.5 * answer["std_error"] and not answer["warnings"]


def test_the_step_of_a_remainder_is_not_taken_for_a_lost_window(kiln):
    answer = auto(kiln, "t = normal(14, 2) % 24; 100 + 50 * (t > 18)")
    assert abs(answer["mean"] - 100 - 50 * (tail(2) - tail(5))) < 4.5 * answer["std_error"]
    assert not answer["warnings"]


def test_roundings_leave_a_choice_its_cases(kiln):
    answer = auto(
        kiln,
        "x = normal()\n"
        "z = [x, 0.2 * x, 0.1 * x, 0.75 * sum(normal(size=16)) - 9.5][integers(0, 4)]\n"
        "(z > 5.3) * (1 + 0 * sum(round(normal(50, 20)) for _ in range(6)))",
    )
    exact = (tail(5.3) + tail(14.8 / 3)) / 4
    assert abs(answer["mean"] - exact) < 4.5 * answer["std_error"] < exact / 10


def test_the_constants_of_a_bend_need_no_new_compile(kiln):
    formula = "x = lognormal(0, 1); x**n / (k + x**n) + exp(-k * exp(x)) + 10**((k - x * x) / n)"
    auto(kiln, formula, constants={"k": 2, "n": 2.3}, samples=1e5)
    assert (
        "compile" not in auto(kiln, formula, constants={"k": 3, "n": 2.4}, samples=1e5)["timing_ms"]
    )


def test_a_far_step_of_a_negative_int_is_found(kiln):
    answer = auto(kiln, "normal() - 1e7 * int(-exp(sum(normal(size=16)) / 40 - 0.5))")
    assert abs(answer["mean"] - 1e7 * tail(5)) < 4.5 * answer["std_error"] < 0.5


def test_nested_bell_curves_compile(kiln):
    formula = "x = normal()\n" + "x = exp(-x * x)\n" * 60 + "x * x + uniform()"
    assert auto(kiln, formula, samples=1e4)["mean"] == pytest.approx(0.9263, abs=0.02)


def test_a_bend_leaves_float64_steps_of_a_float32_formula_alone(kiln):
    formula = "x = 3.9 + 0.1 * uniform(); geometric(exp(-x * x))"
    fields = {"dtype": "float32", "seed": 1, "samples": 1000}
    tracked, plain = auto(kiln, formula, **fields), auto(kiln, formula, method="plain", **fields)
    assert tracked["mean"] == pytest.approx(plain["mean"], rel=1e-12)
